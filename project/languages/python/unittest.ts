import { basename } from "node:path";
import { shellWords } from "../../../services/process.ts";
import { jsonLines, REPORT, type Runner } from "../../runner.ts";
import { invocationOf, pathLine, restart } from "./command.ts";
import { ownTests, PYTHON_TEST } from "./layout.ts";

export const unittest: Runner = {
  name: "unittest",
  guide: "Python: unittest, test_*.py files with TestCase classes",
  helpers: [new URL("./run_unittest.py", import.meta.url)],
  starts: (words) => invocationOf(words)?.target[1] === "unittest",
  takes: (path) => PYTHON_TEST.test(path),
  async line(command, files, project) {
    const started = await restart(command, ({ python, target, args }) => {
      // With no arguments, discovery passes over folders that are no packages, and then says "OK".
      const isByName =
        target[1] === "unittest" && (files !== undefined || args.every((word) => /^-[vqb]+$/.test(word)));
      const chosen = JSON.stringify({ isByName, files: files ?? (isByName ? ownTests(project) : null) });
      return `${shellWords(python)} "$TERCET_OUT/run_unittest.py" ${REPORT} ${shellWords([chosen, ...target])}`;
    });
    return `${pathLine(project)}\n${started}`;
  },
  parse: ({ reports }) => jsonLines(reports),
  foundNothing: 5,
};

/** Django's runner is unittest's, with a database around it. */
export const django: Runner = {
  ...unittest,
  name: "django",
  guide: "Python: Django's own runner, test_*.py files with django.test.TestCase classes, inside a package",
  starts(words) {
    const { target = [], args = [] } = invocationOf(words) ?? {};
    return ["django", "manage.py"].includes(basename(target.at(-1) ?? "")) && args[0] === "test";
  },
};
