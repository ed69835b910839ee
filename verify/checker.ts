import { createHash } from "node:crypto";
import { copyFileSync, mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { TercetError } from "../state/errors.ts";
import type { Check, TestResult } from "../state/evidence.ts";
import type { Run } from "../runtime/run.ts";
import { type Copy, removeFolder } from "../services/workspace/copy.ts";
import { describeStop, excerpt } from "../services/sandbox/excerpt.ts";
import type { ProjectView, Runner } from "../project/runner.ts";
import { manifestOf } from "../project/languages/javascript/package-scripts.ts";
import { RUNNERS, runnerNamed } from "../project/languages/index.ts";

const DEFAULT_TIMEOUT_S = 120;
const BASELINE_TIMEOUT_S = 600;

/** A check, or the part of it that runs the given files. */
export interface Job {
  check: Check;
  files?: string[];
}

export interface JobResult {
  results: TestResult[];
  ms: number;
  timedOut: boolean;
  /** The files of the tree that the check changed, and the tree that it left. */
  rewrote?: { paths: string[]; tree: string };
}

async function parseReports(
  runner: Runner,
  out: string,
  output: string,
  dir: string,
  redact: (text: string) => Promise<string>,
): Promise<TestResult[]> {
  // The folder was writable inside the sandbox, so links and pipes in it are passed over.
  const entries = readdirSync(out, { withFileTypes: true }).filter(
    (entry) => entry.isFile() && entry.name.startsWith("report"),
  );
  try {
    return runner.parse({
      reports: await Promise.all(entries.map(({ name }) => redact(readFileSync(join(out, name), "utf8")))),
      output,
      dir,
    });
  } catch {
    return [
      {
        id: `(${runner.name} report)`,
        status: "error",
        message: `The report is cut off or garbled.\n${output}`,
      },
    ];
  }
}

/** Gives tests that share a name ids of their own, and keeps only what is worth reading of each message. */
function tidy(results: TestResult[]): TestResult[] {
  const counts = new Map<string, number>();
  return results.map(({ id, status, message = "" }) => {
    const count = (counts.get(id) ?? 0) + 1;
    counts.set(id, count);
    return {
      id: count > 1 ? `${id} #${count}` : id,
      status,
      message: status === "pass" ? undefined : excerpt(message, 1500),
    };
  });
}

/** Runs checks on trees. Results are stored by tree and command, so nothing runs twice unless asked to. */
export class Checker {
  private readonly probes = new Map<string, Promise<boolean>>();
  private readonly run: Run;

  constructor(run: Run) {
    this.run = run;
  }

  private viewOf(copy: Copy, files: string[]): ProjectView {
    const probe = async (line: string): Promise<boolean> =>
      (await this.run.execute({ copy, line, timeoutMs: 30_000 })).exitCode === 0;
    return {
      files,
      text: (path) => copy.text(path),
      succeeds: (line) => this.probes.get(line) ?? this.probes.set(line, probe(line)).get(line)!,
    };
  }

  async view(tree: string): Promise<ProjectView & Disposable> {
    const copy = await this.run.copy("checks", tree);
    return {
      ...this.viewOf(copy, await this.run.snapshots.files(tree)),
      [Symbol.dispose]: copy[Symbol.dispose],
    };
  }

  async detect(tree: string): Promise<Check[]> {
    using project = await this.view(tree);
    const checks: Check[] = [];
    for (const runner of RUNNERS) checks.push(...(await runner.detect(project)));
    return [
      ...checks,
      ...this.run.spec.checks.map((command): Check => ({ runner: "exit", command, origin: "user" })),
    ];
  }

  /** The check that runs a test file: the project's own, or else one inferred from the file's name. */
  async checkFor(path: string, frozen: Check[], project: ProjectView): Promise<Check | undefined> {
    const own = frozen.find((check) => runnerNamed(check.runner)?.testFile.test(path));
    if (own) return own;
    for (const runner of RUNNERS.filter(({ testFile }) => testFile.test(path))) {
      const command = await runner.infer?.(project);
      if (command) return { runner: runner.name, command, origin: "tests" };
    }
    return undefined;
  }

  /** Groups test files into as few jobs as there are runners among them. */
  async jobsFor(tree: string, paths: string[], frozen: Check[]): Promise<Job[]> {
    const jobs = new Map<string, Required<Job>>();
    using project = paths.length ? await this.view(tree) : undefined;
    for (const path of paths) {
      const check = project && (await this.checkFor(path, frozen, project));
      if (check) jobs.set(check.runner, { check, files: [...(jobs.get(check.runner)?.files ?? []), path] });
    }
    return [...jobs.values()];
  }

  /** The first run of the project's own checks. It fails early if they lack what they need. */
  async baseline(tree: string, check: Check): Promise<JobResult> {
    const job = await this.job(tree, { check }, BASELINE_TIMEOUT_S * 1000);
    if (check.origin !== "tests") return job;
    const missing = runnerNamed(check.runner)?.missing;
    const error = job.results.find(
      ({ status, message = "" }) => status === "error" && (missing?.pattern ?? /: not found$/m).test(message),
    );
    if (error) {
      const cause = `The project's tests (${check.command}) cannot start: ${excerpt(error.message ?? "", 300)}`;
      throw new TercetError(
        "toolchain",
        cause,
        `Install what they need${missing ? `, with ${missing.install}` : ""}, and try again.`,
      );
    }
    const nothingLoaded = job.results.length > 0 && job.results.every(({ status }) => status === "error");
    const absent = nothingLoaded && (await this.absentPackage(tree, job));
    if (absent) {
      const cause = `The project's tests cannot start: its dependency ${absent} is not installed`;
      throw new TercetError("toolchain", cause, "Install its dependencies, with npm or pip, and try again.");
    }
    return job;
  }

  /** A package that the manifest declares and the tests cannot load. Any other missing module may be the work to do. */
  private async absentPackage(tree: string, { results }: JobResult): Promise<string | undefined> {
    using copy = await this.run.copy("checks", tree);
    const { dependencies, devDependencies } = manifestOf(this.viewOf(copy, []));
    const listed = /^dependencies *= *\[[^]*?\]\s*$/m.exec(copy.text("pyproject.toml"))?.[0] ?? "";
    const declared = [
      ...Object.keys({ ...dependencies, ...devDependencies }),
      ...(`${copy.text("requirements.txt")}\n${listed}`.match(/(?<=^|["'])\w+/gm) ?? []),
    ];
    const names = results.map(
      ({ message = "" }) => /(?:Cannot find \w+|No module named) '(.+?)'/.exec(message)?.[1],
    );
    return names.find((name) => name && declared.includes(name));
  }

  /** How long a check may take, given how long the baseline took. */
  static timeoutAfter(baselineMs: number): number {
    return Math.max(DEFAULT_TIMEOUT_S * 1000, 3 * baselineMs);
  }

  /** `attempt` tells a deliberate rerun from a repeat that the store can answer. */
  async job(tree: string, job: Job, timeoutMs: number, attempt: number | string = 1): Promise<JobResult> {
    const { store, id, spec } = this.run;
    const key = createHash("sha256")
      .update(JSON.stringify([tree, job.check.command, job.files, attempt]))
      .digest("hex")
      .slice(0, 16);
    const stored = await store.getJson<JobResult>(id, `results/${key}`);
    // A timeout is not final: the user may resume with a longer limit.
    if (stored && !(stored.timedOut && (spec.checkTimeout ?? 0) * 1000 > stored.ms)) return stored;
    const result = await this.execute(tree, job, spec.checkTimeout ? spec.checkTimeout * 1000 : timeoutMs);
    await store.putJson(id, `results/${key}`, result);
    return result;
  }

  private async execute(tree: string, { check, files }: Job, timeoutMs: number): Promise<JobResult> {
    using copy = await this.run.copy("checks", tree);
    const runner = runnerNamed(check.runner);
    const out = mkdtempSync(join(copy.folder, "out-"));
    if (runner?.helper) copyFileSync(runner.helper, join(out, basename(runner.helper.pathname)));
    const line =
      runner?.line(
        check.command,
        files,
        this.viewOf(copy, files ?? (await this.run.snapshots.files(tree))),
      ) ?? check.command;

    const startedAt = Date.now();
    const outcome = await this.run.execute({ copy, line, timeoutMs, out });
    const ms = Date.now() - startedAt;
    const dir = this.run.spec.sandbox ? this.run.spec.dir : copy.dir;
    const results = runner
      ? await parseReports(runner, out, outcome.output, dir, (text) => this.run.secrets.mask(text))
      : [];
    await removeFolder(out);

    const succeeded = outcome.exitCode === 0 && !outcome.stoppedFor;
    const foundNothing = check.runner === "pytest" && outcome.exitCode === 5;
    const isExplained =
      !outcome.stoppedFor && results.some(({ status }) => status === "fail" || status === "error");
    const message = `${describeStop(outcome, timeoutMs)}\n${excerpt(outcome.output, 1400)}`;
    if (!runner)
      results.push({
        id: check.command,
        status: succeeded ? "pass" : outcome.exitCode === 127 ? "error" : "fail",
        message,
      });
    else if (!succeeded && !isExplained && !foundNothing)
      results.push({ id: `(${check.runner})`, status: "error", message });

    const paths = await copy.modified();
    const rewrote = paths.length ? { paths, tree: await copy.snapshot(paths) } : undefined;
    await this.run.record.log(
      `${[check.command, ...(files ?? [])].join(" ")}  # on tree ${tree}`,
      outcome.output,
    );
    return { results: tidy(results), ms, timedOut: outcome.stoppedFor === "time", rewrote };
  }
}
