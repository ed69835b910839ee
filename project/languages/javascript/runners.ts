import { REPORT, type Runner } from "../../runner.ts";
import { asPaths, asPatterns, type Program, running, withFlags, wordNamed } from "./command.ts";
import { jest, vitest } from "./jest.ts";

const MOCHA: Program = {
  endsAt: (words) => wordNamed(words, /^(_|ts-)?mocha$/),
  flags: '--reporter="$TERCET_OUT/mocha-reporter.mjs" --no-bail',
  drops: /^(--reporter(-options?)?|-[RO])=|^(--watch|--bail|-[wb])$/,
  switches: /^--(check-leaks|recursive|exit|bail|colors?|parallel|forbid-\w+|full-trace|sort|trace-\w+)$/,
  select: asPaths,
};

const mocha: Runner = {
  ...running(MOCHA),
  name: "mocha",
  guide: "JavaScript/TypeScript: mocha, in files placed and named like the project's own tests",
  helpers: [new URL("./mocha-reporter.mjs", import.meta.url)],
};

const AVA: Program = {
  endsAt: (words) => wordNamed(words, /^ava$/),
  start: 'node "$TERCET_OUT/ava-reporter.mjs"',
  flags: "--no-fail-fast",
  drops: /^(--watch|-w|--fail-fast)$/,
  switches: /^(--(verbose|serial|tap|color|fail-fast)|-[vst])$/,
  select: asPatterns,
};

const ava: Runner = {
  ...running(AVA),
  name: "ava",
  guide: 'JavaScript/TypeScript: AVA, with import test from "ava" and a title of its own for each test',
  helpers: [new URL("./ava-reporter.mjs", import.meta.url)],
  // Our starter takes the place of `ava`, so nothing need find or run that program.
  line: (command, files) => withFlags(command.replace(/\b(npx|node) (?=\S*\bava\b)/, ""), AVA, files),
};

const NODE: Program = {
  endsAt: (words) => (wordNamed(words, /^(node|tsx)$/) < 0 ? -1 : words.indexOf("--test")),
  // Node reads no flag after the first file.
  start: `--test --test-reporter="$TERCET_OUT/node-reporter.mjs" --test-reporter-destination=${REPORT}`,
  hasEarlyFlags: true,
  drops: /^--test-reporter(-destination)?=|^--watch$/,
  switches:
    /^--(experimental-(?!loader|config|test-isolation).*|test-(only|force-exit)|enable-source-maps|expose-gc|trace-.*)$/,
  wholeOnly: /^--test-coverage-(lines|branches|functions)=/,
  select: asPatterns,
};

export const nodeTest: Runner = {
  ...running(NODE),
  name: "node:test",
  guide:
    'JavaScript: *.test.js files that import { test } from "node:test" and assert from "node:assert" (there is no expect), with require if the code under test is CommonJS',
  helpers: [new URL("./node-reporter.mjs", import.meta.url)],
};

export const RUNNERS: Runner[] = [vitest, jest, mocha, ava, nodeTest];
