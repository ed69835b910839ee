import { isUtf8 } from "node:buffer";
import { diffArrays } from "diff";

// Files are handled as latin1 strings, one character a byte, so that bytes outside an edit cannot change.
const BOM = "\xEF\xBB\xBF";
/** A comment that speaks of code, not of what code does: it names the rest, or is little more than "unchanged". */
const PLACEHOLDER = new RegExp(
  [
    /\b(rest|remainder|remaining|existing|other|previous)\b.*\b(code|file|functions|methods|class|imports|tests|lines|omitted)\b/,
    /(\.\.\.|…).*\b(unchanged|same|as before|omitted)\b|\b(unchanged|same|as before|omitted)\b.*(\.\.\.|…)/,
    /^\W*((the )?(rest|remainder|everything else|[\w.]+(\(\))?) )?((is|are|stays?|remains?) )?(unchanged|(same )?as before|omitted)\W*$/,
    /其余|其他.*不变|^\W*(保持不变|省略)|(代码|函数|部分).*(不变|省略)|^\s*(#|\/\/)\s*(\.\.\.|…)\s*$/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "i",
);
const COMMENT = /^\s*(#|\/\/|\/\*|<!--|--|\.\.\.|…)/;

const toBytes = (text: string): string => Buffer.from(text.replaceAll("\r\n", "\n")).toString("latin1");
const toText = (bytes: string): string => Buffer.from(bytes, "latin1").toString();
const linesOf = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];
const withoutCr = (line: string): string => line.replace(/\r\n$/, "\n");
const indentOf = (line: string): string => /^[ \t]*/.exec(line)?.[0] ?? "";
const squeezed = (line: string): string => line.replace(/[ \t\r\n]+/g, " ").replace(/^ | $/g, "");

function usualEnding(content: string): string {
  return (content.split("\r\n").length - 1) * 2 > content.split("\n").length - 1 ? "\r\n" : "\n";
}

/** `replacement`, where each line that `old` had keeps its ending and each new line gets the file's usual one. */
function keepEndings(old: string, replacement: string, ending: string): string {
  if (ending === "\n" && !old.includes("\r\n")) return replacement;
  const oldLines = linesOf(old);
  let next = 0;
  let replaced: string[] = [];
  const parts = diffArrays(oldLines.map(withoutCr), linesOf(replacement)).flatMap(
    ({ added, removed, value }) => {
      if (added)
        return value.map((line, index) =>
          line.replace(/\n$/, /\r?\n$/.exec(replaced[index] ?? "")?.[0] ?? ending),
        );
      const lines = oldLines.slice(next, (next += value.length));
      replaced = removed ? lines : [];
      return removed ? [] : lines;
    },
  );
  return parts.join("");
}

function refuseUnreadable(file: Buffer, ...texts: string[]): void {
  if (file.includes(0)) throw new Error("This file is binary or UTF-16, so it cannot be edited as text.");
  if (!isUtf8(file) && texts.some((text) => /\P{ASCII}/u.test(text))) {
    throw new Error(
      "This file is not UTF-8 (GBK or Latin-1, perhaps). Only ASCII text in it can be edited, with edit_file.",
    );
  }
}

function refusePlaceholder(before: string, after: string): void {
  const known = new Set(before.split(/\r?\n/));
  const placeholder = after
    .split(/\r?\n/)
    .find((line) => line.length < 200 && !known.has(line) && COMMENT.test(line) && PLACEHOLDER.test(line));
  if (placeholder && after.length < before.length) {
    throw new Error(
      `Refused: "${placeholder.trim()}" stands in for code that would be lost. Write it out, or use a smaller edit.`,
    );
  }
}

function numbered(lines: string[], from: number, count: number): string {
  const shown = lines.slice(from, from + Math.min(count, 12));
  return shown
    .map((line, index) => `${from + index + 1}: ${toText(line).trimEnd().slice(0, 200)}`)
    .join("\n");
}

/** The window of the file that shares most words, line by line, with what was asked for. */
function nearestLines(lines: string[], wanted: string[]): string {
  const words = (line: string): string[] => line.match(/[\w\x80-\xff]+/g) ?? [];
  const wantedWords = wanted.slice(0, 6).map((line) => new Set(words(line)));
  const lineWords = lines.map(words);
  let best = { start: 0, score: 0 };
  for (let start = 0; start < lines.length; start++) {
    const score = wantedWords.reduce((sum, set, index) => {
      const found = lineWords[start + index] ?? [];
      return sum + found.filter((word) => set.has(word)).length / Math.max(found.length, set.size, 1);
    }, 0);
    if (score > best.score) best = { start, score };
  }
  return numbered(lines, Math.max(0, best.start - 1), wanted.length + 2);
}

function refuseAmbiguous(lines: string[], starts: number[], count: number): never {
  const places = starts.slice(0, 4).map((start) => numbered(lines, Math.max(0, start - 1), count + 2));
  throw new Error(
    `old_text occurs more than once. Include more lines to single one out:\n${places.join("\n--\n")}`,
  );
}

function replaceExactly(content: string, oldText: string, newText: string): string | undefined {
  const plain = content.replaceAll("\r\n", "\n");
  const at = plain.indexOf(oldText);
  if (at < 0) return undefined;
  const lineAt = (offset: number): number => plain.slice(0, offset).split("\n").length - 1;
  const again = plain.indexOf(oldText, at + 1);
  if (again >= 0) refuseAmbiguous(linesOf(content), [lineAt(at), lineAt(again)], linesOf(oldText).length);

  const lines = linesOf(content);
  const inContent = (offset: number): number =>
    offset + lines.slice(0, lineAt(offset)).filter((line) => line.endsWith("\r\n")).length;
  const [start, end] = [inContent(at), inContent(at + oldText.length)];
  return (
    content.slice(0, start) +
    keepEndings(content.slice(start, end), newText, usualEnding(content)) +
    content.slice(end)
  );
}

/** Matches whole lines whatever their spacing, and gives the new text the file's indentation. */
function replaceLoosely(content: string, oldText: string, newText: string): string {
  const lines = linesOf(content);
  const withoutBlankEnds = (text: string): string => text.replace(/^([ \t]*\n)+|(\n[ \t]*)+$/g, "");
  const wanted = withoutBlankEnds(oldText).split("\n");
  const [keys, wantedKeys] = [lines.map(squeezed), wanted.map(squeezed)];
  const starts = keys.flatMap((_, start) =>
    wantedKeys.every((key, index) => keys[start + index] === key) ? start : [],
  );
  const [start] = starts;
  if (start === undefined || !squeezed(oldText)) {
    const hint = newText.length > 20 && content.includes(newText) ? " The file already holds new_text." : "";
    throw new Error(`old_text is not in the file.${hint} The nearest lines:\n${nearestLines(lines, wanted)}`);
  }
  if (starts.length > 1) refuseAmbiguous(lines, starts, wanted.length);

  const found = lines.slice(start, start + wanted.length);
  const pairs = wanted
    .map((line, index) => ({ given: line, real: found[index] ?? "" }))
    .filter(({ given }) => squeezed(given));
  // An edit in spaces on a file of tabs: what it writes for one tab.
  const tabbed = pairs.find(
    ({ given, real }) => /^ +$/.test(indentOf(given)) && /^\t+$/.test(indentOf(real)),
  );
  const step =
    tabbed &&
    " ".repeat(Math.max(1, Math.round(indentOf(tabbed.given).length / indentOf(tabbed.real).length)));
  const reindent = (line: string): string => {
    const same = pairs.find(({ given }) => given === line);
    if (same || !squeezed(line)) return same?.real.replace(/\r?\n$/, "") ?? line;
    const [nearest] = pairs
      .filter(({ given }) => line.startsWith(indentOf(given)))
      .sort((a, b) => indentOf(b.given).length - indentOf(a.given).length);
    const indented = nearest ? indentOf(nearest.real) + line.slice(indentOf(nearest.given).length) : line;
    return step ? indented.replace(/^[ \t]+/, (indent) => indent.replaceAll(step, "\t")) : indented;
  };
  const old = found.join("");
  const replacement =
    newText &&
    withoutBlankEnds(newText).split("\n").map(reindent).join("\n") + (old.endsWith("\n") ? "\n" : "");
  return [
    ...lines.slice(0, start),
    keepEndings(old, replacement, usualEnding(content)),
    ...lines.slice(start + wanted.length),
  ].join("");
}

function splitBom(file: Buffer): [bom: string, content: string] {
  const bytes = file.toString("latin1");
  return bytes.startsWith(BOM) ? [BOM, bytes.slice(BOM.length)] : ["", bytes];
}

/** Matches exactly, then ignoring whitespace, and otherwise throws a message that helps the model try again. */
export function applyEdit(file: Buffer, oldText: string, newText: string): Buffer {
  if (!oldText) throw new Error("old_text is empty. To create a file, use write_file.");
  refuseUnreadable(file, oldText, newText);
  refusePlaceholder(oldText, newText);
  const [bom, content] = splitBom(file);
  const [oldBytes, newBytes] = [toBytes(oldText), toBytes(newText)];
  return Buffer.from(
    bom + (replaceExactly(content, oldBytes, newBytes) ?? replaceLoosely(content, oldBytes, newBytes)),
    "latin1",
  );
}

/** A whole new text for an existing file, which keeps its BOM, line endings and last newline. */
export function rewrite(file: Buffer, text: string): Buffer {
  // Rewriting a file in another encoding would lose its non-ASCII bytes, whatever the new text is.
  refuseUnreadable(file, file.toString(), text);
  refusePlaceholder(file.toString(), text);
  const [bom, content] = splitBom(file);
  const bytes = toBytes(text.replace(/^\uFEFF/, ""));
  const ended = bytes && content.endsWith("\n") ? bytes.replace(/\n?$/, "\n") : bytes;
  return Buffer.from(bom + keepEndings(content, ended, usualEnding(content)), "latin1");
}

/** A file as a model sees it: no BOM, LF endings, and `?` for bytes that are not UTF-8. */
export function displayText(file: Buffer): string {
  if (file.includes(0)) throw new Error("This file is binary or UTF-16, so it cannot be shown.");
  const [, content] = splitBom(file);
  return (isUtf8(file) ? toText(content) : content.replace(/[\x80-\xff]/g, "?")).replaceAll("\r\n", "\n");
}
