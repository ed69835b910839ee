import { basename, extname } from "node:path";
import { loadedBy } from "../project/files.ts";
import { runnerNamed } from "../project/languages/index.ts";
import { changedUnits } from "../project/units.ts";
import type { ProjectView } from "../project/view.ts";
import { isRed, isTest, type Results, type TestResult } from "../state/tests.ts";
import { jobFor, type Ran } from "./baseline.ts";
import type { CheckRuns } from "./check-runs.ts";
import { idOfCheck, type Job } from "./checker.ts";

// While a long suite runs, the tests nearest to the change say early whether it is worth waiting for.

/** The part of a suite's time that they may take. */
const SHARE = 0.1;
const MAX_FILES = 30;
/** Imports are followed only in a project of at most this many files, since each must be parsed. */
const MAX_PARSED = 400;

/** Scores a test file by how likely the change is to break it. Zero if it seems out of reach. */
async function nearness(runs: CheckRuns, view: ProjectView): Promise<(file: string) => Promise<number>> {
  const changed = runs.sources.map(({ path }) => path);
  const stems = changed.map((path) => basename(path, extname(path)));
  const units = await Array.fromAsync(runs.sources, ({ path, old, now }) => changedUnits(path, old, now));
  const names = new Set([...stems, ...units.flat().flatMap(({ name }) => name.split("."))]);
  return async (file) => {
    const named = names.intersection(new Set(view.text(file).match(/[\w$]+/g))).size;
    const score = named + 3 * Number(stems.some((stem) => basename(file).includes(stem)));
    if (score || view.files.length > MAX_PARSED) return score;
    const loaded = await loadedBy(file, view);
    return changed.some((path) => loaded?.has(path)) ? 0.5 : 0;
  };
}

/** The files of one check to run first. Those that `mustRun` names do not count against its share. */
async function nearestFiles(
  { check, results, ms }: Ran,
  scoreOf: (file: string) => Promise<number>,
  mustRun: (result: TestResult) => boolean,
): Promise<string[]> {
  const runner = runnerNamed(check.runner);
  const files = await Array.fromAsync(
    Map.groupBy(results, ({ file = "" }) => file)
      .entries()
      .filter(([file]) => runner.takes(file)),
    async ([file, own]) => ({
      file,
      score: own.some(mustRun) ? Infinity : await scoreOf(file),
      cost: own.reduce((sum, test) => sum + (test.ms ?? ms / results.length), 0),
    }),
  );
  let left = Math.max(ms * SHARE, 500);
  const chosen: string[] = [];
  for (const { file, score, cost } of files.sort((a, b) => b.score - a.score || a.cost - b.cost)) {
    if (score < Infinity && (!score || cost > left || chosen.length >= MAX_FILES)) continue;
    if (score < Infinity) left -= cost;
    chosen.push(file);
  }
  return chosen;
}

/** What to run of each check before the whole suite has ended. */
async function nearestJobs(runs: CheckRuns, goals: string[]): Promise<Job[]> {
  const { checker, baseline, performed, trees, sources } = runs;
  using view = await checker.project.view(trees.tree);
  const scoreOf = await nearness(runs, view);
  const { links } = checker.memory.hints;
  const linked = links.flatMap(([source, test]) => (sources.some(({ path }) => path === source) ? test : []));
  const total = baseline.reduce((sum, { ms }) => sum + ms, 0);
  const jobs = await Array.fromAsync(baseline, async (ran): Promise<Job | []> => {
    const { check, results, ms } = ran;
    const mustTurn = results.filter((it) => isRed(it) && (check.origin === "user" || goals.includes(it.id)));
    const isInseparable =
      mustTurn.some(({ id }) => id === idOfCheck(check)) || !jobFor(check, mustTurn).files;
    if (ms < total * SHARE || isInseparable) return { check };
    const done = performed.filter((job) => job.check === check);
    // Where starting takes most of the time, a part of the suite is hardly quicker than all of it.
    const isWorthIt = done.every((job) => job.ms < ms / 2);
    const files = await nearestFiles(
      ran,
      isWorthIt ? scoreOf : async () => 0,
      (result) => mustTurn.includes(result) || linked.includes(result.file ?? ""),
    );
    const left = files.filter((file) => view.has(file) && !done.some((job) => job.files?.includes(file)));
    return left.length ? { check, files: left } : [];
  });
  return jobs.flat();
}

/** A test may fail only when it is singled out, or by chance. So it must fail again, and have run alone as it does in the suite. */
async function isBelieved(runs: CheckRuns, { check, files }: Job, red: TestResult[]): Promise<boolean> {
  const { before, trees } = runs;
  const jobs = [{ check, files: jobFor(check, red).files ?? files }];
  const [old, again] = await Promise.all([
    runs.results(trees.base, jobs, 2),
    runs.results(trees.tree, jobs, 2),
  ]);
  return red.every(({ id }) => {
    const [alone, among] = [old.get(id), before.get(id)];
    return isRed(again.get(id)) && alone?.status === among?.status && alone?.message === among?.message;
  });
}

/**
 * The suite's results on the candidate, if the tests that have not run yet fare as they did before the change.
 * Nothing if only the whole suite can tell.
 */
export async function forecast(
  runs: CheckRuns,
  goals: string[],
  skipsNearest: boolean,
): Promise<Results | undefined> {
  const { before, trees } = runs;
  runs.nearest = skipsNearest ? [] : await nearestJobs(runs, goals);
  await runs.results(trees.tree, runs.nearest);
  const { flaky } = runs.checker.memory.hints;
  const now = new Map(before);
  for (const job of [...runs.performed]) {
    const isNews = ({ id }: TestResult): boolean => goals.includes(id) || !isRed(before.get(id));
    const red = job.files ? job.results.filter((result) => isRed(result) && isNews(result)) : [];
    if (red.length && (skipsNearest || red.some(({ id }) => flaky.includes(id)))) return undefined;
    if (red.length && !(await isBelieved(runs, job, red))) return undefined;
    for (const result of job.results)
      if (!job.files || result.status === "pass" || red.includes(result)) now.set(result.id, result);
  }
  // A goal that did not report may be a file that now loads, and then only its tests do.
  const reported = new Set(runs.performed.flatMap(({ results }) => results.map(({ id }) => id)));
  const silent = goals.filter((id) => !reported.has(id));
  for (const id of silent) now.delete(id);
  return silent.some(isTest) ? undefined : now;
}
