import { isSourcePath, isTestPath } from "../project/files.ts";
import {
  type Evidence,
  type Failure,
  failureOf,
  NO_CHANGE,
  NO_EVIDENCE,
  type Waiver,
} from "../state/evidence.ts";
import { goalsAmong, plannedFiles } from "../state/plan.ts";
import { describeCheck } from "../state/project.ts";
import { byId, isRed, isTest, passing, type TestResult } from "../state/tests.ts";
import { runAcceptance, withInherited } from "./acceptance.ts";
import { renewIfStale } from "./baseline.ts";
import { CheckRuns, Overtaken } from "./check-runs.ts";
import { type Checker, idOfCheck, type Job } from "./checker.ts";
import { numberedTests } from "./criteria.ts";
import { findExecution, unseenFiles } from "./execution.ts";
import { mentions } from "./findings.ts";
import { forAuthor, guessedNames } from "./given.ts";
import { guardTests } from "./guard.ts";
import { kindOfChange } from "./kind.ts";
import { findUnsound } from "./loads.ts";
import { forecast } from "./nearest.ts";
import { prove } from "./proof.ts";
import type { Subject } from "./subject.ts";
import { runSuite, type SuiteStage } from "./suite.ts";

const MAX_LISTED = 12;
const NOT_RUN: SuiteStage = {
  now: new Map(),
  failures: [],
  witnesses: [],
  oldFailures: [],
  flaky: [],
  waivers: [],
};

/** The per-test results behind an `Evidence`, as stored for `verify` and the report. */
export interface FullResults {
  jobs: Job[];
  before: TestResult[];
  after: TestResult[];
}

function shortList(ids: string[]): string[] {
  return ids.length > MAX_LISTED ? [...ids.slice(0, MAX_LISTED), `(${ids.length - MAX_LISTED} more)`] : ids;
}

function failing(tree: string, failures: Failure[]): Evidence {
  return { ...NO_EVIDENCE, tree, failed: failures.length, failures: failures.slice(0, MAX_LISTED) };
}

