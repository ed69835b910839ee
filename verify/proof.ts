import { listSome } from "../services/workspace/snapshots.ts";
import { describeRange, type Evidence, UNCHANGED_BEHAVIOUR, type Waiver } from "../state/evidence.ts";
import { KINDS } from "../state/kinds.ts";
import { numberedCriteria } from "../state/plan.ts";
import { passing, type Results } from "../state/tests.ts";
import type { Acceptance } from "./acceptance.ts";
import type { CheckRuns } from "./check-runs.ts";
import { idOfCheck } from "./checker.ts";
import { findCriteria } from "./criteria.ts";
import { findExecution } from "./execution.ts";
import { findCatch, onlyRepeats } from "./faults.ts";
import { fittedValues } from "./fitting.ts";
import type { Subject } from "./subject.ts";
import type { SuiteStage } from "./suite.ts";
import { witnessStage } from "./witness.ts";

/** What shows that a change to which no check objects does work, and what is left for the tester or the reviewer. */
export type Proof = Partial<Evidence>;

export interface Stages {
  kind: NonNullable<Evidence["kind"]>;
  first: Acceptance;
  suite: SuiteStage;
  /** The user's failing tests that the plan is to mend. */
  goals: string[];
}

function notShown(name: string, why: string): Waiver {
  return { name, why, kind: "not-shown" };
}

async function proveTests(runs: CheckRuns, subject: Subject, { first, suite }: Stages): Promise<Proof> {
  // Mending a test that failed is shown by its passing.
  if (suite.witnesses.length) return { witnesses: suite.witnesses };
  const caught = await findCatch(runs, first.jobs.flat(), subject);
  if (!caught) return { unproven: "No new test fails when a fault is put into the code that it is about" };
  if (caught.wasCaught && (await onlyRepeats(runs))) return { unproven: "The new tests repeat the old ones" };
  return {
    witnesses: caught.tests,
    fault: `${caught.what}${caught.wasCaught ? "" : ", which the old tests miss"}`,
  };
}

async function proveCode(
  runs: CheckRuns,
  subject: Subject,
  { kind, first, suite, goals }: Stages,
): Promise<Proof> {
  const { requirement, plan, acceptance, canMend, canAdd, shown, hasUnseenTests } = subject;
  const jobs = first.jobs.flat();
  const { witnesses, flaky, failures } =
    kind === "upgrade"
      ? { witnesses: suite.witnesses, flaky: [], failures: [] }
      : await witnessStage(runs, first, suite.witnesses);
  if (failures.length) return { failures, flaky };
  const { keepsBehaviour } = KINDS[plan.kind];
  const lacksWitness = !witnesses.length && kind !== "upgrade";
  if (lacksWitness && first.jobs[0].length && canMend && !keepsBehaviour)
    return { brokenSuite: "The tests pass even without the change, so they do not exercise it." };

  const { unrun, hasUnits, lines } = await findExecution(runs, jobs, witnesses.length > 0);
  const source = runs.edits
    .filter(({ path }) => acceptance.includes(path))
    .map(({ now }) => now)
    .join("\n");
  const criteria = await findCriteria(runs, plan, {
    jobs,
    written: first.written,
    witnesses,
    goals: suite.witnesses,
    source,
  });
  // With no witness, the one waiver that stands for it stands for the criteria too.
  const untested = witnesses.length && kind === "code" ? criteria.filter(({ tests }) => !tests.length) : [];
  const unwritten = untested.filter(({ weak }) => !weak).map(({ text }) => text);
  const given = [requirement, ...plan.criteria, ...plan.interface].join("\n");
  const fitted = hasUnseenTests ? [] : await fittedValues(runs, [...shown, ...goals], given);
  const seen = hasUnseenTests ? [] : [...shown, ...(fitted.length ? goals : [])];

  const gaps = [
    unwritten.length > 0 && `No passing test carries the number of:\n${unwritten.join("\n")}`,
    unrun.length > 0 && `No test runs ${listSome(unrun)}.`,
    seen.length > 0 && `The coder has seen ${listSome(seen)}. Test the same with other inputs.`,
  ].filter((gap) => gap !== false);
  if (lines.notExecuted.length && (gaps.length || canAdd === "all"))
    gaps.push(`No test runs the lines ${listSome(lines.notExecuted.map(describeRange))}.`);
  const proof = { witnesses, flaky, criteria, lines };
  if (gaps.length && canAdd !== "none") return { ...proof, gaps: gaps.join("\n") };

  const waivers = [
    ...unrun.map((name) => notShown(name, "is changed, and no test runs it")),
    ...untested.map(({ text, weak }) =>
      notShown(
        text.split(" ")[0]!,
        weak ? `is not shown by ${listSome(weak)}, which the change makes no difference to` : "has no test",
      ),
    ),
    ...(fitted.length
      ? [
          notShown(
            "general-solution",
            `is in doubt, as the code now holds values of tests that its author saw: ${listSome(fitted)}`,
          ),
        ]
      : []),
  ];
  if (!lacksWitness) return { ...proof, waivers };
  const heldBefore = testsIn(runs, runs.before).length > 0 || (keepsBehaviour && first.accepted.size > 0);
  if (!heldBefore || !(keepsBehaviour || (hasUnits && !unrun.length)))
    return {
      ...proof,
      unproven: `No test fails without the change and passes with it${unrun.length ? `, and none runs ${listSome(unrun)}` : ""}`,
    };
  const why = "no test shows a difference, which is right only if none was asked for";
  return { ...proof, waivers: [...waivers, { name: UNCHANGED_BEHAVIOUR, why, kind: "no-difference" }] };
}

function testsIn(runs: CheckRuns, results: Results): string[] {
  const linters = runs.checks.filter(({ origin }) => origin === "lint").map(idOfCheck);
  return passing(results).filter((id) => !linters.includes(id));
}

/** The last stage: parts 2 and 3 of the PASS rule, by the kind of the change. */
export async function prove(runs: CheckRuns, subject: Subject, stages: Stages): Promise<Proof> {
  const { kind, first, suite } = stages;
  const byReview = { criteria: numberedCriteria(subject.plan).map((text) => ({ text, tests: [] })) };
  if (kind === "docs") return byReview;
  if (!testsIn(runs, new Map([...first.written, ...suite.now])).length)
    return { ...byReview, unproven: "No test was executed" };
  return kind === "tests" ? proveTests(runs, subject, stages) : proveCode(runs, subject, stages);
}
