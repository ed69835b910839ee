const WIDE = String.raw`\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\u3000\uFF01-\uFF60\p{Emoji_Presentation}`;
const IS_WIDE = new RegExp(`[${WIDE}]`, "u");

/** A command in one of Tercet's messages: between backticks, or after a colon to the end of the line. */
export const COMMAND = /`(?:tercet|npm|node|git) [^`\n]+`|(?<=: )(?:tercet|npm start --|node \S+) [a-z]+\b.*/;

/** What is never split: a command, a path or a word. Chinese may break between any two characters, bar before a stop. */
const PIECE = String.raw` *(?:(?:${COMMAND.source})\S*|(?<!\S)\(?/\S{2,}|[${WIDE}][，。、；：！？）”,.;:]*|[^ ${WIDE}]+[，。、；：！？）]*)`;

/** A bar marks a line of code. */
export const GUTTER = "│ ";

export function widthOf(text: string): number {
  return Array.from(text).reduce(
    (sum, char) => sum + (IS_WIDE.test(char) ? 2 : /\p{M}/u.test(char) ? 0 : 1),
    0,
  );
}

export function clip(line: string, columns: number): string {
  if (widthOf(line) <= columns) return line;
  let room = columns - 1;
  return `${Array.from(line)
    .filter((char) => (room -= widthOf(char)) >= 0)
    .join("")}…`;
}

/** Further lines begin under a row's last column, or else after the indent and the mark. */
function hangOf(line: string, columns: number): number {
  const widths = [/^.*\S {2,}(?:[✓✗·] )?/, /^ *(?:[✓✗?·] |C?\d+\.? )?/].map((start) =>
    widthOf(start.exec(line)?.[0] ?? ""),
  );
  return widths.find((width) => width > 0 && width < columns * 0.4) ?? 0;
}

function wrapLine(line: string, columns: number): string {
  if (line.trimStart().startsWith(GUTTER)) return clip(line.replaceAll("\t", "  "), columns);
  if (widthOf(line) <= columns || /^ *\$ /.test(line)) return line;
  const hang = hangOf(line, columns);
  const lines = [""];
  for (const piece of line.match(new RegExp(PIECE, "gu")) ?? []) {
    const last = lines.at(-1)!;
    if (!last.trim() || widthOf(last + piece) <= columns) lines[lines.length - 1] += piece;
    else lines.push(" ".repeat(hang) + piece.trimStart());
  }
  return lines.join("\n");
}

/** Fits text to a terminal. What someone may copy stays on one line, for the terminal itself to fold. */
export function wrap(text: string, columns: number): string {
  return text.replace(/.+/g, (line) => wrapLine(line, columns));
}
