import { globSync, lstatSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";

/** The kinds of file that a text is written from. A name with another ending, such as Node.js, may be no file at all. */
export const DOCUMENT =
  /\.(txt|md|markdown|rst|docx?|pdf|rtf|od[tps]|pptx?|xlsx?|[ct]sv|html?|wps|pages|epub|msg|eml|srt|vtt)$/i;
/** Where a name can end: after an ending, a folder's slash, or a word like README. */
const END =
  /(?:\.[a-z][a-z\d]{0,7}|(?<=[\p{L}\d])\/(?!\*[.*])|\b(?:README|CHANGELOG|LICENSE|NEWS|NOTES|TODO))(?![\w/-]|\.\w)/giu;
/** The words just before a name that is given only to keep it out. */
const RULED_OUT =
  /(\b(but not|except|ignore|skip|(not|never) (use|read|open|include))\s+|n't (use|read|open|include)\s+|(不要|别|勿)(使?用|读取?|参考|看)|忽略)[^\s，。；]+$/i;
const IN_NAME = /[\w./~*\\-]/;

export interface NamedFile {
  name: string;
  /** Undefined if there is no such file. */
  path?: string;
}

function filesAt(name: string, folder: string): NamedFile[] {
  const whole = name.replace(/^~(?=\/)/, homedir());
  const path = resolve(folder, whole);
  try {
    if (!/\*\.|\/$/.test(name)) return statSync(path).isFile() ? [{ name, path }] : [];
    // Of a folder, only its own documents are meant, and not what its links lead to.
    return globSync(name.endsWith("/") ? `${whole}*` : whole, { cwd: folder })
      .sort()
      .map((found) => ({
        name: whole === name ? found : found.replace(homedir(), "~"),
        path: resolve(folder, found),
      }))
      .filter((file) => lstatSync(file.path).isFile() && (!name.endsWith("/") || DOCUMENT.test(file.name)));
  } catch {
    return [];
  }
}

/** A name may hold spaces, and Chinese has none around it, so the longest that is a file wins. */
function filesEnding(line: string, folders: string[]): NamedFile[] {
  for (let start = 0; start < line.length; start++) {
    const name = line.slice(start);
    // In *notes.txt* and **notes.txt** the stars are emphasis.
    const isEmphasis = line[start - 1] === "*" && /^[^.*]/.test(name);
    if (/^(\s|\/$|\*+[^.*/])/.test(name) || (IN_NAME.test(line[start - 1] ?? " ") && !isEmphasis)) continue;
    const found = folders.map((folder) => filesAt(name, folder)).find((files) => files.length);
    if (found) return found;
  }
  const name = /[^\s"'`“”‘’《》「」()（）[\]，。：、,:*]+$/.exec(line)?.[0] ?? "";
  return DOCUMENT.test(name) && !name.startsWith(".") ? [{ name }] : [];
}

/** The files that a brief names, by a name, a folder or a pattern, in the first of `folders` that has them. */
export function filesNamed(brief: string, folders: string[]): NamedFile[] {
  const text = brief.replace(/\b[a-z]+:\/\/[!-~]+/gi, "");
  const ruledOut = new Set<string>();
  const named = [...text.matchAll(END)].flatMap(({ index, 0: end }) => {
    const line =
      text
        .slice(Math.max(0, index - 250), index + end.length)
        .split("\n")
        .at(-1) ?? "";
    const files = /^[a-z]+$/i.test(end) && end !== end.toUpperCase() ? [] : filesEnding(line, folders);
    if (RULED_OUT.test(line)) for (const { name, path } of files) ruledOut.add(path ?? name);
    return files;
  });
  const byPlace = new Map(named.map((file) => [file.path ?? file.name, file]));
  return [...byPlace].flatMap(([place, file]) => (ruledOut.has(place) ? [] : file));
}
