import { once } from "node:events";
import { createPostgresBackend, Worker } from "bullmq";
import { createGates, driveJob, type Job } from "./job.ts";
import { describeService } from "../../services/model/settings.ts";
import { checkedSettings } from "../../runtime/open-run.ts";
import { messageOf } from "../../state/errors.ts";
import { Concurrency, parseFlags, parseOptions } from "../../state/options.ts";
import type { RunResult } from "../../state/result.ts";
import { interruptSignal } from "../cli/interrupt.ts";
import { print, printJson } from "../cli/output.ts";
import { withStore } from "../cli/store.ts";
import { connectionOf, QUEUE } from "./connection.ts";

/** A job whose worker has been silent this long goes to another, which takes it up from its checkpoint. */
const RECOVERY = { lockDuration: 10_000, stalledInterval: 5000, maxStalledCount: 10 };

export const worker = withStore(async ({ flags, script }, host) => {
  const connection = connectionOf(host);
  const sizes = parseFlags(Concurrency, flags);
  const gates = createGates(sizes);
  const settings = await checkedSettings(host, undefined);

  const perform = async (job: Job): Promise<RunResult> => {
    const { spec } = await host.store.get(job.runId);
    // The machine's owner decides how far its sandbox opens, not whoever submits.
    const { env, allowPort } = parseOptions(spec);
    const asksMore =
      env.some((name) => !flags.env?.includes(name)) ||
      allowPort.some((port) => !flags.allowPort?.includes(String(port)));
    if ((!spec.sandbox && flags.sandbox) || (spec.network && !flags.network) || asksMore) {
      throw new Error(
        "the job needs a worker that was started with the same --no-sandbox, --network, --env or --allow-port",
      );
    }
    if (job.maxCost) await checkedSettings(host, job.maxCost);
    // A worker that was only slow may still have the run.
    const unlock = await host.store.lock(`run-${job.runId}`);
    await unlock?.();
    const result = await driveJob(host, job, gates, undefined, script);
    if (flags.json) printJson(result);
    else print(`${job.runId} ${result.status.toUpperCase()}`);
    return result;
  };

  const options = { connection, concurrency: sizes.concurrency ?? 4, ...RECOVERY };
  const taker = new Worker(QUEUE, ({ data }) => perform(data), options, createPostgresBackend);
  taker.on("error", (error) => print(`queue: ${messageOf(error)}`, process.stderr));
  const signal = interruptSignal();
  await taker.waitUntilReady();
  print(`Waiting for jobs. ${describeService(settings)}`, process.stderr);
  if (!signal.aborted) await once(signal, "abort");
  print("Finishing the jobs in hand. Signal again to leave them to another worker.", process.stderr);
  await taker.close();
});
