import { createHash } from "node:crypto";
import { copyFileSync, mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { basename, join } from "node:path";
import type { Building } from "../project/caches.ts";
import pLimit, { type LimitFunction } from "p-limit";
import type { Coverage } from "../project/coverage.ts";
import { runnerNamed } from "../project/languages/index.ts";
import type { Project } from "../project/project.ts";
import type { Reported } from "../project/runner.ts";
import { describeStop, excerpt } from "../services/sandbox/excerpt.ts";
import type { Outcome } from "../services/sandbox/sandbox.ts";
import { removeFolder } from "../services/workspace/copy.ts";
import { type Check, describeCheck } from "../state/project.ts";
import { idOf, isRed, isTest, type TestResult } from "../state/tests.ts";
import { findingsIn } from "./findings.ts";
import { failuresCounted } from "./tally.ts";
import { measured } from "./measure.ts";
import { Memory } from "./memory.ts";
import { watch } from "./watch.ts";

/** One for the whole suite, and one for the runs beside it. More would slow the tests themselves. */
const MAX_LANES = 2;
const BUILD_MS = 900_000;

/** A check, or the part of it that runs the given files. */
export interface Job {
  check: Check;
  files?: string[];
  /** The source files whose executed lines are wanted. */
  measure?: string[];
  /** A time limit that the user's own does not raise. */
  limitMs?: number;
}

export interface JobResult {
  results: TestResult[];
  ms: number;
  timedOut: boolean;
  /** It is that of an earlier run. */
  isRecalled?: boolean;
  coverage?: Coverage;
  /** The files of the tree that the check changed, and the tree that it left. */
  rewrote?: { paths: string[]; tree: string };
}

/** The id of a result that is about a check as a whole. */
export function idOfCheck(check: Check): string {
  return describeCheck(check.runner === "exit" ? check : { ...check, command: `(${check.runner})` });
}

/** Gives each result an id that no other has, and keeps only what is worth reading of its message. */
function identify(reported: Reported[], check: Check): TestResult[] {
  const counts = new Map<string, number>();
  const inProject = (path: string): string => join(check.dir ?? ".", path);
  return reported.map(({ file, group, name, status, findings, ms, message = "" }) => {
    const holder = group
      ? [check.dir ?? [], group].flat().join("/")
      : file
        ? inProject(file)
        : idOfCheck(check);
    const id = idOf(holder, name);
    const count = (counts.get(id) ?? 0) + 1;
    counts.set(id, count);
    return {
      id: count > 1 ? `${id} #${count}` : id,
      file: file && inProject(file),
      status,
      findings,
      ms: ms === undefined ? undefined : Math.round(ms),
      message: status === "pass" ? undefined : excerpt(message, 1500),
    };
  });
}

/** What the exit code adds to the tests' own results. */
function resultOfExit(check: Check, outcome: Outcome, tests: TestResult[], timeoutMs: number): TestResult[] {
  const { exitCode, stoppedFor, output } = outcome;
  const isHomeMade = check.runner === "exit" && check.origin === "tests" && !tests.length;
  const counted = isHomeMade ? Math.min(failuresCounted(output), 5000) : 0;
  const endsWell = exitCode === 0 || exitCode === runnerNamed(check.runner).foundNothing;
  const succeeded = !stoppedFor && endsWell && !counted;
  const isExplained = !stoppedFor && tests.some(({ status }) => status === "fail" || status === "error");
  const id = idOfCheck(check);
  if (succeeded) return check.runner === "exit" ? [{ id, status: "pass" }] : [];
  if (isExplained && check.origin !== "user") return [];
  const couldRun = check.runner === "exit" && exitCode !== 127 && !stoppedFor;
  const message = `${describeStop(outcome, timeoutMs)}\n${excerpt(output, 1400)}`;
  const findings = [...findingsIn(output), ...Array<string>(counted).fill("one more failure in its count")];
  return [{ id, status: couldRun || tests.length ? "fail" : "error", message, findings }];
}

/** Runs checks on trees. Results are stored by tree and check, so nothing runs twice unless asked to. */
export class Checker {
  readonly project: Project;
  readonly memory: Memory;
  private readonly dead = new Map<string, JobResult>();
  private readonly running = new Map<string, Promise<JobResult>>();
  private stopper = new AbortController();
  private readonly closer = new AbortController();
  private lanes?: LimitFunction;

  constructor(project: Project) {
    this.project = project;
    this.memory = new Memory(project);
  }

  /** How many jobs run at once. */
  async width(): Promise<number> {
    return (await this.project.commands()).areApart ? Math.min(availableParallelism(), MAX_LANES) : 1;
  }

  /** Ends the jobs that are under way, but no build that later ones need. */
  async cancel(): Promise<void> {
    this.stopper.abort();
    await Promise.allSettled(this.running.values());
    this.stopper = new AbortController();
  }

  /** Ends them all, and lets no other start. */
  async close(): Promise<void> {
    this.closer.abort();
    await this.cancel();
  }

  /** `attempt` tells a deliberate rerun from a repeat that the store can answer. */
  job(tree: string, job: Job, timeoutMs: number, attempt: number | string = 1): Promise<JobResult> {
    const { check } = job;
    // A command of no known runner cannot single files out.
    const files = check.runner === "exit" ? undefined : job.files;
    const measure = job.measure?.toSorted() ?? [];
    const key = JSON.stringify([tree, check.dir, check.setup, check.command, files, attempt, ...measure]);
    const name = `results/${createHash("sha256").update(key).digest("hex").slice(0, 16)}`;
    return this.running.getOrInsertComputed(name, () =>
      this.settle(name, tree, { ...job, files, measure }, timeoutMs, attempt).finally(() =>
        this.running.delete(name),
      ),
    );
  }

  private async settle(
    name: string,
    tree: string,
    job: Job,
    timeoutMs: number,
    attempt: number | string,
  ): Promise<JobResult> {
    const { record, spec } = this.project.parts;
    const { check, files, measure = [] } = job;
    const signal = AbortSignal.any([this.stopper.signal, this.closer.signal]);
    const stored = this.dead.get(name) ?? (await record.get<JobResult>(name));
    // A timeout is not final: the user may resume with a longer limit.
    if (stored && !(stored.timedOut && (spec.checkTimeout ?? 0) * 1000 > stored.ms)) return stored;
    const limitMs = Math.min(
      spec.checkTimeout ? spec.checkTimeout * 1000 : timeoutMs,
      job.limitMs ?? Infinity,
    );
    const width = await this.width();
    let result = await (this.lanes ??= pLimit(width))(() => this.execute(tree, job, limitMs, signal));
    // What did not build or load, and so left a file unrun, may be the meter's doing.
    const broken = ({ results }: JobResult): number =>
      results.filter((each) => isRed(each) && !isTest(each.id)).length;
    if (broken(result) && measure.some((path) => !result.coverage?.[path]?.ran.length) && !result.timedOut) {
      const plain = await this.job(tree, { check, files }, timeoutMs, attempt);
      if (broken(plain) < broken(result)) result = plain;
    }
    // What could not run at all may do so on a resume, once the user has mended the cause.
    const isDead =
      result.results.length > 0 &&
      !result.timedOut &&
      result.results.every(({ status }) => status === "error");
    if (isDead) this.dead.set(name, result);
    else await record.put(name, result);
    return result;
  }

  private async execute(
    tree: string,
    { check, files, measure = [], warms }: Job & Building,
    timeoutMs: number,
    signal: AbortSignal,
  ): Promise<JobResult> {
    signal.throwIfAborted();
    const { project } = this;
    const { copies, record, secrets } = project.parts;
    const { dir = ".", setup } = check;
    const runner = runnerNamed(check.runner);
    if (!warms)
      await project.caches.warmUp(tree, { check, measure }, (one, job) =>
        this.execute(one, job, BUILD_MS, this.closer.signal),
      );
    using copy = await copies.lease("checks", tree);
    const keepBuild = await project.caches.forJob(copy, { check, measure, warms });
    const view = await project.viewIn(copy, tree);
    const own = files?.map((path) => (dir === "." ? path : path.slice(dir.length + 1)));
    const line = await runner.line(check.command, own, view.within(dir));

    const out = mkdtempSync(join(copy.folder, "out-"));
    for (const helper of runner.helpers ?? []) copyFileSync(helper, join(out, basename(helper.pathname)));
    // A setup that fails is a result of its own, and hides no test.
    const before = setup ? `{ ${setup}\n} >"$TERCET_OUT/setup" 2>&1 && rm "$TERCET_OUT/setup"\n` : "";
    const commands = await project.commands();
    const top = commands.topOf(copy);
    const meters = await measured({
      check,
      before,
      line,
      files: measure,
      project: view,
      top,
      folder: out,
      out: commands.sandbox.pathOf({ source: out, target: "/tercet/out", access: "write" }),
    });
    const startedAt = Date.now();
    const label = describeCheck(check);
    using _ = watch(record, { label, runner, out, last: files ? undefined : this.memory.hints.last[label] });
    const outcome = await project.execute(
      { ...check, copy, line: meters.line, timeoutMs, out, signal },
      tree,
    );
    const ms = Date.now() - startedAt;
    const coverage = measure.length && !outcome.stoppedFor ? await meters.read() : undefined;

    // The folder was writable inside the sandbox, so links and pipes in it are passed over.
    const left = readdirSync(out, { withFileTypes: true }).filter((entry) => entry.isFile());
    const read = (prefix: string): Promise<string[]> =>
      Promise.all(
        left
          .filter(({ name }) => name.startsWith(prefix))
          .map(({ name }) => secrets.mask(readFileSync(join(out, name), "utf8"))),
      );
    const reports = await read("report");
    const failedSetups = (await read("setup")).map((text) => commands.asUsers(text, copy));
    await removeFolder(out);
    const reported = await Promise.try(() =>
      runner.parse({ reports, output: outcome.output, dir: join(top, dir), project: view.within(dir) }),
    ).catch((): Reported[] => [
      { status: "error", message: `The report is cut off or garbled.\n${outcome.output}` },
    ]);
    const tests = identify(
      JSON.parse(JSON.stringify(reported), (_, value: unknown) =>
        typeof value === "string" ? commands.asUsers(value, copy) : value,
      ) as Reported[],
      check,
    );
    const setups = failedSetups.map((output): TestResult => ({
      id: describeCheck({ ...check, command: setup ?? "" }),
      status: "error",
      message: excerpt(output, 1400),
      findings: findingsIn(output),
    }));

    const paths = await copy.modified();
    // Its lines are no longer those of the tree.
    for (const path of paths) delete coverage?.[path];
    const rewrote = paths.length ? { paths, tree: await copy.snapshot(paths) } : undefined;
    if (!outcome.stoppedFor) await keepBuild();
    // Some runners print nothing but their report, and a compiler's words are then in there.
    const errors = reported.filter(({ status }) => status === "error").map(({ message }) => message);
    await record.log(
      `${[describeCheck(check), ...(files ?? [])].join(" ")}  # on tree ${tree}`,
      [...failedSetups, outcome.output, ...errors].join("\n"),
    );
    const results = [...setups, ...tests, ...resultOfExit(check, outcome, tests, timeoutMs)];
    return { results, ms, timedOut: outcome.stoppedFor === "time", coverage, rewrote };
  }
}
