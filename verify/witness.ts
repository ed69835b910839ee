import { declaredName, isTest, passes, passing, refOf, type Results } from "../state/tests.ts";
import type { CheckRuns } from "./check-runs.ts";
import type { Job } from "./checker.ts";
import { MISSING_NAME } from "./findings.ts";

/** The same tests on four trees. */
export interface Testimony {
  now: Results;
  /** Without the change. */
  before: Results;
  /** Without it again, or with its behaviour taken out. */
  second: Results;
  /** With it again. */
  again: Results;
}

export interface WitnessStage {
  witnesses: string[];
  flaky: string[];
  /** Tests that the files hold and that never reported on the candidate, as when it exits half way. */
  vanished: string[];
}

/** A witness passes with the change, twice, and does not without it, twice. */
export function readTestimony({ now, before, second, again }: Testimony): WitnessStage {
  const declared = new Set(
    [...before.values(), ...second.values()]
      .filter(({ id, status }) => status !== "error" && isTest(id))
      .map(({ id }) => id),
  );
  // Generated cases may be named after values that other code does not give.
  const isGenerated = (id: string): boolean => declaredName(id) !== refOf(id).names.at(-1);
  return {
    witnesses: passing(now).filter((id) => passes(again, id) && !passes(before, id) && !passes(second, id)),
    flaky: passing(now).filter((id) => again.has(id) && !passes(again, id)),
    vanished: declared.size > now.size ? [...declared].filter((id) => !now.has(id) && !isGenerated(id)) : [],
  };
}

/** The third stage: which newly written tests show the change at work. */
export async function findWitnesses(runs: CheckRuns, jobs: Job[]): Promise<WitnessStage> {
  const { tree } = runs.trees;
  const now = await runs.results(tree, jobs);
  const withoutChange = await runs.withoutChange();
  const before = await runs.results(withoutChange, jobs);
  const hopeful = passing(now).filter((id) => !passes(before, id));
  if (!hopeful.length) return readTestimony({ now, before, second: before, again: now });

  // Failing for want of a file or a name shows only that the test mentions it.
  const isWeak = (id: string): boolean =>
    before.get(id)?.status !== "fail" || MISSING_NAME.test(before.get(id)?.message ?? "");
  const hollow =
    runs.sources.some((edit) => !edit.before) || hopeful.every(isWeak) ? await runs.hollowed() : tree;
  const second = await (hollow === tree ? runs.results(withoutChange, jobs, 2) : runs.results(hollow, jobs));
  const again = hopeful.some((id) => !passes(second, id)) ? await runs.results(tree, jobs, 2) : now;
  return readTestimony({ now, before, second, again });
}
