import {
  type Check,
  type Evidence,
  type Failure,
  NO_CHANGE,
  NO_EVIDENCE,
  type TestResult,
  UNCHANGED_BEHAVIOUR,
} from "../state/evidence.ts";
import { goalsAmong, numberedCriteria, type Plan } from "../state/plan.ts";
import type { Run } from "../runtime/run.ts";
import { isSourcePath, isTestPath } from "../services/workspace/paths.ts";
import type { Job } from "./checker.ts";
import { blindSpot, compareWithBaseline, type Comparison, failureOf } from "./compare.ts";
import { guardTests } from "./guard.ts";
import { flawOf, mentions, slipIn } from "./suite.ts";
import { isRed, passes, type Results, Trial } from "./trial.ts";
import { crossExamine } from "./witness.ts";

/** A suite this quick is run in full even for a candidate that has already failed, to rank it fairly. */
const QUICK_SUITE_MS = 5000;
const MAX_LISTED = 12;

export interface Case {
  base: string;
  start: string;
  tree: string;
  checks: Check[];
  plan: Plan;
  acceptance: string[];
  /** Whether the tester can still be asked to mend its tests. */
  canMend: boolean;
}

/** The per-test results behind an `Evidence`, as stored for `verify` and the report. */
export interface FullResults {
  jobs: Job[];
  before: TestResult[];
  after: TestResult[];
}

function shortList(ids: string[]): string[] {
  return ids.length > MAX_LISTED ? [...ids.slice(0, MAX_LISTED), `(${ids.length - MAX_LISTED} more)`] : ids;
}

async function findSuiteFlaw(
  run: Run,
  trial: Trial,
  jobs: Job[],
  canMend: boolean,
): Promise<string | undefined> {
  const files = jobs.flatMap((job) => job.files ?? []);
  using copy = await run.copy("checks", trial.tree);
  const changed = Object.fromEntries(trial.sources.map(({ path }) => [path, copy.text(path)]));
  const flaw = files.map((path) => flawOf(path, copy.text(path), changed)).find(Boolean);
  if (flaw || !files.length) return flaw;

  const results = await trial.results(trial.tree, jobs);
  const sources = Object.keys(changed);
  // An undefined name may be the coder's omission after all, so it goes back to the tester once but never drops a suite.
  const slip = [...results.values()].find((result) =>
    ["syntax", canMend && "name"].includes(slipIn(result, files, sources) ?? ""),
  );
  if (slip)
    return `${slip.id} fails by itself:\n${slip.message}\nImport every name that you use. The code is in ${sources.join(", ")}.`;
  const findsNothing = !results.size && !(await trial.results(await trial.hollowTree(), jobs)).size;
  return findsNothing ? `The runner finds no test in ${files.join(", ")}.` : undefined;
}

function criteriaOf(plan: Plan, results: Results): Evidence["criteria"] {
  return numberedCriteria(plan).map((text, index) => {
    const label = new RegExp(`(^|[^a-zA-Z]|[a-z](?=C))[cC]${index + 1}(?!\\d)`);
    const tests = [...results.keys()].filter(
      (id) => passes(results, id) && label.test(id.split("::").slice(1).join(" ")),
    );
    return { text, tests: tests.slice(0, MAX_LISTED) };
  });
}

/** Why a tree on which nothing failed is still not shown to work. */
async function findGap(
  run: Run,
  trial: Trial,
  now: Results,
  hasWitness: boolean,
): Promise<string | undefined> {
  const linters = trial.checks.filter((check) => check.origin === "lint").map((check) => check.command);
  if (![...now.keys()].some((id) => passes(now, id) && !linters.includes(id))) return "No test was executed";
  using copy = await run.copy("checks", trial.tree);
  const blind = blindSpot(trial, now, (path) => copy.text(path));
  if (blind)
    return `Tests of the changed code could not run (${blind.id}: ${blind.message?.trim().split("\n").at(-1)})`;
  return hasWitness ? undefined : "No test fails without the change and passes with it";
}

