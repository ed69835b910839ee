import { shellWords } from "../../../services/process.ts";
import { jsonLines, REPORT, type Runner } from "../../runner.ts";
import { invocationOf, pathLine, restart } from "./command.ts";
import { PYTHON_TEST } from "./layout.ts";

const FLAGS = `-p tercet_pytest --tercet-report=${REPORT} -q --tb=short --color=no --maxfail=0 --continue-on-collection-errors`;

export const pytest: Runner = {
  name: "pytest",
  guide: "Python: pytest, test_*.py files with test_* functions",
  helpers: [new URL("./tercet_pytest.py", import.meta.url)],
  starts: (words) => invocationOf(words)?.target[1] === "pytest",
  takes: (path) => PYTHON_TEST.test(path),
  async line(command, files = [], project) {
    const started = await restart(command);
    return `${pathLine(project)}\n${started} ${FLAGS} ${shellWords(files.map((path) => `--tercet-file=${path}`))}`;
  },
  parse: ({ reports }) => jsonLines(reports),
  foundNothing: 5,
};
