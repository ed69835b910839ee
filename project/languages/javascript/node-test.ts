import { jsonLines, REPORT, type Runner } from "../../runner.ts";
import { JS_TEST, type Program, withFlags } from "./command.ts";

const PROGRAM: Program = {
  endsAt: (words) => words.indexOf("--test"),
  flags: `--test-reporter="$TERCET_OUT/node-reporter.mjs" --test-reporter-destination=${REPORT}`,
  drops: /^--test-reporter(-destination)?=|^--watch$/,
};

export const nodeTest: Runner = {
  name: "node:test",
  guide:
    'JavaScript: *.test.js files that import { test } from "node:test" and assert from "node:assert" (there is no expect), with require if the code under test is CommonJS',
  helpers: [new URL("./node-reporter.mjs", import.meta.url)],
  starts: (words) => words.includes("--test") && words.some((word) => /(^|\/)(node|tsx)$/.test(word)),
  takes: (path) => JS_TEST.test(path),
  line: (command, files) => withFlags(command, PROGRAM, files),
  parse: ({ reports }) => jsonLines(reports),
};
