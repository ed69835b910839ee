import { stripVTControlCharacters, styleText } from "node:util";
import type { Usage } from "../../state/result.ts";

export type Style = Parameters<typeof styleText>[0];

/** Text from models and projects must not move the cursor, retitle the window or reorder a line. */
export function harmless(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|[\u202A-\u202E\u2066-\u2069]/gu, "");
}

export function print(text: string, stream: NodeJS.WriteStream = process.stdout, style?: Style): void {
  const safe = harmless(text);
  stream.write(`${style && stream.isTTY && stream.hasColors() ? styleText(style, safe) : safe}\n`);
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

export function formatSeconds(ms: number): string {
  return `${(ms / 1000).toFixed(1)} s`;
}

export function formatUsage({ calls, inputTokens, cachedTokens, outputTokens, costUsd }: Usage): string {
  const cached = cachedTokens ? ` (${cachedTokens} cached)` : "";
  return `${calls} ${calls === 1 ? "call" : "calls"}, ${inputTokens} tokens in${cached}, ${outputTokens} out, cost ${formatCost(costUsd)}`;
}
