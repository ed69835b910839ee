import type { Check, Component } from "../../../state/project.ts";
import { TercetError } from "../../../state/errors.ts";
import { checkIn } from "../../steps.ts";
import { foldersWith, ownerOf, type ProjectView } from "../../view.ts";

export const PYTHON_TEST = /(^|\/)(test_[^/]*|[^/]*_test|tests?)\.py$/;

export async function hasPytest(project: ProjectView): Promise<boolean> {
  return (
    (await project.ask(
      `python3 -c 'import importlib.util as u; raise SystemExit(not u.find_spec("pytest"))'`,
    )) !== undefined
  );
}

export async function testsIn(dir: string, project: ProjectView): Promise<Check> {
  // A `src` layout is imported from the candidate, even if another copy of the package is installed.
  const hasSrc = project.files.some((path) => /^src\/.*\.py$/.test(path));
  const runner = (await hasPytest(project)) ? "pytest" : "unittest";
  return checkIn(dir, runner, `${hasSrc ? 'PYTHONPATH="$PWD/src:$PYTHONPATH" ' : ""}python3 -m ${runner}`);
}

async function linters(dir: string, project: ProjectView): Promise<Check[]> {
  const checks: Check[] = [];
  for (const [tool, command] of Object.entries({ ruff: "ruff check .", mypy: "mypy ." })) {
    const isConfigured =
      project.text("pyproject.toml").includes(`[tool.${tool}`) ||
      [".toml", ".ini"].some((end) => project.has(tool + end) || project.has(`.${tool}${end}`));
    if (isConfigured && (await project.ask(`command -v ${tool}`)))
      checks.push(checkIn(dir, "exit", command, "lint"));
  }
  return checks;
}

export async function components(project: ProjectView): Promise<Component[]> {
  const dirs = foldersWith(
    project,
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "pytest.ini",
    "tox.ini",
  );
  const places = [...new Set([...dirs, "."])].map((dir) => ({ dir }));
  const tests = Map.groupBy(
    project.files.filter((path) => PYTHON_TEST.test(path)),
    (path) => ownerOf(path, places)?.dir,
  );
  const wanted = places.filter(({ dir }) => tests.has(dir) || dirs.includes(dir));
  return Array.fromAsync(wanted, async ({ dir }) => {
    const own = project.within(dir);
    const checks = tests.has(dir) ? [await testsIn(dir, own), ...(await linters(dir, own))] : [];
    if (
      checks[0]?.runner === "unittest" &&
      tests.get(dir)?.some((path) => /^(import|from) pytest\b/m.test(project.text(path)))
    )
      throw new TercetError(
        "toolchain",
        "The project's tests need pytest, which is not installed",
        "Install it, in .venv or with pip.",
      );
    return { dir, language: "python", checks };
  });
}
