import { realpathSync } from "node:fs";
import pLimit from "p-limit";
import { graphNamed } from "../graphs.ts";
import { checkBatchCost, createGates, driveJob, type Job } from "../queue/job.ts";
import { digest, JobNames } from "../queue/job-names.ts";
import { checkedSettings, createRun } from "../../runtime/open-run.ts";
import { asTercetError, TercetError } from "../../state/errors.ts";
import { Concurrency, Limits, parseFlags, parseOptions } from "../../state/options.ts";
import {
  addUsage,
  EXIT_CODES,
  isFinal,
  NO_USAGE,
  resultWithoutRun,
  type RunResult,
  type Status,
} from "../../state/result.ts";
import { type BatchLine, readBatchFile } from "./batch-file.ts";
import { interruptSignal } from "./interrupt.ts";
import { formatUsage, print, printJson } from "./output.ts";
import { withStore } from "./store.ts";

/** A job that can still be resumed, so that the later jobs of its folder must not begin. */
interface Blocker {
  line: number;
  status: Status;
}

/** Prints each result as it comes, under a progress bar if there is a terminal. */
class Tally {
  private readonly counts = new Map<Status, number>();
  private usage = NO_USAGE;
  private done = 0;
  private readonly total: number;
  private readonly json: boolean;

  constructor(total: number, json: boolean) {
    this.total = total;
    this.json = json;
    this.drawBar();
  }

  private drawBar(): void {
    const filled = Math.floor((20 * this.done) / this.total);
    if (process.stderr.isTTY && this.done < this.total)
      process.stderr.write(`[${"#".repeat(filled).padEnd(20, "-")}] ${this.done}/${this.total}`);
  }

  add({ id, line }: BatchLine, result: RunResult): void {
    this.done++;
    this.counts.set(result.status, (this.counts.get(result.status) ?? 0) + 1);
    this.usage = addUsage(this.usage, result.usage);
    if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
    if (this.json) printJson({ id, line, ...result });
    else print(`[${this.done}/${this.total}] ${id} ${result.status.toUpperCase()}: ${result.message}`);
    this.drawBar();
  }

  close(): void {
    const counts = [...this.counts].map(([status, count]) => `${count} ${status}`).join(", ");
    print(
      `${this.total} ${this.total === 1 ? "job" : "jobs"}: ${counts}. ${formatUsage(this.usage)}`,
      process.stderr,
    );
    const stop = (["interrupted", "budget"] as const).find((status) => this.counts.has(status));
    process.exitCode = EXIT_CODES[stop ?? (this.counts.get("pass") === this.total ? "pass" : "fail")];
  }
}

export const batch = withStore(
  async ({ argument: path, flags: { maxCost: total, ...flags }, script }, host) => {
    const { maxCost } = parseOptions({ ...flags, maxCost: total, requirement: "-" });
    const sizes = parseFlags(Concurrency, flags);
    const lines = readBatchFile(path);
    const graph = flags.graph ?? script?.name ?? "code";
    await graphNamed(graph, script);
    const [signal, gates, batchId] = [interruptSignal(), createGates(sizes), digest(realpathSync(path))];
    const limits = Object.fromEntries(Object.entries(flags).filter(([name]) => name in Limits.shape));
    const { store } = host;
    if (!store.db.shared) await checkedSettings(host, maxCost);
    const unlock = await store.db.tryLock(`batch-${batchId}`);
    if (!unlock)
      throw new TercetError(
        "usage",
        `${path} is being run by another process`,
        "Wait for it, or stop that process.",
      );
    const remote = store.db.shared
      ? (await import("../queue/submitter.ts")).openSubmitter(host, signal)
      : undefined;
    const names = new JobNames(store, batchId, graph);

    const perform = async (line: BatchLine, blocker?: Blocker): Promise<RunResult> => {
      if ("problem" in line) return resultWithoutRun("error", line.problem);
      const { requirement, dir } = line;
      const checks = [...(flags.check ?? []), ...(line.checks ?? [])];
      let runId: string | null = null;
      try {
        const { name, stored } = await names.next({ ...line, checks });
        runId = stored?.id ?? null;
        if (stored && isFinal(stored.result)) return remote ? await remote.deliver(stored.id) : stored.result;
        if (signal.aborted)
          return resultWithoutRun("interrupted", "Not started. Run the batch again to go on.");
        if (blocker) {
          const message = `Not started, since line ${blocker.line} has not ended in that folder. Run the batch again, or remove that line.`;
          return resultWithoutRun(blocker.status, message);
        }
        if (!stored) await checkBatchCost(host, { batch: batchId, maxCost });
        runId ??= await createRun(
          host,
          graph,
          { ...flags, requirement, dir, checks, deliver: !remote },
          name,
        );
        const job: Job = { runId, batch: batchId, maxCost, limits };
        return await (remote ? remote.submit(job) : driveJob(host, job, gates, signal, script));
      } catch (thrown) {
        const { status, message } = asTercetError(thrown);
        return { ...resultWithoutRun(status, `Line ${line.line}: ${message}`), runId };
      }
    };

    const takeFolder = async (dir: string): Promise<(() => Promise<void>) | undefined> => {
      const name = `jobs-${digest(dir)}`;
      const free = await store.db.tryLock(name);
      if (!free) print(`Waiting for another batch in ${dir}`, process.stderr);
      return free ?? store.lock(name, signal);
    };

    // The jobs of one folder go in order, each on the result of the last, whichever command they belong to.
    const byFolder = Map.groupBy(lines, (line) => ("dir" in line && line.dir) || line.line);
    const tally = new Tally(lines.length, flags.json);
    await pLimit(sizes.concurrency ?? (remote ? 1000 : 4)).map(byFolder, async ([folder, group]) => {
      const freeFolder = typeof folder === "string" ? await takeFolder(folder) : undefined;
      let blocker: Blocker | undefined;
      for (const line of group) {
        const result = await perform(line, blocker);
        if (result.runId && !isFinal(result)) blocker ??= { line: line.line, status: result.status };
        tally.add(line, result);
      }
      await freeFolder?.();
    });
    await remote?.close();
    await unlock();
    tally.close();
  },
);
