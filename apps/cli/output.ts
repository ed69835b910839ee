import { basename, relative } from "node:path";
import { stripVTControlCharacters, styleText } from "node:util";
import { addUsage, NO_USAGE, type Usage } from "../../state/result.ts";
import { COMMAND, GUTTER, wrap } from "./wrap.ts";

export type Style = Parameters<typeof styleText>[0];

const ACCENTS = new RegExp(`${GUTTER}.*|[✓✗](?= )|^\\?(?= )|${COMMAND.source}`, "gm");
const ACCENT_STYLES: Record<string, Style> = { "│": "dim", "✓": "green", "✗": "red", "?": "yellow" };

/** Text from models and projects must not move the cursor, retitle the window or reorder a line. */
export function harmless(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|[\u202A-\u202E\u2066-\u2069]/gu, "");
}

/** Prints code or a log, line for line. */
export function printVerbatim(text: string, style?: Style): void {
  process.stdout.write(`${painted(harmless(text), process.stdout, style)}\n`);
}

function painted(text: string, stream: NodeJS.WriteStream, style?: Style): string {
  return style && stream.isTTY && stream.hasColors()
    ? styleText(style, text, { validateStream: false })
    : text;
}

/** At a terminal the text is fitted to its width, marks and commands are coloured, and code is dimmed. */
export function print(text: string, stream: NodeJS.WriteStream = process.stdout, style?: Style): void {
  const safe = harmless(text);
  const fitted = stream.isTTY && stream.columns ? wrap(safe, stream.columns) : safe;
  const shown = style
    ? painted(fitted, stream, style)
    : fitted.replace(ACCENTS, (part) => painted(part, stream, ACCENT_STYLES[part[0]!] ?? "cyan"));
  stream.write(`${shown}\n`);
}

/** A message's `tercet …`, as it is typed by someone who began with `npm start` or a graph script. */
export function asTyped(message: string): string {
  const { npm_package_name: name, npm_lifecycle_event: event = "" } = process.env;
  const started = process.argv[1] ?? "";
  if (/^tercet(\.js)?$/.test(basename(started))) return message;
  const isNpm = name === "tercet" && ["start", "demo"].includes(event);
  const command = isNpm ? "npm start --" : `node ${relative(".", started)}`;
  return message.replace(/(?<=`|: |see )tercet(?= [a-z-])/gi, () => command);
}

export function printJson(value: unknown): void {
  const escaped = JSON.stringify(value).replace(
    /[\u007F-\u009F]/g,
    (char) => `\\u00${char.charCodeAt(0).toString(16)}`,
  );
  process.stdout.write(`${escaped}\n`);
}

/** Only the last column may hold wide characters, since it needs no padding. */
export function table(rows: string[][]): string {
  const widths = rows.reduce<number[]>(
    (widest, row) => row.map((cell, index) => Math.max(cell.length, widest[index] ?? 0)),
    [],
  );
  return rows
    .map((row) =>
      row
        .map((cell, index) => cell.padEnd(widths[index] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

export function formatCost(costUsd: number | null): string {
  if (costUsd && costUsd < 0.0001) return "<$0.0001";
  return costUsd === null ? "unknown" : `$${costUsd.toFixed(costUsd < 1 ? 4 : 2)}`;
}

export const USAGE_HEAD = ["Calls", "Tokens in", "Cached", "Tokens out", "Cost"];

export function usageCells({ calls, inputTokens, cachedTokens, outputTokens, costUsd }: Usage): string[] {
  return [calls, inputTokens, cachedTokens, outputTokens, formatCost(costUsd)].map(String);
}

export function totalUsage(calls: { usage: Usage }[]): Usage {
  return calls.map(({ usage }) => usage).reduce(addUsage, NO_USAGE);
}

export function formatSeconds(ms: number): string {
  return `${(ms / 1000).toFixed(1)} s`;
}

export function formatUsage({ calls, inputTokens, cachedTokens, outputTokens, costUsd }: Usage): string {
  const cached = cachedTokens ? ` (${cachedTokens} cached)` : "";
  return `${calls} ${calls === 1 ? "call" : "calls"}, ${inputTokens} tokens in${cached}, ${outputTokens} out, cost ${formatCost(costUsd)}`;
}
