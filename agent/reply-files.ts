import { declaredTests } from "../verify/suite.ts";
import { definedNames, statementsOf } from "../project/outline.ts";
import { isSourcePath, isTestPath } from "../services/workspace/paths.ts";
import { messageOf } from "../state/errors.ts";
import { type Block, parseBlocks } from "./file-blocks.ts";
import { type ToolContext, locate } from "./tools/tool.ts";
import { writeFile } from "./tools/write-file.ts";

export const FILE_FORMAT = "its path on a line, then its whole content in a fenced block";
const STARTS_AS_CODE = /^\s*((#|\/\/)[^\n]*\n\s*)*(def|class|import|from|function|const|package|use|fn) \S/;

const LAST_STUB = /^def (\w+)(?:(?!^def )[^])*?:\n(?: +import .*\n)*\s+("""|''')(?:(?!\2)[^])*\2\s*$(?![^])/m;

/** A file that ends in a Python function with only a docstring is finished by that function, or by its body. */
function finishStub(current: string, code: string): string | undefined {
  const stub = LAST_STUB.exec(current);
  if (!stub) return undefined;
  if (definedNames(code).includes(stub[1] ?? "")) return current.slice(0, stub.index) + code;
  return /^\n* +\S/.test(code) ? `${current.trimEnd()}\n${code}` : undefined;
}

const IMPORT = /^(import |from \S+ import |use \S+::|package \S+\n)|^(const|let|var) [^=]*= require\(/;
const VALUE = /^(?:(?:export )?(?:const|let|var) )?(\w+) *(?::[^=\n]+)?=/;
const ENDING = /^((module\.)?exports\b|export \{|if __name__ )/;

/** Models send the functions that they changed, and leave out the imports, values and ending that they did not. */
function withSurroundings(code: string, current: string): string {
  const given = statementsOf(code);
  const others = statementsOf(current).filter((text) => !definedNames(text).length);
  const lacks = (kind: RegExp): boolean => !given.some((text) => kind.test(text));
  const values = given.map((text) => VALUE.exec(text)?.[1]);
  const above = others.filter((text) => {
    if (IMPORT.test(text)) return lacks(IMPORT);
    const name = VALUE.exec(text)?.[1];
    return name && !ENDING.test(text) && !values.includes(name) && new RegExp(`\\b${name}\\b`).test(code);
  });
  const below = lacks(ENDING) ? others.filter((text) => ENDING.test(text)) : [];
  return `${above.join("")}${code}${below.map((text) => `\n${text}`).join("")}`;
}

/**
 * Small models often leave the path out. If only one file can be meant, a block is taken for it, provided that
 * it defines all that the file does now: a snippet must never replace a file.
 */
export function unnamedFile(text: string, path: string, current: string): string | undefined {
  const blocks = parseBlocks(text).filter((block) => block.closed && !block.path);
  const bare = !text.includes("```") && STARTS_AS_CODE.test(text) ? [`${text.trim()}\n`] : [];
  const wanted = definedNames(current);
  const fits = (code: string): boolean => {
    const names = definedNames(code);
    if (isTestPath(path)) return declaredTests(code).length > 0;
    const isModule = /^(module\.)?exports\b/m.test(code) && !current;
    return (
      (isModule || names.some((name) => !/^test/i.test(name))) && wanted.every((name) => names.includes(name))
    );
  };
  const codes = [...blocks.map((block) => block.content), ...bare];
  const whole = codes.find(fits);
  return whole
    ? withSurroundings(whole, current)
    : codes.map((code) => finishStub(current, code)).find(Boolean);
}

/** The file in a reply that was asked for nothing else. A document may hold fences of its own; a script is in one. */
export function replyAsFile(text: string, path: string): string {
  const blocks = parseBlocks(text);
  if (isSourcePath(path)) {
    const longest = blocks
      .filter((block) => block.closed)
      .sort((a, b) => b.content.length - a.content.length)[0];
    return longest?.content ?? `${text.trim()}\n`;
  }
  const wrapped = /^(?:\S+\.\w+:?\n+)?(`{3,})(?:markdown|md|text)?\n([^]*)\n\1$/.exec(text.trim());
  const named = blocks.find((block) => block.closed && block.path === path);
  return `${(wrapped?.[2] ?? named?.content ?? text).trim()}\n`;
}

/** A closing message often quotes part of a file that the turn has already written. */
function isQuote({ path = "", content }: Block, desk: ToolContext): boolean {
  const real = locate(desk, path);
  const now = desk.copy.text(real);
  const names = definedNames(content);
  return (
    desk.copy.hasWritten(real) &&
    (now.includes(content.trim()) || definedNames(now).some((name) => !names.includes(name)))
  );
}

/**
 * Writes the files that a reply holds as text. Throws, for the model to read, if any was cut off or refused,
 * bar `dispensable` ones beside others that were written.
 */
export async function writeReplyFiles(
  text: string,
  desk: ToolContext,
  onlyTarget?: string,
  dispensable: string[] = [],
): Promise<string[]> {
  const blocks = parseBlocks(text).filter((block) => block.path);
  const open = blocks.find((block) => !block.closed);
  if (open)
    throw new Error(
      `The block for ${open.path} is not closed, so nothing was written. Send the files again.`,
    );
  const content =
    onlyTarget &&
    !blocks.some(({ path = "" }) => isTestPath(path) === isTestPath(onlyTarget)) &&
    !desk.copy.hasWritten() &&
    unnamedFile(text, onlyTarget, desk.copy.text(onlyTarget));
  if (content) blocks.push({ path: onlyTarget, language: "", content, closed: true });

  const written: string[] = [];
  const refusals = new Map<string, string>();
  for (const block of blocks) {
    try {
      if (isQuote(block, desk)) continue;
      await writeFile.call(block, desk);
      written.push(locate(desk, block.path ?? ""));
    } catch (error) {
      refusals.set(block.path ?? "", `${block.path}: ${messageOf(error)}`);
    }
  }
  if (written.length) for (const path of dispensable) refusals.delete(path);
  if (refusals.size) throw new Error(`Not written:\n${[...refusals.values()].join("\n")}`);
  return written;
}
