import { z } from "zod";
import { Check } from "./project.ts";
import type { TestResult } from "./tests.ts";

/** The id of the failure that a candidate with no change gets. */
export const NO_CHANGE = "(no change)";
/** The name of the waiver that lets a refactoring pass with no witness. */
export const UNCHANGED_BEHAVIOUR = "unchanged-behaviour";

/** Where a finding lies, and the shell line that shows it. Only a check works this out. */
const Place = z
  .object({ file: z.string(), line: z.number(), endLine: z.number(), command: z.string() })
  .partial();
export type Place = z.output<typeof Place>;

const Failure = z.object({
  id: z.string(),
  kind: z.enum(["regression", "goal", "check", "acceptance", "new", "weakened", "skipped"]),
  message: z.string(),
  place: Place.optional(),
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
  kind: z.enum(["changed-tests", "no-difference", "not-run", "not-shown"]).optional(),
  place: Place.optional(),
});
export type Waiver = z.output<typeof Waiver>;

/** What the requirement must call for needs its words. What tests could not show needs only a name. */
export function needsQuote({ kind }: Waiver): boolean {
  return kind === "changed-tests" || kind === "no-difference";
}

const LineRange = z.object({ file: z.string(), from: z.number(), to: z.number() });
export type LineRange = z.output<typeof LineRange>;

export function describeRange({ file, from, to }: LineRange): string {
  return `${file}:${from}${to > from ? `-${to}` : ""}`;
}

/** The changed lines of code. `unmeasured` counts those in functions that tests depend on, where there is no coverage. */
const Lines = z.object({
  executed: z.array(LineRange),
  notExecuted: z.array(LineRange),
  unmeasured: z.number(),
});
export type Lines = z.output<typeof Lines>;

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
  /** A criterion with no tests is judged by review alone. `weak` tests carry its number and do not show it. */
  criteria: z.array(
    z.object({ text: z.string(), tests: z.array(z.string()), weak: z.array(z.string()).optional() }),
  ),
  waivers: z.array(Waiver),
  /** What the diff shows the change to be. */
  kind: z.enum(["code", "docs", "tests", "upgrade"]).optional(),
  lines: Lines.optional(),
  /** In a check with no witness: the author's new tests, which pass without the change. */
  idle: z.array(z.object({ id: z.string(), place: Place })).optional(),
  /** For added tests: the fault that they caught. */
  fault: z.string().optional(),
  /** What the tester's probe prints, where the trees disagree. */
  probes: z.string().optional(),
  /** What the tester is to add tests for, before the change is judged. */
  gaps: z.string().optional(),
  /** Why the acceptance tests must go back to the tester. */
  brokenSuite: z.string().optional(),
  /** The whole suite has not ended. Only the new tests, and those nearest to the change, have run. */
  isPartial: z.boolean().optional(),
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

/** A tree that fails anything but the acceptance tests is FAIL whatever a model says. */
export function needsReview({ brokenSuite, gaps, failures }: Evidence): boolean {
  return !brokenSuite && !gaps && failures.every(({ kind }) => kind === "acceptance");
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

export function describeFailures(
  failures: Pick<Failure, "id" | "message">[],
  total: number = failures.length,
): string {
  const shown = failures.map(({ id, message }, index) => (index < 5 ? `${id}\n${message}` : id));
  return [...shown, ...(total > failures.length ? [`(${total - failures.length} more)`] : [])].join("\n");
}
