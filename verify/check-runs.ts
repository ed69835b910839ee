import { checkFor, componentOf } from "../project/components.ts";
import {
  hollowOut,
  isSourcePath,
  isTestPath,
  languageOf,
  syntaxOf,
  withInlineTests,
} from "../project/files.ts";
import { blankUnits, changedUnits } from "../project/units.ts";
import type { Change, Snapshots } from "../services/workspace/snapshots.ts";
import type { Check } from "../state/project.ts";
import { byId, type Results } from "../state/tests.ts";
import { jobFor, type Ran, runBaseline } from "./baseline.ts";
import type { Checker, Job, JobResult } from "./checker.ts";

const MIN_TIMEOUT_MS = 120_000;
const SLACK_MS = 5000;
/** A suite this quick is always waited for, even on a candidate that has already failed, to rank it fairly. */
const QUICK_SUITE_MS = 5000;

export interface Trees {
  /** The user's folder. */
  base: string;
  /** Where the coder began. */
  start: string;
  /** The candidate. */
  tree: string;
}

/** A changed file, with its text on both sides. */
export interface Edit extends Change {
  old: string;
  now: string;
}

/** The whole suite has ended, so there is no need to go on foreseeing its results. */
export class Overtaken extends Error {}

/** The runs that are made to judge one candidate, and the trees that it is compared with. */
export class CheckRuns {
  /** The jobs that ran on the candidate itself. */
  readonly performed: Ran[] = [];
  readonly checker: Checker;
  readonly snapshots: Snapshots;
  readonly trees: Trees;
  readonly baseline: Ran[];
  readonly before: Results;
  readonly edits: Edit[];
  /** Whether the whole suite is left running, and the evidence does without it. */
  isPartial = false;
  /** The user's tests that were run first, as they are nearest to the change. */
  nearest: Job[] = [];
  /** The source files whose lines are still to be counted. At first, all that were changed. */
  unseen?: string[];
  private hasSuiteEnded = false;
  private readonly sabotaged = new Set<string>();

  private constructor(checker: Checker, trees: Trees, baseline: Ran[], edits: Edit[]) {
    this.checker = checker;
    this.snapshots = checker.project.parts.snapshots;
    this.trees = trees;
    this.baseline = baseline;
    this.before = byId(baseline.flatMap((job) => job.results));
    this.edits = edits;
  }

  static async open(checker: Checker, trees: Trees, checks: Check[]): Promise<CheckRuns> {
    const { snapshots } = checker.project.parts;
    const edits = await Array.fromAsync(await snapshots.changes(trees.start, trees.tree), async (change) => ({
      ...change,
      old: await snapshots.text(change.before),
      now: await snapshots.text(change.after),
    }));
    return new CheckRuns(checker, trees, await runBaseline(checker, trees.base, checks), edits);
  }

  get checks(): Check[] {
    return this.baseline.map(({ check }) => check);
  }

  get isQuick(): boolean {
    return this.baseline.reduce((total, { ms }) => total + ms, 0) < QUICK_SUITE_MS;
  }

  /** Every check that runs tests, in full. */
  get wholeSuite(): Job[] {
    return this.checks.filter(({ origin }) => origin !== "lint").map((check) => ({ check }));
  }

  get sources(): Edit[] {
    return this.edits.filter(({ path, after }) => after && after.mode !== "120000" && isSourcePath(path));
  }

  private run(tree: string, job: Job, attempt: number): Promise<JobResult> {
    const isFirst = tree === this.trees.tree && attempt === 1 && job.check.origin !== "lint";
    const measure = isFirst ? (this.unseen ?? this.sources.map(({ path }) => path)) : [];
    // Counting lines can make tests several times slower.
    const factor = measure.length ? 8 : 3;
    const timeoutMs = Math.max(MIN_TIMEOUT_MS, ...this.baseline.map(({ ms }) => factor * ms));
    return this.checker.job(
      tree,
      { limitMs: this.patienceWith(tree, job), ...job, measure },
      timeoutMs,
      attempt,
    );
  }

  /** Tests often wait for ever on code that was made to do nothing. Where there is no build, they get a few times what they took. */
  private patienceWith(tree: string, job: Job): number | undefined {
    const isInterpreted = this.sources.every(({ path }) => "resolve" in (languageOf(path) ?? {}));
    const usual = this.sabotaged.has(tree) && isInterpreted ? this.doneAs(job) : undefined;
    return usual && SLACK_MS + 4 * usual.ms;
  }

  /** The run on the candidate that has done this job's work. */
  private doneAs({ check, files }: Job): Ran | undefined {
    const keyOf = (job: Job): string => JSON.stringify([job.check, job.check.runner === "exit" || job.files]);
    return this.performed.find((other) => keyOf(other) === keyOf({ check, files }));
  }

  async results(tree: string, jobs: Job[], attempt: number = 1): Promise<Results> {
    if (this.isPartial && this.hasSuiteEnded) throw new Overtaken();
    const isFirst = tree === this.trees.tree && attempt === 1;
    const done = await Promise.all(
      jobs.map(async (job) => ({
        ...((isFirst && this.doneAs(job)) || (await this.run(tree, job, attempt))),
        check: job.check,
        files: job.files,
      })),
    );
    if (isFirst) this.performed.push(...done);
    return byId(done.flatMap((job) => job.results));
  }

