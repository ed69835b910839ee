import type { Finding } from "./findings.ts";
import type { Proof } from "./proof.ts";

export const EXIT_CODES = {
  pass: 0,
  fail: 1,
  error: 2,
  unverified: 3,
  budget: 4,
  provider: 5,
  paused: 6,
  interrupted: 130,
} as const;

export type Status = keyof typeof EXIT_CODES;

export interface Usage {
  calls: number;
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
  /** Null once any call had no known price. */
  costUsd: number | null;
}

export const NO_USAGE: Usage = { calls: 0, inputTokens: 0, cachedTokens: 0, outputTokens: 0, costUsd: 0 };

export function addUsage(a: Usage, b: Usage): Usage {
  return {
    calls: a.calls + b.calls,
    inputTokens: a.inputTokens + b.inputTokens,
    cachedTokens: a.cachedTokens + b.cachedTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    costUsd: a.costUsd === null || b.costUsd === null ? null : a.costUsd + b.costUsd,
  };
}

/** What `--json` prints and the library returns. */
export interface RunResult {
  /** Null when the input was refused before a run existed. */
  runId: string | null;
  status: Status;
  iterations: number;
  files: string[];
  usage: Usage;
  message: string;
  /** Absent if no check ran on the change. */
  proof?: Proof;
  /** Of a check: what it found, and the test files that `apply` adds. Its `files` are those that it judged. */
  findings?: Finding[];
  newTests?: string[];
}

export function asSentence(text: string): string {
  return text.replace(/[^.!?。]$/, "$&.");
}

/** A failure as one sentence of a message, without its stack. */
export function gistOf(failure: string): string {
  return asSentence(
    failure
      .replace(/\n\s+at .*/g, "")
      .replace(/\s+/g, " ")
      .trim()
      .slice(0, 300),
  );
}

/** Any other ending can be resumed. */
export function isFinal({ status }: RunResult): boolean {
  return status === "pass" || status === "fail" || status === "unverified";
}

export function resultWithoutRun(status: Status, message: string): RunResult {
  return { runId: null, status, iterations: 0, files: [], usage: NO_USAGE, message };
}
