import { jsonLines, REPORT, type Runner } from "../../runner.ts";
import { asPatterns, isTestFile, type Program, withFlags, wordNamed } from "./command.ts";

const PROGRAM: Program = {
  endsAt: (words) => (wordNamed(words, /^(node|tsx)$/) < 0 ? -1 : words.indexOf("--test")),
  // Node reads no flag after the first file.
  start: `--test --test-reporter="$TERCET_OUT/node-reporter.mjs" --test-reporter-destination=${REPORT}`,
  drops: /^--test-reporter(-destination)?=|^--watch$/,
  switches:
    /^--(experimental-(?!loader|config|test-isolation).*|test-(only|force-exit)|enable-source-maps|expose-gc|trace-.*)$/,
  wholeOnly: /^--test-coverage-(lines|branches|functions)=/,
  select: asPatterns,
};

export const nodeTest: Runner = {
  name: "node:test",
  guide:
    'JavaScript: *.test.js files that import { test } from "node:test" and assert from "node:assert" (there is no expect), with require if the code under test is CommonJS',
  helpers: [new URL("./node-reporter.mjs", import.meta.url)],
  starts: (words) => PROGRAM.endsAt(words) >= 0,
  takes: isTestFile,
  line: (command, files) => withFlags(command, PROGRAM, files),
  parse: ({ reports }) => jsonLines(reports),
};
