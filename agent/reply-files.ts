import { definedNames, isTestPath, syntaxOf } from "../project/files.ts";
import { splice } from "../project/syntax.ts";
import { filledLines } from "../services/workspace/seen.ts";
import { messageOf } from "../state/errors.ts";
import { type Block, parseBlocks } from "./file-blocks.ts";
import { type ToolContext, locate } from "./tools/tool.ts";
import { writeFile } from "./tools/write-file.ts";

export const FILE_FORMAT = "its path on a line, then its whole content in a fenced block";

/** Whether a block with no path is all of the file `path`. A snippet must never replace a file. */
export async function isWholeFile(code: string, path: string, current: string): Promise<boolean> {
  const [old, now] = await Promise.all([syntaxOf(path, current), syntaxOf(path, code)]);
  const names = now.definitions.map(({ name }) => name);
  const rest = splice(
    current,
    [...old.definitions, ...old.tests].map((span) => ({ ...span, text: "" })),
  );
  const lines = new Set(filledLines(code));
  const holds = isTestPath(path) ? now.tests.length > 0 : names.length > 0 && !now.tests.length;
  return (
    holds &&
    old.definitions.every(({ name }) => names.includes(name) || isTestPath(path)) &&
    filledLines(rest).every((line) => lines.has(line) || !/\w/.test(line))
  );
}

/** The script in a reply that was asked for nothing else: its longest block, or else all of it. */
export function scriptIn(text: string): string {
  const [longest] = parseBlocks(text)
    .filter((block) => block.closed)
    .sort((a, b) => b.content.length - a.content.length);
  return longest?.content ?? `${text.trim()}\n`;
}

/** A closing message often quotes part of a file that the turn has already written. */
async function isQuote({ path = "", content }: Block, desk: ToolContext): Promise<boolean> {
  const real = locate(desk, path);
  if (!desk.copy.hasWritten(real)) return false;
  const now = desk.copy.text(real);
  const names = await definedNames(real, content);
  return (
    now.includes(content.trim()) || (await definedNames(real, now)).some((name) => !names.includes(name))
  );
}

/**
 * Writes the files that a reply holds as text. Throws, for the model to read, if it has blocks and none was written, or
 * if any was cut off or refused, bar dispensable ones beside others that were written.
 */
export async function writeReplyFiles(
  text: string,
  desk: ToolContext,
  onlyTarget: string | undefined,
  isDispensable: (path: string) => boolean,
): Promise<string[]> {
  const { copy } = desk;
  const all = parseBlocks(text);
  const blocks = all.filter((block) => block.path);
  const open = blocks.find((block) => !block.closed);
  if (open)
    throw new Error(
      `The block for ${open.path} is not closed, so nothing was written. Send the files again.`,
    );
  if (
    onlyTarget &&
    !copy.hasWritten() &&
    blocks.every(({ path = "" }) => isTestPath(path) !== isTestPath(onlyTarget))
  ) {
    const unnamed = all.filter((block) => block.closed && !block.path);
    const fits = await Array.fromAsync(unnamed, ({ content }) =>
      isWholeFile(content, onlyTarget, copy.text(onlyTarget)),
    );
    if (fits.includes(true)) blocks.push({ ...unnamed[fits.indexOf(true)]!, path: onlyTarget });
  }

  const written: string[] = [];
  const refusals = new Map<string, string>();
  for (const block of blocks) {
    const { path = "" } = block;
    try {
      if (await isQuote(block, desk)) continue;
      await writeFile.call(block, desk);
      written.push(locate(desk, path));
    } catch (error) {
      refusals.set(path, `${path}: ${messageOf(error)}`);
    }
  }
  const reasons = [...refusals]
    .filter(([path]) => !written.length || !isDispensable(path))
    .map(([, reason]) => reason);
  if (reasons.length) throw new Error(`Not written:\n${reasons.join("\n")}`);
  if (all.length && !copy.hasWritten() && !copy.touched)
    throw new Error(`No file was written. Give each file as ${FILE_FORMAT}.`);
  return written;
}