  /** Starts every check on the candidate, one after another, and waits for none. Whoever needs one finds it under way. */
  async startSuite(): Promise<void> {
    if ((await this.checker.width()) < 2) return;
    const jobs = this.checks.map((check) => ({ check })).filter((job) => !this.doneAs(job));
    Array.fromAsync(jobs, (job) => this.run(this.trees.tree, job, 1)).then(
      () => (this.hasSuiteEnded = true),
      () => {},
    );
  }

  /** Each check's whole run on the candidate, or until that has ended, on the user's tree. */
  get wholeRuns(): Ran[] {
    return this.baseline.map(
      (old) => this.performed.find(({ check, files }) => check === old.check && !files) ?? old,
    );
  }

  /** The source files whose own tests were changed. */
  async withChangedInlineTests(): Promise<Edit[]> {
    const testsIn = async (path: string, text: string): Promise<string> =>
      (await syntaxOf(path, text)).inlineTests.map(({ from, to }) => text.slice(from, to)).join();
    const changed = await Array.fromAsync(this.sources, async (edit) =>
      (await testsIn(edit.path, edit.old)) === (await testsIn(edit.path, edit.now)) ? [] : edit,
    );
    return changed.flat();
  }

  /** The fewest jobs that run the tests in these files. A source file's tests take all of its component's checks. */
  async jobsFor(paths: string[]): Promise<Job[]> {
    if (!paths.length) return [];
    const { project } = this.checker;
    using view = await project.view(this.trees.tree);
    const known = await project.components();
    const components = paths.every((path) => componentOf(path, known))
      ? known
      : await project.componentsOf(this.trees.tree);
    const jobs = new Map<string, Job>();
    for (const path of paths) {
      const own = isSourcePath(path)
        ? componentOf(path, components)?.checks.filter(({ origin }) => origin === "tests")
        : undefined;
      for (const check of own ?? [(await checkFor(path, this.checks, components, view)) ?? []].flat()) {
        const job = jobs.getOrInsert(`${check.dir} ${check.command}`, { check, files: [] });
        job.files = own ? undefined : job.files && [...job.files, path];
      }
    }
    return [...jobs.values()];
  }

  /** The jobs that run the given tests again. */
  jobsWith(ids: string[]): Job[] {
    const wanted = new Set(ids);
    return this.checks.flatMap((check): Job | [] => {
      const own = [...this.baseline, ...this.performed]
        .filter((job) => job.check === check)
        .flatMap((job) => job.results);
      const tests = own.filter(({ id }) => wanted.has(id));
      return tests.length ? jobFor(check, tests) : [];
    });
  }

  private async rewritten<T extends { path: string }>(
    tree: string,
    edits: T[],
    textOf: (edit: T) => string | Promise<string>,
  ): Promise<string> {
    if (!edits.length) return tree;
    using copy = await this.checker.project.parts.copies.lease("reading", tree);
    for (const edit of edits) copy.write(edit.path, await textOf(edit));
    return await copy.snapshot(edits.map(({ path }) => path));
  }

  /** The user's code under the candidate's tests. */
  async withoutChange(): Promise<string> {
    const tests = this.edits.map(({ path }) => path).filter(isTestPath);
    const inline = (await this.withChangedInlineTests()).filter(({ before }) => before);
    const tree = await this.snapshots.graft(this.trees.base, this.trees.tree, tests);
    return this.rewritten(tree, inline, ({ path, old, now }) => withInlineTests(path, old, now));
  }

  /** The candidate's code under the user's own version of the tests in `edits`. */
  async withOriginals(edits: Edit[]): Promise<string> {
    const tree = await this.snapshots.graft(
      this.trees.tree,
      this.trees.base,
      edits.map(({ path }) => path).filter(isTestPath),
    );
    return this.rewritten(
      tree,
      edits.filter(({ path }) => !isTestPath(path)),
      ({ path, old, now }) => withInlineTests(path, now, old),
    );
  }

  /** The candidate with other code in these files. The real code stays as a comment, for tests that only read it. */
  async altered<T extends Pick<Edit, "path" | "now">>(
    files: T[],
    textOf: (file: T) => string | Promise<string>,
    keepsText: boolean = true,
  ): Promise<string> {
    const tree = await this.rewritten(this.trees.tree, files, async (file) => {
      const text = await textOf(file);
      if (text === file.now || !keepsText || !isSourcePath(file.path)) return text;
      return `${text}\n${file.now.replace(/^/gm, /\.(py|rb|sh)$/.test(file.path) ? "# " : "// ")}\n`;
    });
    if (tree !== this.trees.tree) this.sabotaged.add(tree);
    return tree;
  }

  /** The candidate, where the code that it changed does nothing. */
  hollowed(edits: Edit[] = this.sources): Promise<string> {
    return this.altered(edits, ({ path, old, now }) => hollowOut(path, now, old));
  }

  /** The candidate, where each function that these files changed fails when it is called. */
  broken(files: Pick<Edit, "path" | "old" | "now">[]): Promise<string> {
    return this.altered(files, async ({ path, old, now }) =>
      blankUnits(
        path,
        now,
        (await changedUnits(path, old, now)).filter(({ isFunction }) => isFunction),
      ),
    );
  }
}
