import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { CallFailure } from "../../services/model/failures.ts";
import { Ceiling } from "../../runtime/budget.ts";
import type { Host } from "../../runtime/open-run.ts";
import type { Gates } from "../../runtime/run.ts";
import { TercetError } from "../../state/errors.ts";
import type { Concurrency, Limits } from "../../state/options.ts";
import type { RunResult } from "../../state/result.ts";
import { print } from "../cli/output.ts";
import { Narrator } from "../cli/progress.ts";
import { SharedCeiling } from "./shared-ceiling.ts";
import { graphNamed } from "../graphs.ts";
import { type Graph, resumeGraph } from "../../runtime/drive.ts";

/** A run that belongs to a batch. It is all that travels through the queue. */
export interface Job {
  runId: string;
  batch: string;
  /** For the whole batch, in US dollars. */
  maxCost?: number;
  limits: Partial<Limits>;
}

/** After a 429 every job waits, and half as many calls go out at once. Each success lets one more through. */
export function createGates({
  concurrency = 4,
  modelCalls = 2 * concurrency,
  sandboxRuns = availableParallelism(),
}: Concurrency): Gates {
  const calls = pLimit(modelCalls);
  let quietUntil = 0;
  const paced = async <T>(attempt: () => Promise<T>): Promise<T> => {
    while (Date.now() < quietUntil) await sleep(Math.min(quietUntil - Date.now(), 250));
    try {
      const result = await attempt();
      if (Date.now() >= quietUntil) calls.concurrency = Math.min(modelCalls, calls.concurrency + 1);
      return result;
    } catch (error) {
      if (error instanceof CallFailure && error.rateLimited) {
        if (Date.now() >= quietUntil) calls.concurrency = Math.ceil(calls.concurrency / 2);
        quietUntil = Math.max(quietUntil, Date.now() + Math.min(Math.max(error.retryAfterMs, 1000), 60_000));
      }
      throw error;
    }
  };
  return {
    model: (attempt) => calls(paced, attempt) as ReturnType<typeof attempt>,
    sandbox: pLimit(sandboxRuns),
  };
}

const ceilings = new Map<string, Ceiling>();

/** The ceiling that the jobs of a batch share. */
async function batchCeiling(
  { store }: Host,
  { batch, maxCost }: Pick<Job, "batch" | "maxCost">,
): Promise<Ceiling | undefined> {
  if (!maxCost) return undefined;
  const cause = `The batch's limit of $${maxCost} is reached`;
  const refusal = new TercetError("budget", cause, "Run the batch again with a higher --max-cost.");
  const spent = await store.spendInBatch(batch, 0);
  const ceiling = ceilings.getOrInsertComputed(`${batch} ${maxCost}`, () =>
    store.db.shared
      ? new SharedCeiling(store, batch, maxCost, refusal)
      : new Ceiling(maxCost, spent, refusal),
  );
  ceiling.spent = Math.max(ceiling.spent, spent);
  return ceiling;
}

export async function checkBatchCost(host: Host, job: Pick<Job, "batch" | "maxCost">): Promise<void> {
  const ceiling = await batchCeiling(host, job);
  if (ceiling && ceiling.spent >= (job.maxCost ?? 0)) throw ceiling.refusal;
}

/** Takes a job as far as it will go, in this process. */
export async function driveJob(
  host: Host,
  job: Job,
  gates: Gates,
  signal?: AbortSignal,
  script?: Graph,
): Promise<RunResult> {
  const graph = await graphNamed((await host.store.get(job.runId)).spec.graph, script);
  const ceiling = await batchCeiling(host, job);
  // A shared ceiling does its own bookkeeping.
  const spend = async (usd?: number | null): Promise<unknown> =>
    ceiling instanceof SharedCeiling || host.store.spendInBatch(job.batch, usd ?? 0);
  return resumeGraph(graph, job.runId, {
    host,
    signal,
    limits: job.limits,
    ceiling,
    gates: { ...gates, model: (attempt) => gates.model(() => checkBatchCost(host, job).then(attempt)) },
    async onEvent(event) {
      if (event.type === "call") await spend(event.usage.costUsd);
      if (event.type !== "retry") return;
      await spend(event.lostUsd);
      if ((event.waitMs ?? 0) >= 10_000)
        print(`${job.runId}:${new Narrator().describe(event)?.[0]}`, process.stderr);
    },
  });
}
