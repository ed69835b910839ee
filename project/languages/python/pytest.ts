import { TercetError } from "../../../state/errors.ts";
import { shellWords } from "../../../services/process.ts";
import { parseJunit, type TestCase } from "../../junit.ts";
import { type ProjectView, REPORT, type Runner, testCheck } from "../../runner.ts";
import { isPythonProject, python, PYTHON_TEST, pythonLinters, pythonTests } from "./python.ts";

const FLAGS = `-q --tb=short --maxfail=0 --continue-on-collection-errors -o junit_family=xunit1 --junitxml=${REPORT}`;

export function hasPytest(project: ProjectView): Promise<boolean> {
  return project.succeeds(
    `python3 -c 'import importlib.util as u; raise SystemExit(not u.find_spec("pytest"))'`,
  );
}

function idOf({ file, classname, name }: TestCase): string {
  const className = classname?.split(".").at(-1);
  if (!file || !className) return file ?? name;
  return [file, ...(file.endsWith(`${className}.py`) ? [] : [className]), name].join("::");
}

export const pytest: Runner = {
  name: "pytest",
  testFile: PYTHON_TEST,
  guide: "Python: pytest, test_*.py files with test_* functions",
  form(source, functions) {
    // How a file in a folder is imported depends on the project.
    const module = /^(\w+)\.py$/.exec(source)?.[1];
    if (!module) return undefined;
    const own = functions.map((name) => [name, `from ${module} import ${name}`]);
    return {
      imports: { pytest: "import pytest", ...Object.fromEntries(own) },
      example: `def test_c1_example():\n    assert ${functions[0]}(…) == …`,
    };
  },
  async detect(project) {
    if (!isPythonProject(project)) return [];
    if (await hasPytest(project))
      return [testCheck("pytest", `${python(project)} -m pytest`), ...(await pythonLinters(project))];
    if (pythonTests(project).some((path) => /^(import|from) pytest\b/m.test(project.text(path)))) {
      throw new TercetError(
        "toolchain",
        "The project's tests need pytest, which is not installed",
        "Install it, in .venv or with pip.",
      );
    }
    return [];
  },
  infer: async (project) => ((await hasPytest(project)) ? "python3 -m pytest" : undefined),
  line: (command, files = []) => `${command} ${FLAGS} ${shellWords(files.map((path) => `./${path}`))}`,
  parse: ({ reports }) => parseJunit(reports, idOf),
};
