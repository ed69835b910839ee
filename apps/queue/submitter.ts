import { setTimeout as sleep } from "node:timers/promises";
import { createPostgresBackend, Queue } from "bullmq";
import pLimit from "p-limit";
import type { Job } from "./job.ts";
import { moveChange } from "../../runtime/history.ts";
import { type Host, openRun } from "../../runtime/open-run.ts";
import { patiently } from "../../services/store/postgres.ts";
import { asTercetError, TercetError } from "../../state/errors.ts";
import type { RunResult } from "../../state/result.ts";
import { connectionOf, QUEUE } from "./connection.ts";

export interface Submitter {
  /** Sends the job's folder through the store, waits for a worker, and delivers. */
  submit(job: Job): Promise<RunResult>;
  /** Puts an ended job's change into its folder, once, if it passed. */
  deliver(runId: string): Promise<RunResult>;
  close(): Promise<void>;
}

export function openSubmitter(host: Host, signal: AbortSignal): Submitter {
  const { store } = host;
  const queue = new Queue(QUEUE, { connection: connectionOf(host) }, createPostgresBackend);
  // While the database is away, each query is retried by its caller.
  queue.on("error", () => {});
  const onDisk = pLimit(4);
  let waiting = 0;

  const snapshot = async (runId: string): Promise<void> => {
    if ((await store.events(runId)).length) return;
    const run = await openRun(host, runId, { withoutModel: true });
    await run.base().finally(() => run.close());
  };

  const awaitWorker = async (job: Job): Promise<RunResult> => {
    await patiently(() => queue.add("run", job, { jobId: job.runId, attempts: 3, backoff: 2000 }));
    for (;;) {
      const queued = await patiently(() => queue.getJob(job.runId));
      if (!queued || queued.finishedOn) {
        await patiently(() => queue.remove(job.runId));
        if (queued && !queued.returnvalue)
          throw new TercetError(
            "store",
            `The workers failed: ${queued.failedReason}`,
            "Run the batch again.",
          );
        return queued?.returnvalue ?? (await store.get(job.runId)).result;
      }
      if (signal.aborted)
        throw new TercetError(
          "interrupted",
          "The workers go on with it",
          "Run the batch again to collect it.",
        );
      // About 200 looks a second in all, however many jobs wait.
      await sleep(Math.max(250, 5 * waiting));
    }
  };

  const deliver = async (runId: string): Promise<RunResult> => {
    const { spec, result } = await store.get(runId);
    if (result.status !== "pass" || (await store.getJson(runId, "delivered"))) return result;
    try {
      await onDisk(() => moveChange(store, runId, "apply", false));
    } catch (error) {
      return { ...result, status: "error", message: asTercetError(error).message };
    }
    const delivered = {
      ...result,
      message: result.message.replace(/The change is kept: [^]*$/, () => `Delivered to ${spec.dir}.`),
    };
    await store.update(runId, "result", delivered);
    await store.putJson(runId, "delivered", true);
    return delivered;
  };

  return {
    async submit(job) {
      await onDisk(snapshot, job.runId);
      waiting++;
      const result = await awaitWorker(job).finally(() => waiting--);
      return result.status === "pass" ? deliver(job.runId) : result;
    },
    deliver,
    close: () => queue.close(),
  };
}
