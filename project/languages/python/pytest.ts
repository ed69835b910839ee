import { basename } from "node:path";
import { shellWords } from "../../../services/process.ts";
import { parseJunit } from "../../junit.ts";
import { REPORT, type Runner } from "../../runner.ts";
import { PYTHON_TEST } from "./components.ts";

const FLAGS = `-q --tb=short --color=no --maxfail=0 --continue-on-collection-errors -o junit_family=xunit1 --junitxml=${REPORT}`;

export const pytest: Runner = {
  name: "pytest",
  guide: "Python: pytest, test_*.py files with test_* functions",
  starts: ([program = "", ...rest]) =>
    basename(program) === "pytest" || rest.slice(0, 2).join(" ") === "-m pytest",
  takes: (path) => PYTHON_TEST.test(path),
  line: (command, files = []) => `${command} ${FLAGS} ${shellWords(files.map((path) => `./${path}`))}`,
  parse: ({ reports }) =>
    parseJunit(reports, ({ file, classname, name }) => {
      const className = classname?.split(".").at(-1);
      if (!file || !className) return { file: file ?? name };
      return { file, name: file.endsWith(`${className}.py`) ? name : `${className}::${name}` };
    }),
  foundNothing: 5,
};
