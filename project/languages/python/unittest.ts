import { shellWords } from "../../../services/process.ts";
import { jsonLines, REPORT, type Runner } from "../../runner.ts";
import { PYTHON_TEST } from "./components.ts";

export const unittest: Runner = {
  name: "unittest",
  guide: "Python: unittest (pytest is not installed), test_*.py files",
  helpers: [new URL("./run_unittest.py", import.meta.url)],
  starts: (words) => words.slice(1).join(" ") === "-m unittest",
  takes: (path) => PYTHON_TEST.test(path),
  // Files go by name, since discovery says "OK" after finding nothing.
  line: (command, files, project) =>
    `${command.replace("-m unittest", '"$TERCET_OUT/run_unittest.py"')} ${REPORT} ${shellWords(files ?? project.files.filter((path) => PYTHON_TEST.test(path)))}`,
  parse: ({ reports }) => jsonLines(reports),
};
