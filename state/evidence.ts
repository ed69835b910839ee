import { z } from "zod";

/** A frozen command. `runner` says how its results are read; "exit" goes by exit code alone. */
export const Check = z.object({
  runner: z.string(),
  command: z.string(),
  /** "user" is a `--check`, which must pass outright. "lint" is not a test, and only must not regress. */
  origin: z.enum(["user", "tests", "lint"]),
});
export type Check = z.output<typeof Check>;

export interface TestResult {
  id: string;
  /** "error" is a file or package that could not load, or a runner that died: no test ran there. */
  status: "pass" | "fail" | "skip" | "error";
  message?: string;
}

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

/** Something that stands only if the reviewer confirms it by name. */
const Waiver = z.object({ name: z.string(), why: z.string() });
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
export function rankOf(evidence: Evidence, tampered: number = evidence.waivers.length): number[] {
  return [
    Math.min(tampered, 1),
    evidence.regressions,
    -evidence.passed,
    evidence.failed,
    evidence.unproven ? 1 : 0,
  ];
}

export function compareRanks(a: number[], b: number[]): number {
  return a.map((value, index) => value - (b[index] ?? 0)).find((difference) => difference !== 0) ?? 0;
}