async function runStages(runs: CheckRuns, subject: Subject): Promise<Evidence> {
  const { tree, checks, plan, acceptance, canMend, given } = subject;
  const { before, edits } = runs;
  const own = edits.filter(({ path }) => !acceptance.includes(path));
  const toTester = (brokenSuite: string): Evidence => ({ ...NO_EVIDENCE, tree, brokenSuite });
  const kind = await kindOfChange(runs, subject);
  if (!own.length && kind === "code") {
    // A coder that saw nothing to change needs to be shown what fails.
    const red = [...(await runs.results(tree, await runs.jobsFor(acceptance))).values()].filter(
      ({ status }) => status === "fail",
    );
    const unchanged: Failure = { id: NO_CHANGE, kind: "check", message: "No file was changed." };
    return failing(tree, [unchanged, ...red.map((result) => failureOf(result.id, "acceptance", result))]);
  }

  const first = await runAcceptance(runs, acceptance, canMend);
  const flaw =
    first.flaw ?? (given && canMend ? await guessedNames(runs, subject, first.failures) : undefined);
  if (flaw) return toTester(flaw);

  const guard = await guardTests(edits, await runs.withChangedInlineTests(), checks);
  const meddling = guard.waivers.find(
    ({ name }) => acceptance.includes(name) && !subject.drafted.includes(name),
  );
  if (meddling)
    return toTester(
      `${meddling.name} ${meddling.why}, which bears on the user's own tests. Do without that.`,
    );
  const goals = goalsAmong(
    plan,
    [...before.keys()].filter((id) => isRed(before.get(id))),
  );
  // An author gets one verdict, which should hold all that is wrong.
  const isWorthRunning = runs.isQuick || first.failures.every(({ kind }) => given && kind !== "acceptance");
  runs.unseen = await unseenFiles(runs);
  runs.isPartial &&= !first.failures.length;
  if (runs.isPartial) await runs.startSuite();
  const foreseen = runs.isPartial ? await forecast(runs, goals, Boolean(given)) : undefined;
  runs.isPartial = Boolean(foreseen);
  const suite = isWorthRunning ? await runSuite(runs, guard, goals, first.written, foreseen) : NOT_RUN;
  // A lint or build error that the acceptance files alone cause is not one that the coder may fix.
  const testersDoing = suite.failures.find(
    ({ id, message }) =>
      !isTest(id) &&
      acceptance.some((path) => mentions(message, path)) &&
      !own.some(({ path }) => mentions(message, path)),
  );
  const isTestCommand = first.jobs[0].some(
    ({ check }) => check.runner === "exit" && idOfCheck(check) === testersDoing?.id,
  );
  if (testersDoing && !isTestCommand && canMend && !first.failures.length)
    return toTester(`${testersDoing.id} fails on your files:\n${testersDoing.message}`);

  const unsound = await findUnsound(runs, given ? [] : plannedFiles(plan));
  const found = [
    ...first.failures,
    ...unsound.failures,
    ...suite.failures.filter(({ id }) => !first.failures.some((other) => other.id === id)),
  ];
  const proof = found.length
    ? {}
    : await prove(runs, subject, { kind, first: withInherited(runs, first, suite.now), suite, goals });
  if (proof.brokenSuite) return toTester(proof.brokenSuite);

  const failures = proof.failures ?? found;
  const real = byId(runs.performed.flatMap(({ results }) => results));
  const now = new Map([...first.written, ...[...suite.now].filter(([id]) => real.has(id))]);
  const jobs = [
    ...new Map(
      runs.performed.map(({ check, files }) => [JSON.stringify([check, files]), { check, files }]),
    ).values(),
  ];
  const unfinished = runs.isPartial ? runs.checks.map((check) => ({ check })) : [];
  const full: FullResults = {
    jobs: [...jobs, ...unfinished],
    before: [...before.values()],
    after: [...now.values()],
  };
  await runs.checker.project.parts.record.put(`evidence/${tree}`, full);
  const evidence: Evidence = {
    ...proof,
    ...failing(
      tree,
      failures.sort((a, b) => Number(a.kind === "acceptance") - Number(b.kind === "acceptance")),
    ),
    kind,
    isPartial: runs.isPartial || undefined,
    checks: [...new Map(jobs.map(({ check }) => [describeCheck(check), check])).values()],
    passed: passing(now).length,
    regressions: failures.filter(({ kind }) => kind === "regression").length,
    oldFailures: shortList(suite.oldFailures),
    flaky: shortList([...suite.flaky, ...(proof.flaky ?? [])]),
    witnesses: (proof.witnesses ?? suite.witnesses).slice(0, MAX_LISTED),
    criteria: proof.criteria ?? numberedTests(plan, before, first.written),
    lines: proof.lines ?? (kind === "docs" ? undefined : (await findExecution(runs)).lines),
    waivers: [
      ...guard.waivers.map(({ name, why, kind }) => ({ name, why, kind })),
      ...suite.waivers,
      ...unsound.waivers,
      ...(proof.waivers ?? []),
    ],
  };
  return given ? forAuthor(runs, subject, evidence, now) : evidence;
}

function isSentBack({ failed, gaps, brokenSuite }: Evidence): boolean {
  return Boolean(failed || gaps || brokenSuite);
}

/** Whether evidence can do without the rest of the suite: it sends somebody back, or wants nothing but a review. */
function standsAlone(evidence: Evidence, { given, isEarly }: Subject): boolean {
  const { unproven, waivers } = evidence;
  const lacksProof = unproven ?? waivers.some(({ kind }) => kind === "not-shown" || kind === "no-difference");
  return !given && (isSentBack(evidence) || (Boolean(isEarly) && !lacksProof));
}

