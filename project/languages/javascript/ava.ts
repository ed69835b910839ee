import { jsonLines, type Runner } from "../../runner.ts";
import { asPatterns, isTestFile, type Program, withFlags, wordNamed } from "./command.ts";

const PROGRAM: Program = {
  endsAt: (words) => wordNamed(words, /^ava$/),
  start: 'node "$TERCET_OUT/ava-reporter.mjs"',
  flags: "--no-fail-fast",
  drops: /^(--watch|-w|--fail-fast)$/,
  switches: /^(--(verbose|serial|tap|color|fail-fast)|-[vst])$/,
  select: asPatterns,
};

export const ava: Runner = {
  name: "ava",
  guide: 'JavaScript/TypeScript: AVA, with import test from "ava" and a title of its own for each test',
  helpers: [new URL("./ava-reporter.mjs", import.meta.url)],
  starts: (words) => PROGRAM.endsAt(words) >= 0,
  takes: isTestFile,
  // Our starter takes the place of `ava`, so nothing need find or run that program.
  line: (command, files) => withFlags(command.replace(/\b(npx|node) (?=\S*\bava\b)/, ""), PROGRAM, files),
  parse: ({ reports }) => jsonLines(reports),
};