async function weigh(run: Run, trial: Trial, { plan, acceptance, canMend }: Case): Promise<Evidence> {
  const { tree, checks, changes, before } = trial;
  const evidence: Evidence = { ...NO_EVIDENCE, tree };
  const own = changes.filter(({ path }) => !acceptance.includes(path));
  const acceptanceJobs = await run.checker.jobsFor(tree, acceptance, checks);
  if (!own.length) {
    // A coder that saw nothing to change needs to be shown what fails.
    const red = [...(await trial.results(tree, acceptanceJobs)).values()].filter(
      ({ status }) => status === "fail",
    );
    const failures: Failure[] = [
      { id: NO_CHANGE, kind: "check", message: "No file was changed." },
      ...red.map((result) => failureOf(result.id, "acceptance", result)),
    ];
    return { ...evidence, failed: failures.length, failures: failures.slice(0, MAX_LISTED) };
  }

  const brokenSuite = await findSuiteFlaw(run, trial, acceptanceJobs, canMend);
  if (brokenSuite) return { ...evidence, brokenSuite };

  // Quick checks: the tests that this run wrote.
  const accepted = await trial.results(tree, acceptanceJobs);
  const ownTests = own.filter(({ path, after }) => after && isTestPath(path)).map(({ path }) => path);
  const ownJobs = await run.checker.jobsFor(tree, ownTests, checks);
  const written = new Map([...(await trial.results(tree, ownJobs)), ...accepted]);
  const failures: Failure[] = [...written.values()]
    .filter(
      ({ id, status }) => !before.has(id) && status !== "pass" && (status !== "skip" || accepted.has(id)),
    )
    .map((result) => failureOf(result.id, accepted.has(result.id) ? "acceptance" : "new", result));
  if (acceptanceJobs.length && !accepted.size) {
    failures.push({
      id: "(no test ran)",
      kind: "check",
      message: "The process ended before any test reported. Does the code exit on import?",
    });
  }

  const guard = await guardTests(run.snapshots, changes, checks);
  const goals = goalsAmong(
    plan,
    [...before.keys()].filter((id) => isRed(before.get(id))),
  );
  const isWorthRunning = !failures.length || trial.baseline.every((job) => job.ms < QUICK_SUITE_MS);
  const full: Comparison = isWorthRunning
    ? await compareWithBaseline(trial, guard, goals, written)
    : { now: new Map(), failures: [], witnesses: [], oldFailures: [], flaky: [] };
  // A lint or build error that the acceptance files alone cause is not one that the coder may fix.
  const causedBySuite = full.failures.find(
    ({ id, message }) =>
      !id.includes("::") &&
      acceptance.some((path) => mentions(message, path)) &&
      !own.some(({ path }) => mentions(message, path)),
  );
  if (causedBySuite && canMend && !failures.length)
    return { ...evidence, brokenSuite: `${causedBySuite.id} fails on your files:\n${causedBySuite.message}` };
  failures.push(...full.failures.filter(({ id }) => !failures.some((failure) => failure.id === id)));

  const now = new Map([...written, ...full.now]);
  for (const [id, result] of full.now) {
    if (!failures.length && isRed(result) && !before.has(id)) failures.push(failureOf(id, "new", result));
  }
  const { witnesses, flaky } = full;
  const keepsBehaviour = plan.kind !== "behaviour";
  for (const jobs of [acceptanceJobs, ownJobs]) {
    if (failures.length || !jobs.length || (witnesses.length && jobs === ownJobs)) continue;
    const testimony = await crossExamine(trial, jobs, await trial.results(tree, jobs));
    witnesses.push(...testimony.witnesses);
    flaky.push(...testimony.flaky);
    failures.push(...testimony.vanished.map((id) => failureOf(id, "check", undefined)));
    const unsteady = testimony.flaky.filter((id) => !before.has(id));
    failures.push(
      ...unsteady.map((id): Failure => ({
        id,
        kind: accepted.has(id) ? "acceptance" : "new",
        message: "It passes only some of the time.",
      })),
    );
    if (jobs === acceptanceJobs && canMend && !witnesses.length && !failures.length && !keepsBehaviour) {
      return {
        ...evidence,
        brokenSuite: "The tests pass even without the change, so they do not exercise it.",
      };
    }
  }

  const waivers = guard.waivers.map(({ name, why }) => ({ name, why }));
  const oldTestsHold = keepsBehaviour && [...before.keys()].some((id) => passes(before, id));
  const unproven = failures.length
    ? undefined
    : await findGap(run, trial, now, witnesses.length > 0 || oldTestsHold);
  if (!failures.length && !unproven && !witnesses.length) {
    waivers.push({
      name: UNCHANGED_BEHAVIOUR,
      why: "no test shows a difference, which is right only if none was asked for",
    });
  }
  const jobs = [
    ...new Map(
      trial.performed.map(({ check, files }) => [JSON.stringify([check, files]), { check, files }]),
    ).values(),
  ];
  await run.store.putJson(run.id, `evidence/${tree}`, {
    jobs,
    before: [...before.values()],
    after: [...now.values()],
  } satisfies FullResults);
  return {
    tree,
    checks: [...new Map(jobs.map(({ check }) => [check.command, check])).values()],
    passed: [...now.keys()].filter((id) => passes(now, id)).length,
    failed: failures.length,
    regressions: failures.filter(({ kind }) => kind === "regression").length,
    failures: failures
      .sort((a, b) => Number(a.kind === "acceptance") - Number(b.kind === "acceptance"))
      .slice(0, MAX_LISTED),
    oldFailures: shortList(full.oldFailures),
    flaky: shortList(flaky),
    witnesses: [...new Set(witnesses)].slice(0, MAX_LISTED),
    criteria: criteriaOf(plan, now),
    waivers,
    unproven,
  };
}

/**
 * Runs the checks on a candidate. If they rewrite its code, as a formatter does, the rewritten tree takes its
 * place and is examined in turn: what is delivered must be what was tested.
 */
export async function examine(run: Run, subject: Case, isSecondLook: boolean = false): Promise<Evidence> {
  const trial = await Trial.open(run, subject, subject.checks);
  const evidence = await weigh(run, trial, subject);
  const changed = new Set(trial.changes.map(({ path }) => path));
  const habitual = new Set(trial.baseline.flatMap((job) => job.rewrote?.paths ?? []));
  const matters = (path: string): boolean =>
    (isSourcePath(path) || isTestPath(path)) && (changed.has(path) || !habitual.has(path));
  const rewrote = trial.performed.find((job) => job.rewrote?.paths.some(matters))?.rewrote;
  if (!rewrote) return evidence;

  const paths = rewrote.paths.filter(matters);
  if (!isSecondLook && !paths.some((path) => subject.acceptance.includes(path))) {
    return examine(run, { ...subject, tree: await trial.graft(subject.tree, rewrote.tree, paths) }, true);
  }
  const failure: Failure = {
    id: "(side effect)",
    kind: "check",
    message: `Running the checks rewrites ${paths.join(", ")}.`,
  };
  return { ...evidence, failed: evidence.failed + 1, failures: [failure, ...evidence.failures] };
}
