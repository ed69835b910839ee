export interface Block {
  /** Absent if no path stands above the block. */
  path?: string;
  language: string;
  content: string;
  /** False if the reply ended inside the block. */
  closed: boolean;
}

interface Fence {
  indent: number;
  marks: string;
  info: string;
}

const PATH =
  /^(?:[^\s:：`*"'<>|]+(?: [^\s:：`*"'<>|]+){0,3}\.[A-Za-z][A-Za-z\d]{0,9}|(?:[\w.-]+\/)*(?:\.[\w.-]+|[A-Z]\w*file|LICENSE|README|nul)|(?:[\w.-]+\/)+[\w.-]+)$/;
/** Names of products, which headings hold far more often than files do. */
const PRODUCT = /^(Node|Vue|Next|Nuxt|React|Express|Nest|Three|D3|Chart|Deno|Bun)\.js$|^ASP\.NET$/;
const LABEL = /^(?:(?:new |test |updated )?file ?(?:name|path)?|path|文件名?|路径)\s*[:：]\s*/i;
const PROSE_FILE = /\.(md|markdown|mdx|rst|txt)$|README$/i;
const SHELL_OR_OUTPUT = /^(sh|bash|shell|console|zsh|diff|output)$/;

function fenceOf(line: string | undefined): Fence | undefined {
  const [, indent = "", marks, info = ""] = /^( *)(`{3,}|~{3,})([^`]*)$/.exec(line ?? "") ?? [];
  return marks ? { indent: indent.length, marks, info: info.trim() } : undefined;
}

/** A line that is a path and nothing else, bar Markdown around it or a label such as "File:". */
function pathIn(line: string = ""): string | undefined {
  if (line.length > 300) return undefined;
  const bare = line
    .trim()
    .replace(/^(#+|[-*]|\d+\.|\/\/) +/, "")
    .replace(/\*\*|`/g, "")
    .replace(LABEL, "")
    .replace(/[:：]$/, "")
    .trim();
  // With spaces, only a path that is marked or has a folder is told apart from a sentence that ends in a file name.
  const isSentence =
    bare.includes(" ") &&
    (/[:：]\**$/.test(line.trim()) ||
      /^(here|now|and|then|the|this|in|for|see|run|create|update|edit|node|python3?|pytest|npx?|npm|go|cargo|java|sh|bash|cat|pip|\$)(?!\S)/i.test(
        bare,
      ));
  return PATH.test(bare) && !isSentence && !PRODUCT.test(bare.split(" ").at(-1) ?? "") ? bare : undefined;
}

/** A sentence that ends by naming the file: "Here is `calc.py`:". */
function pathEnding(line: string = ""): string | undefined {
  const named =
    /^(?:here|create|save|update|the (?:updated|new|complete))[^`]*`([^`\s]+)`(?: file)?[:：]$/i.exec(
      line.trim(),
    )?.[1];
  return pathIn(named);
}

function lineAbove(lines: string[], index: number): string | undefined {
  return lines[index - 1]?.trim() ? lines[index - 1] : lines[index - 2];
}

/**
 * Finds the fence that closes a block. A file may hold fences as long as the outer one: a README's examples,
 * or a Python string. One with a language always opens an inner block; a bare one does if text follows it
 * directly and enough fences are left to close both.
 */
function findClose(lines: string[], start: number, outer: Fence, isProse: boolean): number {
  const rivals: number[] = [];
  for (let index = start + 1; index < lines.length; index++) {
    const fence = fenceOf(lines[index]);
    if (fence?.marks.startsWith(outer.marks) && fence.indent <= outer.indent + (isProse ? 3 : 0))
      rivals.push(index);
  }
  const isBare = (index: number | undefined): boolean => fenceOf(lines[index ?? -1])?.info === "";
  const startsFile = (index: number | undefined): boolean =>
    index !== undefined && pathIn(lineAbove(lines, index)) !== undefined;
  const isInString = (index: number): boolean =>
    (lines
      .slice(start, index)
      .join("\n")
      .match(/"""|'''/g)?.length ?? 0) %
      2 ===
    1;

  let depth = 0;
  for (const [position, index] of rivals.entries()) {
    const [next, afterNext] = [rivals[position + 1], rivals[position + 2]];
    if (!isProse) {
      if (isBare(index) && !(isInString(index) && next !== undefined && !startsFile(next))) return index;
    } else if (!isBare(index)) depth++;
    else if (depth > 0) depth--;
    else if (
      lines[index + 1]?.trim() &&
      isBare(next) &&
      !startsFile(next) &&
      afterNext !== undefined &&
      !startsFile(afterNext)
    )
      depth++;
    else return index;
  }
  return -1;
}

/** The fenced blocks of a reply, each with the path that stands above it, on its fence, or in its first line. */
export function parseBlocks(text: string): Block[] {
  const lines = text.split(/\r?\n/);
  const blocks: Block[] = [];
  for (let index = 0; index < lines.length; index++) {
    const fence = fenceOf(lines[index]);
    if (!fence) continue;
    const above = lineAbove(lines, index);
    const [language = "", ...words] = fence.info.replace(/\w+=|"/g, "").split(/[\s:]+/);
    const comment = /^(?:#|\/\/) *(\S.*)$/.exec(lines[index + 1] ?? "")?.[1]?.replace(LABEL, "");
    const named =
      pathIn(above) ??
      pathIn(words.at(-1) ?? language) ??
      pathEnding(above) ??
      pathIn(comment?.includes(" ") ? "" : comment);
    // "calc.py" above a shell block is a heading for how to run it.
    const path =
      named && SHELL_OR_OUTPUT.test(language) && /\.(py|[cm]?[jt]sx?|go|rs|java)$/.test(named)
        ? undefined
        : named;
    const close = findClose(
      lines,
      index,
      fence,
      PROSE_FILE.test(path ?? "") || /^(md|markdown)$/.test(language),
    );
    const body = lines
      .slice(index + 1, close < 0 ? undefined : close)
      .map((line) => line.replace(new RegExp(`^ {0,${fence.indent}}`), ""));
    blocks.push({ path, language, content: body.map((line) => `${line}\n`).join(""), closed: close >= 0 });
    if (close < 0) break;
    index = close;
  }
  return blocks;
}
