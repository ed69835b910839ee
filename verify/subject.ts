import type { Suite } from "../state/graph-state.ts";
import type { Plan } from "../state/plan.ts";
import type { Check } from "../state/project.ts";
import type { Trees } from "./check-runs.ts";

/** A candidate, and what it is judged against. */
export interface Subject extends Trees {
  requirement: string;
  checks: Check[];
  plan: Plan;
  /** The tester's files. */
  acceptance: string[];
  /** The files that the coder changed, some of which the tester's may have replaced. */
  drafted: string[];
  /** Whether the tester can still be asked to mend its files. */
  canMend: boolean;
  /** What the tester can still be asked to add: tests for all gaps, for those that bar a PASS, or none. */
  canAdd: "all" | "barring" | "none";
  /** The acceptance tests that the coder has seen fail. */
  shown: string[];
  /** Whether the tester has written tests since the coder last saw one. */
  hasUnseenTests: boolean;
  /** Whether a long suite may be left running beside the review, and whether it is now to be waited for. */
  isEarly?: boolean;
  isConfirming?: boolean;
  /** In a check: the author's tree, which is judged just as it is, and whether a model will review it. */
  given?: string;
  isReviewed?: boolean;
}

/** The tester is asked for more once an iteration, and for single lines once a run. */
export function termsOf(
  { files, tree, repairs, askedAt, shown }: Suite,
  iteration: number,
): Pick<Subject, "acceptance" | "canMend" | "canAdd" | "shown" | "hasUnseenTests"> {
  return {
    acceptance: files,
    canMend: repairs === 0,
    canAdd: askedAt === -1 ? "all" : askedAt !== undefined && askedAt < iteration ? "barring" : "none",
    shown: shown?.tests ?? [],
    hasUnseenTests: files.length > 0 && tree !== shown?.tree,
  };
}
