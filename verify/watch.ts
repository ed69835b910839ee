import { constants, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Runner } from "../project/runner.ts";
import type { RunRecord } from "../services/store/record.ts";

const EVERY_MS = 2000;
const RESULT_LINE = /^\{.*"status"/gm;

export interface Watched {
  label: string;
  runner: Runner;
  /** `$TERCET_OUT` on the host. */
  out: string;
  /** The last run of the same tests. */
  last?: { ms: number; count: number };
}

/** The command can write to that folder, so a link or a pipe in it is not followed. */
function textOf(file: string): string {
  const flag = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
  try {
    return readFileSync(file, { encoding: "utf8", flag: flag as unknown as string });
  } catch {
    return "";
  }
}

/** Says how far a check has come, until it is disposed of. */
export function watch(record: RunRecord, { label, runner, out, last }: Watched): Disposable {
  const startedAt = Date.now();
  return setInterval(() => {
    const text = textOf(join(out, "progress")) || textOf(join(out, "report"));
    const done = text.match(runner.finished ?? RESULT_LINE)?.length;
    const leftMs = last && Math.max(0, last.ms - (Date.now() - startedAt));
    record.tell({ type: "progress", label, done, total: last?.count, leftMs });
  }, EVERY_MS).unref();
}
