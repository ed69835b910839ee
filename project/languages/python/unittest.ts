import { shellWords } from "../../../services/process.ts";
import { jsonLines, REPORT, type Runner, testCheck } from "../../runner.ts";
import { hasPytest } from "./pytest.ts";
import { isPythonProject, python, PYTHON_TEST, pythonLinters, pythonTests } from "./python.ts";

export const unittest: Runner = {
  name: "unittest",
  testFile: PYTHON_TEST,
  guide: "Python: unittest (pytest is not installed), test_*.py files",
  helper: new URL("./run_unittest.py", import.meta.url),
  async detect(project) {
    if (!isPythonProject(project) || (await hasPytest(project))) return [];
    return [testCheck("unittest", `${python(project)} -m unittest`), ...(await pythonLinters(project))];
  },
  infer: async () => "python3 -m unittest",
  // Files go by name, since discovery says "OK" after finding nothing.
  line: (command, files, project) =>
    `${command.replace("-m unittest", '"$TERCET_OUT/run_unittest.py"')} ${REPORT} ${shellWords(files ?? pythonTests(project))}`,
  parse: ({ reports }) => jsonLines(reports),
};
