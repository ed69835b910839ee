import { basename } from "node:path";
import { shellWords } from "../../../services/process.ts";
import { stepsOf } from "../../shell-line.ts";
import { splice } from "../../syntax.ts";

export const JS_TEST = /(^|\/)(([^/]*[._-])?(test|spec)|test-[^/]*|(tests?|__tests__)\/[^/]*)\.[cm]?[jt]sx?$/;

export interface Program {
  /** The index of the last word that starts the runner, or -1. */
  endsAt(words: string[]): number;
  flags: string;
  /** Flags of the project's that would hide results or never end. A pattern that ends in `=` takes a value. */
  drops?: RegExp;
}

export function wordNamed(words: string[], name: string): number {
  return words.findIndex((word) => basename(word).replace(/\.[cm]?js$/, "") === name);
}

/** Adds the reporter's flags to the step that starts the runner. Given files take the place of the step's own. */
export async function withFlags(command: string, program: Program, files?: string[]): Promise<string> {
  const endOf = ({ words }: { words: { value: string }[] }): number =>
    program.endsAt(words.map(({ value }) => value));
  const step = (await stepsOf(command)).findLast((each) => endOf(each) >= 0);
  if (!step) return command;
  const [last, ...rest] = step.words.slice(endOf(step));
  const dropped = rest.filter(({ value }, index) => {
    const before = rest[index - 1]?.value ?? "";
    if (value.startsWith("-")) return program.drops?.test(value) || program.drops?.test(`${value}=`);
    if (/^-[^=]+$/.test(before) && program.drops?.test(`${before}=`)) return true;
    // A word that follows a flag may be its value; any other word names tests.
    return files && (!/^-[^=]+$/.test(before) || value.includes("*"));
  });
  const end = step.words.at(-1)!.to;
  const named = shellWords((files ?? []).map((path) => `./${path}`));
  return splice(command, [
    { from: last!.to, to: last!.to, text: ` ${program.flags}` },
    ...dropped.map((word) => ({ ...word, text: "" })),
    { from: end, to: end, text: ` ${named}` },
  ]);
}
