import { describeFailures } from "../state/evidence.ts";
import type { State } from "../state/graph-state.ts";
import { describeCheck } from "../state/project.ts";
import { byId, isRed, passing } from "../state/tests.ts";
import { freezeChecks, runBaseline, whyDead } from "./baseline.ts";
import type { Checker } from "./checker.ts";

const MAX_FAILING = 40;

export type Survey = Pick<State, "checks" | "baseline">;

/** Freezes the checks and runs them, tells the user how that went, and gives what fails. It throws if no suite can run. */
export async function survey(checker: Checker): Promise<Survey> {
  const [base, checks] = [await checker.project.base(), await freezeChecks(checker.project)];
  const note = (text: string): Promise<void> =>
    checker.project.parts.record.add({ type: "note", node: "baseline", text });
  const baseline = await runBaseline(checker, base, checks);
  for (const { check, results, isRecalled } of baseline) {
    const counts = `${passing(byId(results)).length} pass, ${results.filter(isRed).length} fail`;
    await note(`${describeCheck(check)}: ${counts}${isRecalled ? ", from an earlier run on this tree" : ""}`);
  }
  // One component that cannot run stands in the way only of a change that reaches it.
  const dead = await Array.fromAsync(
    baseline.filter(({ check }) => check.origin === "tests"),
    (ran) => whyDead(checker, base, ran),
  );
  if (dead[0] && dead.every(Boolean)) throw dead[0];
  for (const error of dead) if (error) await note(error.message);

  const failing = baseline.flatMap(({ results }) => results.filter(isRed));
  const listed = failing
    .slice(0, MAX_FAILING)
    .map(({ id, message = "" }) => ({ id, message: message.slice(-600) }));
  return {
    checks,
    baseline: { failing: listed.map(({ id }) => id), summary: describeFailures(listed, failing.length) },
  };
}
