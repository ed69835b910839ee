import { harmless } from "../cli/output.ts";
import { type Block, type Blocks, spansOf, type Text } from "./document.ts";
import { html } from "./html.ts";

/** GitHub takes a job summary of up to 1 MiB. */
const MAX_BYTES = 1_000_000;
/** GitHub makes a link, a mention or an emoji of these even when they are escaped, but not in code. */
const SELF_LINKING = /@|:\/\/|www\.|(#|GH-)\d|:[\w+-]+:/i;

function fenceFor(text: string, least: number): string {
  const runs = text.match(/`+/g) ?? [];
  return "`".repeat(runs.reduce((most, run) => Math.max(most, run.length + 1), least));
}

/** A bar would end a table's cell even in code, so it is put between two pieces. */
function code(line: string): string {
  const piece = (text: string): string => {
    const [fence, space] = [fenceFor(text, 1), text.includes("`") ? " " : ""];
    return text && fence + space + text + space + fence;
  };
  return line.split("|").map(piece).join("&#124;");
}

function prose(line: string): string {
  return line.replace(/\S+/g, (word) =>
    SELF_LINKING.test(word)
      ? code(word)
      : word.replace(/[\\`*_[\]<>&~$#]/g, "\\$&").replaceAll("|", "&#124;"),
  );
}

/** Always one line, so that nothing in it can begin a block. */
function inline(content: Text): string {
  const spans = spansOf(content).map(({ text, isCode }) =>
    harmless(text)
      .split("\n")
      .map(isCode ? code : prose)
      .join("<br>"),
  );
  // Side by side, the backticks of two spans would read as one run.
  return spans
    .reduce((line, span) => line + (line.endsWith("`") && span.startsWith("`") ? " " : "") + span, "")
    .trim()
    .replace(/^(\d*)([-+.)])(?=[\s-]|$)/, "$1\\$2");
}

function fenced(given: string, language: string): string {
  const text = harmless(given);
  return `${fenceFor(text, 3)}${language}\n${text}\n${fenceFor(text, 3)}`;
}

function table(head: string[], rows: Text[][]): string {
  return [head, head.map(() => "---"), ...rows.map((cells) => cells.map(inline))]
    .map((cells) => `| ${cells.join(" | ")} |`)
    .join("\n");
}

function render(block: Block): string {
  switch (block.is) {
    case "banner":
      return `# Tercet: ${block.status.toUpperCase()}\n\n${asMarkdown(block.body).trimEnd()}`;
    case "heading":
      return `${"#".repeat(block.level)} ${inline(block.text)}`;
    case "paragraph":
      return inline(block.text);
    case "verbatim":
      return fenced(block.text, "text");
    case "list":
      return block.items.map((item) => `- ${inline(item)}`).join("\n");
    case "table":
      return table(block.head, block.rows);
    case "timeline":
      return table(
        ["Step", "Time"],
        block.rows.map(({ name, time, error }) => [name, [time, error && `: ${error}`]]),
      );
    case "diff": {
      // The mark comes second, since the first column gives a line its colour.
      const lines = block.lines.map(({ text, kind, ran }) => {
        if (kind === "file") return `=== ${text}`;
        return kind === "hunk"
          ? text
          : `${text[0]}${ran === undefined ? " " : ran ? "✓" : "✗"} ${text.slice(1)}`;
      });
      return fenced(lines.join("\n"), "diff");
    }
    case "details":
      return `${html`<details><summary>${block.summary}</summary>`.markup}\n\n${asMarkdown(block.body)}\n</details>`;
  }
}

/** GitHub's Markdown. A part that does not fit is left out whole, so that no fence is left open. */
export function asMarkdown(blocks: Blocks): string {
  let room = MAX_BYTES;
  const parts = blocks.flatMap((block) => {
    const part = block ? render(block) : "";
    if (Buffer.byteLength(part) > room) return "This part is too long; the HTML report has it.";
    room -= Buffer.byteLength(part);
    return part || [];
  });
  return `${parts.join("\n\n")}\n`;
}
