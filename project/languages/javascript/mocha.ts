import { jsonLines, type Runner } from "../../runner.ts";
import { asPaths, isTestFile, type Program, withFlags, wordNamed } from "./command.ts";

const PROGRAM: Program = {
  endsAt: (words) => wordNamed(words, /^(_|ts-)?mocha$/),
  flags: '--reporter="$TERCET_OUT/mocha-reporter.mjs" --no-bail',
  drops: /^(--reporter(-options?)?|-[RO])=|^(--watch|--bail|-[wb])$/,
  switches: /^--(check-leaks|recursive|exit|bail|colors?|parallel|forbid-\w+|full-trace|sort|trace-\w+)$/,
  select: asPaths,
};

export const mocha: Runner = {
  name: "mocha",
  guide: "JavaScript/TypeScript: mocha, in files placed and named like the project's own tests",
  helpers: [new URL("./mocha-reporter.mjs", import.meta.url)],
  starts: (words) => PROGRAM.endsAt(words) >= 0,
  takes: isTestFile,
  line: (command, files) => withFlags(command, PROGRAM, files),
  parse: ({ reports }) => jsonLines(reports),
};
