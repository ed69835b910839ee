import { shellWords } from "../../../services/process.ts";
import { jsonLines, type Runner } from "../../runner.ts";
import { stepsOf, type Word } from "../../shell-line.ts";
import { splice } from "../../syntax.ts";
import { wordsForMembers } from "./scripts.ts";

export const CODE = /\.[cm]?[jt]sx?$/;
export const TEST_NAME = /(^|\/)(tests?|[^/]*[._-](test|spec|test-d)|test-[^/]*)\.[cm]?[jt]sx?$/;
const IN_TEST_FOLDER =
  /(^|\/)(tests?|specs?|__tests__)\/(?!(.*\/)?(_*(fixtures?|helpers?|support|mocks)_*\/|_))/;
/** Programs that go on to start one named among their arguments. */
const LAUNCHER =
  /^(npx|npm|pnpm|yarn|bunx|node|tsx|c8|nyc|cross-env|env|dotenv|dotenvx|env-cmd|timeout|xvfb-run)$/;

/** Whether a runner may be asked about this file. Its own settings then say whether it holds tests. */
export function isTestFile(path: string): boolean {
  return TEST_NAME.test(path) || (IN_TEST_FOLDER.test(path) && CODE.test(path) && !path.endsWith(".d.ts"));
}

/** How to change a runner's command so that it reports to us. */
export interface Program {
  /** The index of the last word that starts the runner, or -1. */
  endsAt(words: string[]): number;
  /** What takes the place of that word, and what follows the project's own arguments. */
  start?: string;
  flags?: string;
  /** Flags of the project's that would hide results or never end. A pattern that ends in `=` takes a value. */
  drops: RegExp;
  /** Whether its flags may also stand before the word that starts it. */
  hasEarlyFlags?: boolean;
  /** Flags that take no value, so that a word after one names tests. */
  switches: RegExp;
  /** For a run of some files: flags that only the whole suite can satisfy, and the arguments that name the files. */
  wholeOnly?: RegExp;
  select(files: string[]): string;
}

/** Where a command names one of these programs: first, or after a launcher such as `npx` or `c8`. */
export function wordNamed(words: string[], names: RegExp): number {
  const nameOf = (word: string): string =>
    /(^|\/)node_modules\/|^\//.test(word) ? word.replace(/.*\/|\.[cm]?js$/g, "") : word;
  const at = words.findIndex((word) => names.test(nameOf(word)));
  // In another folder, the paths that we give and get would be wrong.
  const isElsewhere =
    wordsForMembers(words.slice(0, at)).length ||
    words.slice(0, at).some((word) => /^(-C|--(dir|cwd|prefix))\b/.test(word));
  return at > 0 && (!LAUNCHER.test(nameOf(words[0]!)) || isElsewhere) ? -1 : at;
}

export function asPaths(files: string[]): string {
  return shellWords(files.map((path) => `./${path}`));
}

/** For a runner that takes patterns, in which `app/[id]` would mean `app/i`. */
export function asPatterns(files: string[]): string {
  return asPaths(files.map((path) => path.replace(/[[(){}*?]/g, "[$&]")));
}

function flagBefore(words: Word[], index: number): string | undefined {
  return /^-[^=]+$/.exec(words[index - 1]?.value ?? "")?.[0];
}

/** The flags to take out, with their values. */
function unwantedIn(words: Word[], { drops, wholeOnly }: Program, isPartial: boolean): Word[] {
  const isUnwanted = (flag: string): boolean =>
    drops.test(flag) || (isPartial && Boolean(wholeOnly?.test(flag)));
  return words.filter(({ value }, index) => {
    if (value.startsWith("-")) return isUnwanted(value) || isUnwanted(`${value}=`);
    const flag = flagBefore(words, index);
    return flag && (isUnwanted(`${flag}=`) || (isUnwanted(flag) && /^(\d+|true|false)$/.test(value)));
  });
}

function testsNamedIn(words: Word[], { switches }: Program): Word[] {
  return words.filter(({ value }, index) => {
    const flag = flagBefore(words, index);
    const isValue =
      flag && (!(switches.test(flag) || flag.startsWith("--no-")) || /^(true|false)$/.test(value));
    return !value.startsWith("-") && !isValue;
  });
}

/** Adds our reporter to the step that starts the runner. Given files take the place of the step's own. */
export async function withFlags(command: string, program: Program, files?: string[]): Promise<string> {
  const endOf = ({ words }: { words: Word[] }): number => program.endsAt(words.map(({ value }) => value));
  const step = (await stepsOf(command)).findLast((each) => endOf(each) >= 0);
  if (!step) return command;
  const launchers = step.words.slice(0, endOf(step));
  const [last, ...rest] = step.words.slice(endOf(step));
  // A coverage tool around the runner has thresholds that only the whole suite can meet.
  const meter = files && launchers.find(({ value }) => /^(c8|nyc)$/.test(value));
  const thresholds = meter ? launchers.filter(({ value }) => /^--(100|check-coverage)/.test(value)) : [];
  const dropped = new Set([
    ...thresholds,
    ...unwantedIn(program.hasEarlyFlags ? step.words : rest, program, Boolean(files)),
    ...(files ? testsNamedIn(rest, program) : []),
  ]);
  const end = step.words.at(-1)!.to;
  return splice(command, [
    ...(meter ? [{ ...meter, text: `${meter.value} --check-coverage=false` }] : []),
    ...(program.start ? [{ ...last!, text: program.start }] : []),
    ...dropped.values().map((word) => ({ ...word, text: "" })),
    { from: end, to: end, text: ` ${program.flags ?? ""} ${files ? program.select(files) : ""}`.trimEnd() },
  ]);
}

/** What a runner takes from its program, if its reporter writes one JSON line a test. */
export function running(program: Program): Omit<Runner, "name" | "guide"> {
  return {
    starts: (words) => program.endsAt(words) >= 0,
    takes: isTestFile,
    line: (command, files) => withFlags(command, program, files),
    parse: ({ reports }) => jsonLines(reports),
  };
}