/** Keeps what the next run can use: the candidate's results, as it may be delivered, and which tests it broke. */
async function remember(
  { checker, trees, performed, sources, before }: CheckRuns,
  { failures }: Evidence,
): Promise<void> {
  const broken = failures.flatMap(({ id, kind }) => (kind === "regression" && before.get(id)?.file) || []);
  const links = sources.flatMap(({ path }) => broken.map((file): [string, string] => [path, file]));
  checker.memory.learn({ links });
  const whole = performed.filter(({ check, files }) => !files || check.runner === "exit");
  for (const job of new Map(whole.map((each) => [each.check, each])).values())
    await checker.memory.keep(trees.tree, job.check, job);
}

/**
 * With a long suite, the stages run twice. The first time it runs beside them, and its results are foreseen. The
 * second time, all else is answered from the store.
 */
async function examine(
  checker: Checker,
  subject: Subject,
  isFirst: boolean = !subject.isConfirming,
): Promise<[CheckRuns, Evidence]> {
  const runs = await CheckRuns.open(checker, subject, subject.checks);
  runs.isPartial = isFirst && !runs.isQuick;
  const evidence = await runStages(runs, subject).catch((error: unknown) => {
    if (!(error instanceof Overtaken)) throw error;
  });
  if (!evidence || (evidence.isPartial && !standsAlone(evidence, subject)))
    return examine(checker, subject, false);
  const doubted = [...evidence.failures.map(({ id }) => id), ...evidence.flaky];
  if (isSentBack(evidence)) await checker.cancel();
  if (await renewIfStale(checker, subject.base, runs.baseline, doubted))
    return examine(checker, subject, isFirst);
  await remember(runs, evidence);
  return [runs, evidence];
}

/** An author's lock files stand as they are, and a package that cannot be had here is no fault of the change. */
async function gatherOnGiven(checker: Checker, subject: Subject): Promise<Evidence> {
  const { packages } = checker.project;
  const { base, tree } = subject;
  const known = (await packages.of(base)).problems;
  const [unproven] = (await packages.of(tree)).problems.filter(() => !known.length);
  if (unproven) return { ...NO_EVIDENCE, tree, unproven };
  const [, evidence] = await examine(checker, subject);
  const undeclared = await packages.undeclared(subject.given ?? tree);
  const waivers = undeclared.map((why): Waiver => ({ name: "(dependencies)", why, kind: "not-run" }));
  return { ...evidence, waivers: [...evidence.waivers, ...waivers] };
}

/**
 * Installs a candidate's packages and runs the checks on it, in stages. If they rewrite its code, as a formatter does,
 * the rewritten tree takes its place and is examined in turn: what is delivered must be what was tested.
 */
export async function gatherEvidence(
  checker: Checker,
  draft: Subject,
  isSecondLook: boolean = false,
): Promise<Evidence> {
  if (draft.given) return gatherOnGiven(checker, draft);
  const { packages } = checker.project;
  const { tree, problems } = await packages.settle(draft.tree, draft.start);
  const faults = problems.length ? problems : await packages.undeclared(tree);
  if (faults.length)
    return failing(tree, [{ id: "(dependencies)", kind: "check", message: faults.join("\n") }]);

  const subject = { ...draft, tree };
  const [runs, evidence] = await examine(checker, subject);
  const changed = new Set(runs.edits.map(({ path }) => path));
  const habitual = new Set(runs.baseline.flatMap((job) => job.rewrote?.paths ?? []));
  const matters = (path: string): boolean =>
    (isSourcePath(path) || isTestPath(path)) && (changed.has(path) || !habitual.has(path));
  const rewrote = runs.performed.find((job) => job.rewrote?.paths.some(matters))?.rewrote;
  if (!rewrote) return evidence;

  const paths = rewrote.paths.filter(matters);
  if (!isSecondLook && !paths.some((path) => subject.acceptance.includes(path)))
    return gatherEvidence(
      checker,
      { ...subject, tree: await runs.snapshots.graft(tree, rewrote.tree, paths) },
      true,
    );
  const failure: Failure = {
    id: "(side effect)",
    kind: "check",
    message: `Running the checks rewrites ${paths.join(", ")}.`,
  };
  return { ...evidence, failed: evidence.failed + 1, failures: [failure, ...evidence.failures] };
}
