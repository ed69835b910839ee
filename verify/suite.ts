import { isSourcePath, roleOf } from "../project/files.ts";
import type { Waiver } from "../state/evidence.ts";
import { passes, refOf, type Results } from "../state/tests.ts";
import type { CheckRuns } from "./check-runs.ts";
import { idOfCheck, type Job } from "./checker.ts";
import { compareSuites, type Comparison, flipsIn, type Suites } from "./compare.ts";
import type { GuardReport } from "./guard.ts";
import { obstacleOf, reaches } from "./obstacles.ts";
import { findInputs, findPropped, type Input } from "./originals.ts";

/** How the project's own checks fare on the candidate. */
export interface SuiteStage extends Comparison {
  now: Results;
  flaky: string[];
  waivers: Waiver[];
}

/** Of the user's tests that flipped, those that do not flip the same way when both trees are run again. */
async function findFlakes(runs: CheckRuns, flipped: string[], now: Results): Promise<string[]> {
  const { before, trees } = runs;
  const jobs = runs.performed.some((job) => job.timedOut) ? [] : runs.jobsWith(flipped);
  if (!jobs.length) return [];
  const wavers = (first: Results, second: Results, id: string): boolean =>
    first.has(id) && second.has(id) && passes(first, id) !== passes(second, id);
  const wavering = async (ids: string[], some: Job[], attempt: number): Promise<string[]> => {
    const [old, again] = await Promise.all(
      [trees.base, trees.tree].map((tree) => runs.results(tree, some, attempt)),
    );
    return ids.filter((id) => wavers(before, old!, id) || wavers(now, again!, id));
  };
  const unsteady = await wavering(flipped, jobs, 2);
  // A test that passes alone may still fail every time in the whole suite, so the whole suite decides.
  const whole = jobs.map(({ check }) => ({ check }));
  const isDecided = !unsteady.length || jobs.every((job) => !job.files);
  const flaky = isDecided ? unsteady : await wavering(unsteady, whole, 2);

  // A test that has wavered before gets more chances to show it.
  const { memory } = runs.checker;
  const known = memory.hints.flaky;
  for (const attempt of [3, 4]) {
    const suspects = flipped.filter(
      (id) => known.includes(id) && !flaky.includes(id) && !unsteady.includes(id),
    );
    flaky.push(...(await wavering(suspects, runs.jobsWith(suspects), attempt)));
  }
  memory.learn({ flaky });
  return flaky;
}

/** The changed fixtures from which tests were made that are now gone. */
function findThinned(inputs: Input[], before: Results, now: Results): Input[] {
  const count = (results: Results, path: string): number =>
    [...results.values()].filter(({ file }) => file === path).length;
  return inputs
    .map((input) => ({
      ...input,
      readers: input.readers.filter((path) => count(now, path) < count(before, path)),
    }))
    .filter(({ readers }) => readers.length);
}

/** The tests that reach the change but could not run here. They are no old failures: nobody knows how they would fare. */
async function findNotRun(
  runs: CheckRuns,
  now: Results,
  oldFailures: string[],
): Promise<{ ids: string[]; waivers: Waiver[] }> {
  const { project } = runs.checker;
  const changed = runs.edits
    .map(({ path }) => path)
    .filter((path) => isSourcePath(path) || roleOf(path) === "manifest");
  const ran = new Set(
    [...now.values()].filter(({ status }) => status !== "skip").map(({ id }) => refOf(id).holder),
  );
  const suspects = runs.wholeRuns
    .filter(({ check, timedOut }) => check.origin === "tests" && !timedOut)
    .flatMap(({ check, results }) => results.map((result) => ({ check, result })))
    .filter(({ result: { id, file } }) => oldFailures.includes(id) || (file && !ran.has(refOf(id).holder)));
  const found = { ids: [] as string[], waivers: [] as Waiver[] };
  // Cut short before the change too, it would count as an old failure, and the tests beyond the cut as nothing.
  for (const { check } of runs.wholeRuns.filter(({ timedOut }) => timedOut)) {
    const name = idOfCheck(check);
    found.ids.push(name);
    found.waivers.push({ name, why: "did not finish. Raise --check-timeout", kind: "not-run" });
  }
  if (!suspects.length) return found;

  using view = await project.view(runs.trees.tree);
  for (const [name, group] of Map.groupBy(suspects, ({ result }) => refOf(result.id).holder)) {
    const placed = group.map((suspect) => ({ ...suspect, project: view, spec: project.parts.spec }));
    if (!(await reaches(placed[0]!, changed))) continue;
    const obstacles = await Array.fromAsync(placed, obstacleOf);
    found.ids.push(...placed.filter((_, index) => obstacles[index]).map(({ result }) => result.id));
    const obstacle = obstacles.find(Boolean);
    if (obstacle) found.waivers.push({ name, why: `could not run here: ${obstacle}`, kind: "not-run" });
  }
  return found;
}

/** The second stage: every frozen check in full, beside the baseline. `foreseen` stands in for their results. */
export async function runSuite(
  runs: CheckRuns,
  guard: GuardReport,
  goals: string[],
  written: Results,
  foreseen?: Results,
): Promise<SuiteStage> {
  const { before, checks } = runs;
  const now =
    foreseen ??
    (await runs.results(
      runs.trees.tree,
      checks.map((check) => ({ check })),
    ));
  const idsOf = (origin: string): string[] =>
    checks.filter((check) => check.origin === origin).map(idOfCheck);
  const changed = runs.edits.map(({ path }) => path);
  const inputs = await findInputs(runs);
  const thinned = findThinned(inputs, before, now);
  const suites: Suites = {
    before,
    now,
    written,
    goals,
    changed,
    extended: guard.extended,
    waivers: [
      ...guard.waivers,
      ...thinned.flatMap(({ readers }) => readers.map((name) => ({ name, tests: [] }))),
    ],
    required: idsOf("user"),
    linters: idsOf("lint"),
  };
  const { broke, fixed } = flipsIn(suites);
  const flaky = await findFlakes(
    runs,
    [...broke.filter((id) => now.get(id)?.status === "fail"), ...fixed],
    now,
  );
  const { failures, witnesses, oldFailures } = compareSuites(suites, flaky);
  const dropped = thinned.map(({ path, readers }): Waiver => ({
    name: path,
    why: `takes cases away from ${readers.join(", ")}`,
    kind: "changed-tests",
  }));
  const beyondGuard = (waivers: Waiver[]): Waiver[] =>
    [...new Map(waivers.map((waiver) => [waiver.name, waiver])).values()].filter(
      ({ name }) => !guard.waivers.some((other) => other.name === name),
    );
  if (failures.length) return { now, flaky, failures, witnesses, oldFailures, waivers: beyondGuard(dropped) };

  const [propped, notRun] = [
    await findPropped(runs, guard, inputs, now),
    await findNotRun(runs, now, oldFailures),
  ];
  return {
    now,
    flaky,
    failures,
    witnesses: witnesses.filter((id) => !propped.ids.includes(id)),
    oldFailures: oldFailures.filter((id) => !notRun.ids.includes(id)),
    waivers: [...beyondGuard([...dropped, ...propped.waivers]), ...notRun.waivers],
  };
}
