import { isSourcePath, roleOf } from "../project/files.ts";
import type { Waiver } from "../state/evidence.ts";
import { isRed, passes, refOf, type Results } from "../state/tests.ts";
import type { CheckRuns } from "./check-runs.ts";
import { idOfCheck } from "./checker.ts";
import { compareSuites, type Comparison, flipsIn, type Suites } from "./compare.ts";
import type { GuardReport } from "./guard.ts";
import { obstacleOf, reaches } from "./obstacles.ts";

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
  const [beforeAgain, nowAgain] = [
    await runs.results(trees.base, jobs, 2),
    await runs.results(trees.tree, jobs, 2),
  ];
  const unsteady = flipped.filter((id) => wavers(before, beforeAgain, id) || wavers(now, nowAgain, id));
  if (!unsteady.length || jobs.every((job) => !job.files)) return unsteady;

  // A test that passes alone may still fail every time in the whole suite, so the whole suite decides.
  const whole = jobs.map(({ check }) => ({ check }));
  const [beforeWhole, nowWhole] = [
    await runs.results(trees.base, whole, 2),
    await runs.results(trees.tree, whole, 2),
  ];
  return unsteady.filter((id) => wavers(before, beforeWhole, id) || wavers(now, nowWhole, id));
}

/** The user's tests that pass only with the lines that were added to them. Their originals fail on the new code, twice. */
async function findPropped(
  runs: CheckRuns,
  { extended }: GuardReport,
  now: Results,
): Promise<{ ids: string[]; waivers: Waiver[] }> {
  if (!extended.length) return { ids: [], waivers: [] };
  const paths = extended.map(({ path }) => path);
  const own = await runs.jobsFor(paths);
  // A helper or a fixture can bear on any test.
  const isSingled =
    own.flatMap((job) => job.files ?? []).length === paths.length &&
    extended.every(({ path }) => roleOf(path) === "test");
  const jobs = isSingled
    ? own
    : runs.checks.filter(({ origin }) => origin !== "lint").map((check) => ({ check }));
  const tree = await runs.withOriginals(extended);
  const first = [...(await runs.results(tree, jobs)).values()].filter(
    (result) => isRed(result) && !isRed(now.get(result.id)),
  );
  const second = first.length ? await runs.results(tree, jobs, 2) : now;
  const propped = first.filter(({ id }) => isRed(second.get(id)));
  const blamed = paths.filter((path) =>
    propped.some(({ file = "" }) => file === path || !paths.includes(file)),
  );
  const why = `adds lines without which ${propped[0]?.id} fails`;
  return {
    ids: propped.map(({ id }) => id),
    waivers: blamed.map((name) => ({ name, why, kind: "changed-tests" })),
  };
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
  const suspects = runs.performed
    .filter(({ check, files }) => check.origin === "tests" && !files)
    .flatMap(({ check, results }) => results.map((result) => ({ check, result })))
    .filter(({ result: { id, file } }) => oldFailures.includes(id) || (file && !ran.has(refOf(id).holder)));
  const found = { ids: [] as string[], waivers: [] as Waiver[] };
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

/** The second stage: every frozen check in full, beside the baseline. */
export async function runSuite(
  runs: CheckRuns,
  guard: GuardReport,
  goals: string[],
  written: Results,
): Promise<SuiteStage> {
  const { before, checks } = runs;
  const now = await runs.results(
    runs.trees.tree,
    checks.map((check) => ({ check })),
  );
  const idsOf = (origin: string): string[] =>
    checks.filter((check) => check.origin === origin).map(idOfCheck);
  const changed = runs.edits.map(({ path }) => path);
  const suites: Suites = {
    before,
    now,
    written,
    goals,
    changed,
    waivers: guard.waivers,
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
  if (failures.length) return { now, flaky, failures, witnesses, oldFailures, waivers: [] };

  const [propped, notRun] = [await findPropped(runs, guard, now), await findNotRun(runs, now, oldFailures)];
  return {
    now,
    flaky,
    failures,
    witnesses: witnesses.filter((id) => !propped.ids.includes(id)),
    oldFailures: oldFailures.filter((id) => !notRun.ids.includes(id)),
    waivers: [...propped.waivers, ...notRun.waivers],
  };
}
