import { createHash } from "node:crypto";
import { realpathSync } from "node:fs";
import pLimit from "p-limit";
import { graphNamed } from "../graphs.ts";
import { checkBatchCost, createGates, driveJob, type Job } from "../queue/job.ts";
import { checkedSettings, createRun } from "../../runtime/open-run.ts";
import { asTercetError } from "../../state/errors.ts";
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

const digest = (...parts: unknown[]): string =>
  createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 24);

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
    const remote = host.store.db.shared
      ? (await import("../queue/submitter.ts")).openSubmitter(host, signal)
      : undefined;
    if (!remote) await checkedSettings(host, maxCost);

    const perform = async (line: BatchLine): Promise<RunResult> => {
      if ("problem" in line) return resultWithoutRun("error", line.problem);
      const { id, requirement, dir } = line;
      const checks = [...(flags.check ?? []), ...(line.checks ?? [])];
      // An edited line is a new job.
      const name = digest(batchId, id, requirement, dir, checks, graph);
      const stored = await host.store.find("job", name);
      if (stored && isFinal(stored.result)) return remote ? remote.deliver(stored.id) : stored.result;
      if (signal.aborted)
        return resultWithoutRun("interrupted", "Not started. Run the batch again to go on.");
      if (!stored) await checkBatchCost(host, { batch: batchId, maxCost });
      const runId =
        stored?.id ??
        (await createRun(host, graph, { ...flags, requirement, dir, checks, deliver: !remote }, name));
      const job: Job = { runId, batch: batchId, maxCost, limits };
      return remote ? remote.submit(job) : driveJob(host, job, gates, signal, script);
    };

    // The jobs of one folder go in order, each on the result of the last.
    const byFolder = new Map<unknown, BatchLine[]>();
    for (const line of lines) {
      const folder = ("dir" in line && line.dir) || line.line;
      if (!byFolder.get(folder)?.push(line)) byFolder.set(folder, [line]);
    }
    const tally = new Tally(lines.length, flags.json);
    await pLimit(sizes.concurrency ?? (remote ? 1000 : 4)).map(byFolder.values(), async (group) => {
      for (const line of group) {
        const result = await perform(line).catch((thrown: unknown) => {
          const { status, message } = asTercetError(thrown);
          return resultWithoutRun(status, `Line ${line.line}: ${message}`);
        });
        tally.add(line, result);
      }
    });
    await remote?.close();
    tally.close();
  },
);
