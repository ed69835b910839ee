import type { Check, TestResult } from "../state/evidence.ts";
import type { Run } from "../runtime/run.ts";
import { isSourcePath } from "../services/workspace/paths.ts";
import type { Change } from "../services/workspace/snapshots.ts";
import { Checker, type Job, type JobResult } from "./checker.ts";
import { hollowOut } from "./hollow.ts";
import { runnerNamed } from "../project/languages/index.ts";

export type Results = Map<string, TestResult>;

export const passes = (results: Results, id: string): boolean => results.get(id)?.status === "pass";
export const isRed = (result: TestResult | undefined): boolean =>
  result?.status === "fail" || result?.status === "error";
export const fileOf = (id: string): string => id.split("::")[0] ?? id;

/** One candidate under examination: the trees to compare it with, and the runs made on them. */
export class Trial {
  /** The jobs that ran on the candidate itself. */
  readonly performed: (Job & JobResult)[] = [];
  private readonly timeoutMs: number;
  private readonly run: Run;
  readonly base: string;
  readonly tree: string;
  readonly checks: Check[];
  readonly changes: Change[];
  readonly baseline: JobResult[];

  private constructor(
    run: Run,
    base: string,
    tree: string,
    checks: Check[],
    changes: Change[],
    baseline: JobResult[],
  ) {
    this.run = run;
    this.base = base;
    this.tree = tree;
    this.checks = checks;
    this.changes = changes;
    this.baseline = baseline;
    this.timeoutMs = Checker.timeoutAfter(Math.max(0, ...baseline.map((job) => job.ms)));
  }

  static async open(
    run: Run,
    trees: { base: string; start: string; tree: string },
    checks: Check[],
  ): Promise<Trial> {
    const baseline: JobResult[] = [];
    for (const check of checks) baseline.push(await run.checker.baseline(trees.base, check));
    return new Trial(
      run,
      trees.base,
      trees.tree,
      checks,
      await run.snapshots.changes(trees.start, trees.tree),
      baseline,
    );
  }

  get before(): Results {
    return new Map(this.baseline.flatMap((job) => job.results).map((result) => [result.id, result]));
  }

  get sources(): Change[] {
    return this.changes.filter((change) => change.after && isSourcePath(change.path));
  }

  async results(tree: string, jobs: Job[], attempt: number = 1): Promise<Results> {
    const results: Results = new Map();
    for (const job of jobs) {
      const done = await this.run.checker.job(tree, job, this.timeoutMs, attempt);
      if (tree === this.tree && attempt === 1) this.performed.push({ ...job, ...done });
      for (const result of done.results) results.set(result.id, result);
    }
    return results;
  }

  /** The jobs that run the given tests again: their files where the runner can single those out, else the whole check. */
  jobsWith(ids: string[]): Job[] {
    const wanted = new Set(ids);
    return this.checks.flatMap((check, index): Job | [] => {
      const own = [this.baseline[index], ...this.performed.filter((job) => job.check === check)].flatMap(
        (job) => job?.results ?? [],
      );
      const files = [...new Set(own.filter(({ id }) => wanted.has(id)).map(({ id }) => fileOf(id)))];
      if (!files.length) return [];
      return files.length < 50 && files.every((path) => runnerNamed(check.runner)?.testFile.test(path))
        ? { check, files }
        : { check };
    });
  }

  /** The candidate with the behaviour taken out of the source files that it changed. */
  async hollowTree(): Promise<string> {
    using copy = await this.run.copy("checks", this.tree);
    for (const { path, after } of this.sources) {
      if (after?.mode !== "120000") copy.write(path, hollowOut(path, copy.text(path)));
    }
    return copy.snapshot();
  }

  /** `onto`, with `paths` as they are in `from`. */
  graft(onto: string, from: string, paths: string[]): Promise<string> {
    return this.run.snapshots.graft(onto, from, paths);
  }
}
