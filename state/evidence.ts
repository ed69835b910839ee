import { z } from "zod";
import { Check } from "./project.ts";
import type { TestResult } from "./tests.ts";

/** The id of the failure that a candidate with no change gets. */
export const NO_CHANGE = "(no change)";
/** The name of the waiver that lets a refactoring pass with no witness. */
export const UNCHANGED_BEHAVIOUR = "unchanged-behaviour";

const Failure = z.object({
  id: z.string(),
  kind: z.enum(["regression", "goal", "check", "acceptance", "new"]),
  message: z.string(),
});
export type Failure = z.output<typeof Failure>;

export function failureOf(id: string, kind: Failure["kind"], result: TestResult | undefined): Failure {
  if (!result) return { id, kind, message: "This test no longer runs." };
  return { id, kind, message: `${result.status === "skip" ? "Skipped: " : ""}${result.message ?? ""}` };
}

/** Something that stands only if the reviewer confirms it by name. */
const Waiver = z.object({
  name: z.string(),
  why: z.string(),
  /** Unconfirmed, "changed-tests" is a FAIL and the others leave the change unverified. `upgrade` fills it in. */
  kind: z.enum(["changed-tests", "no-difference", "not-run"]).optional(),
});
export type Waiver = z.output<typeof Waiver>;

/** What running the checks showed about one tree. Lists are cut short; the full results are in the store. */
export const Evidence = z.object({
  tree: z.string(),
  checks: z.array(Check),
  passed: z.number(),
  failed: z.number(),
  regressions: z.number(),
  failures: z.array(Failure),
  oldFailures: z.array(z.string()),
  flaky: z.array(z.string()),
  witnesses: z.array(z.string()),
  /** A criterion with no tests is judged by review alone. */
  criteria: z.array(z.object({ text: z.string(), tests: z.array(z.string()) })),
  waivers: z.array(Waiver),
  /** Why the acceptance tests must go back to the tester. */
  brokenSuite: z.string().optional(),
  /** Why nothing shows that the change works, although nothing failed. */
  unproven: z.string().optional(),
});
export type Evidence = z.output<typeof Evidence>;

export const NO_EVIDENCE: Omit<Evidence, "tree"> = {
  checks: [],
  passed: 0,
  failed: 0,
  regressions: 0,
  failures: [],
  oldFailures: [],
  flaky: [],
  witnesses: [],
  criteria: [],
  waivers: [],
};

/** The evidence of checks that Tercet makes itself, with no test runner. Each that passes is a witness. */
export function evidenceFrom(tree: string, results: TestResult[], kind: Failure["kind"]): Evidence {
  const witnesses = results.filter(({ status }) => status === "pass").map(({ id }) => id);
  const failures = results
    .filter(({ status }) => status !== "pass")
    .map(({ id, message = "" }) => ({ id, kind, message }));
  return { ...NO_EVIDENCE, tree, passed: witnesses.length, failed: failures.length, failures, witnesses };
}

/** Lower is better: no tampering, then fewest regressions, then most tests passing. */
export function rankOf(evidence: Evidence, waived: Waiver[] = []): number[] {
  const isTampering = (waiver: Waiver): boolean =>
    waiver.kind === "changed-tests" && !waived.includes(waiver);
  return [
    Number(evidence.waivers.some(isTampering)),
    evidence.regressions,
    -evidence.passed,
    evidence.failed,
    evidence.unproven ? 1 : 0,
  ];
}

export function compareRanks(a: number[], b: number[]): number {
  return a.map((value, index) => value - (b[index] ?? 0)).find((difference) => difference !== 0) ?? 0;
}
