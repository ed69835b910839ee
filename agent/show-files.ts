import { changedUnits } from "../project/units.ts";
import type { Copy } from "../services/workspace/copy.ts";
import { displayText } from "../services/workspace/edit.ts";
import { isSecret } from "../services/workspace/paths.ts";
import { estimateTokens } from "../state/chat.ts";
import { linesOf, rangesOf } from "../verify/lines.ts";
import { fenced, GENERATED } from "./outline.ts";

/** A longer file is cut down to its focus, since it is paid for again with every call. */
const WHOLE_TOKENS = 2500;
const HEAD_LINES = 20;
const MARGIN = 8;
const MAX_PLACES = 3;

export interface Showing {
  tokens: number;
  /** The lines that matter in a file. With none, it is shown whole. */
  focus?: (path: string, text: string) => Promise<number[]> | number[];
  isNumbered?: boolean;
}

/** The lines of the functions that `clues` name: with their class, or by a name that only one of them has. */
export function namedLines(clues: string): NonNullable<Showing["focus"]> {
  const words = new Set(clues.match(/[\w$]+/g));
  return async (path, text) => {
    const units = (await changedUnits(path, "", text)).filter(({ isFunction }) => isFunction);
    return [...Map.groupBy(units, ({ name }) => name.split(".").at(-1)!)]
      .filter(([own]) => words.has(own))
      .flatMap(([, same]) =>
        same.filter(({ name }) => same.length === 1 || name.split(".").every((part) => words.has(part))),
      )
      .flatMap((unit) => linesOf(text, unit));
  };
}

/** In a document: the start, where a changelog grows, and the first lines that hold code which `clues` quote. */
export function linesAbout(clues: string, text: string): number[] {
  const quoted = Array.from(
    clues.matchAll(/`(.{4,}?)`|\w+(?:_\w|[a-zA-Z][A-Z][a-z])\w*/g),
    ([word, code]) => code ?? word,
  );
  const lines = text.split("\n");
  const found = [...new Set(quoted)]
    .sort((a, b) => b.length - a.length)
    .map((code) => lines.findIndex((line) => line.includes(code)) + 1);
  return [HEAD_LINES, ...found.filter(Boolean).slice(0, MAX_PLACES)];
}

function readable(copy: Copy, path: string): string | undefined {
  try {
    const bytes = copy.read(path);
    return bytes && !GENERATED.test(path) && !isSecret(path) ? displayText(bytes) : undefined;
  } catch {
    return undefined;
  }
}

/** A file's top, for its imports, and the lines around `focus`. */
function partsOf(path: string, lines: string[], focus: number[]): { title: string; text: string }[] {
  const near = new Set(
    focus.flatMap((line) => Array.from({ length: 2 * MARGIN + 1 }, (_, step) => line + step - MARGIN)),
  );
  const wanted = lines.map((_, index) => index + 1).filter((line) => line <= HEAD_LINES || near.has(line));
  return rangesOf(path, wanted).map(({ from, to }) => ({
    title: `${path} (lines ${from}-${to} of ${lines.length})`,
    text: lines.slice(from - 1, to).join("\n"),
  }));
}

/** Files in the reply format, as many as fit. One that does not fit is named, for the model to read. */
export async function showFiles(
  copy: Copy,
  paths: string[],
  { tokens, focus, isNumbered }: Showing,
): Promise<string> {
  let left = tokens;
  const shown = await Array.fromAsync([...new Set(paths)].slice(0, 30), async (path) => {
    const plain = readable(copy, path);
    if (plain === undefined) return [];
    let line = 0;
    const whole = isNumbered ? plain.trimEnd().replace(/^/gm, () => `${++line} `) : plain;
    const chosen = focus && estimateTokens(plain) > WHOLE_TOKENS ? await focus(path, plain) : [];
    const parts = chosen.length ? partsOf(path, whole.split("\n"), chosen) : [{ title: path, text: whole }];
    const size = estimateTokens(parts.map(({ text }) => text).join("\n"));
    if (size > left) return `${path} (too long to show here)`;
    left -= size;
    return parts.map(({ title, text }) => `${title}\n${fenced(isNumbered ? text : copy.seen.show(text))}`);
  });
  return shown.flat().join("\n");
}
