import { stripVTControlCharacters } from "node:util";
import type { Outcome } from "./sandbox.ts";

const TROUBLE =
  /\b(FAIL(ED|URE)?|ERROR|not ok|Traceback|panic(ked)?)\b|\w(Error|Exception)\b|^E {2,}|\berror(\[|:| TS)|[✗✖×]/;
const RUNTIME_FRAME =
  /^\s+at .*(node:|node_modules\/|org\.junit|org\.apache\.maven|java\.base\/|<anonymous>\)$).*\n?/gm;

/** The part of a log that explains it: lines around the first signs of trouble, wherever they are, then the end. */
export function excerpt(log: string, maxChars: number): string {
  const text = stripVTControlCharacters(log).replace(RUNTIME_FRAME, "").trim();
  if (text.length <= maxChars) return text;
  const lines = text.split("\n");
  const kept = new Map<number, string>();
  let room = maxChars;
  const keep = (index: number): void => {
    const line = lines[index];
    if (line === undefined || kept.has(index) || room <= 0) return;
    const from = line.length > 300 ? Math.max(0, line.search(TROUBLE) - 100) : 0;
    const shown = line.slice(from, from + Math.min(300, room));
    kept.set(index, shown);
    room -= shown.length + 5;
  };
  const seen = new Set<string>();
  for (let index = 0; index < lines.length && room > maxChars / 3; index++) {
    const line = lines[index] ?? "";
    if (!TROUBLE.test(line) || seen.has(line.replace(/\d+/g, ""))) continue;
    seen.add(line.replace(/\d+/g, ""));
    for (const offset of [0, 1, -1, 2, -2, 3, 4]) keep(index + offset);
  }
  for (let index = lines.length - 1; index >= 0 && room > 0; index--) keep(index);
  return [...kept]
    .sort(([a], [b]) => a - b)
    .map(([index, line]) => (index > 0 && !kept.has(index - 1) ? `[…]\n${line}` : line))
    .join("\n");
}

export function describeStop({ stoppedFor, exitCode }: Outcome, timeoutMs: number): string {
  if (stoppedFor === "time") return `Stopped after ${Math.round(timeoutMs / 1000)} s: it did not finish.`;
  return stoppedFor === "output"
    ? "Stopped: it printed over 32 MiB."
    : `Exit code ${exitCode ?? "none (killed)"}.`;
}
