import { compareRanks, type Evidence, NO_CHANGE, rankOf, type Waiver } from "./evidence.ts";
import type { Outcome, State, Update } from "./graph-state.ts";
import { asSentence, gistOf } from "./result.ts";
import type { Verdict } from "./verdict.ts";

/** What has been tried, and the latest try. */
export type Attempts = Pick<
  State,
  "base" | "candidate" | "evidence" | "drafts" | "iteration" | "seen" | "stall" | "best" | "suite"
>;

export interface RetryLimits {
  maxIterations: number;
  canEscalate: boolean;
}

/** Which edge leaves the judge. `stall` counts the iterations in a row that ended on the same failures. */
export type Decision =
  | { edge: "PASS" | "STOP"; outcome: Outcome }
  | { edge: "FAIL" | "REPLAN"; feedback: string; stall: State["stall"] }
  | { edge: "BAD_TESTS"; feedback: string; ruled: string[] };

function passMessage(evidence: Evidence | null, waived: Waiver[]): string {
  const { passed = 0, oldFailures = [] } = evidence ?? {};
  return [
    `${passed} ${passed === 1 ? "check passes" : "checks pass"}, and so does the review.`,
    ...waived.map(({ name, why, kind }) =>
      kind === "not-shown" ? `By review alone: ${name} ${why}.` : `The reviewer confirmed ${name}: ${why}.`,
    ),
    ...(oldFailures.length ? [`Failing before and still: ${oldFailures.join(", ")}.`] : []),
  ].join(" ");
}

/** The reason in a coder's own words, if every coder says that it cannot be done. */
export function reasonGivenUp(drafts: State["drafts"]): string | undefined {
  const all = Object.values(drafts);
  return all.every((draft) => draft.cannot) ? all[0]?.cannot : undefined;
}

function afterFail(
  objections: string[],
  attempts: Attempts,
  { maxIterations, canEscalate }: RetryLimits,
): Decision {
  const { candidate, evidence, seen, stall: earlier } = attempts;
  const drafts = Object.values(attempts.drafts);
  const stop = (why: string): Decision => ({
    edge: "STOP",
    outcome: { status: "fail", message: `${why} ${gistOf(objections[0] ?? "")}` },
  });
  // A repair that changed nothing earns one fresh attempt, if tests can judge it or a stronger model will make it.
  const isRepeat = seen.includes(candidate);
  if (isRepeat && (earlier.count || !(evidence?.failed || canEscalate)))
    return stop("Stuck: the coder gave the same tree twice.");
  if (drafts.length && drafts.every((draft) => draft.looped))
    return stop("Stuck: the coder kept repeating its tool calls.");
  if (attempts.iteration + 1 >= maxIterations)
    return stop(`No PASS within ${maxIterations} ${maxIterations === 1 ? "iteration" : "iterations"}.`);

  // A patch that left the same tests failing is not followed by another: first a fresh attempt, then a new plan.
  const failures = evidence?.failures.map(({ id }) => id).join("\n") ?? "";
  const count = isRepeat ? 1 : failures && failures === earlier.failures ? earlier.count + 1 : 0;
  const preface = count
    ? "An earlier attempt was discarded, since it kept failing like this. Take another approach.\n"
    : "";
  const listed = objections.map((text, index) => (index < 5 ? text : text.split("\n")[0])).join("\n\n");
  return {
    edge: count === 2 ? "REPLAN" : "FAIL",
    feedback: (preface + listed).slice(0, 16_000),
    stall: { failures, count },
  };
}

/** The retry policy: what follows a verdict. */
export function decide(verdict: Verdict, attempts: Attempts, limits: RetryLimits): Decision {
  // A fault in the acceptance tests is not the coder's, and costs no iteration.
  if (verdict.is === "bad-tests") {
    const advice = verdict.ruled.length
      ? "\nCorrect or remove those tests, and leave the others as they are."
      : "";
    return { edge: "BAD_TESTS", feedback: verdict.why + advice, ruled: verdict.ruled };
  }
  if (verdict.is === "too-few-tests") return { edge: "BAD_TESTS", feedback: verdict.why, ruled: [] };
  const cannot = reasonGivenUp(attempts.drafts);
  if (cannot)
    return {
      edge: "STOP",
      outcome: {
        status: "fail",
        message: `The coder says that it cannot be done: ${asSentence(cannot.trim())}`,
      },
    };
  if (verdict.is === "fail") return afterFail(verdict.objections, attempts, limits);
  if (verdict.is === "pass")
    return {
      edge: "PASS",
      outcome: { status: "pass", message: passMessage(attempts.evidence, verdict.waived) },
    };
  const message = `The review passed, but the change is not shown to work. ${verdict.gap}.`;
  return { edge: "STOP", outcome: { status: "unverified", message } };
}

/** The attempt to keep: one to which nothing objects, or else the best so far. */
function bestOf(verdict: Verdict, { base, candidate, evidence, best }: Attempts): State["best"] {
  if (verdict.is !== "fail") return { tree: candidate, rank: [] };
  const isEmpty = candidate === base || evidence?.failures[0]?.id === NO_CHANGE;
  const rank = [Number(isEmpty), ...(evidence ? rankOf(evidence, verdict.waived) : [])];
  return best && compareRanks(best.rank, rank) < 0 ? best : { tree: isEmpty ? base : candidate, rank };
}

/** Writes a decision into the state, from which `afterJudge` reads its edge back. */
export function updateFor(decision: Decision, verdict: Verdict, attempts: Attempts): Update {
  const { suite, seen, candidate, iteration } = attempts;
  if (decision.edge === "BAD_TESTS") {
    const { feedback, ruled } = decision;
    const counted =
      verdict.is === "too-few-tests"
        ? { askedAt: iteration, repairs: 0, earlier: { tree: suite.tree, files: suite.files } }
        : ruled.length
          ? { disputes: suite.disputes + 1 }
          : { repairs: suite.repairs + 1 };
    return {
      next: verdict.is === "too-few-tests" ? "extend" : "mend",
      feedback,
      reviews: null,
      suite: { ...suite, ...counted, ruled },
    };
  }
  const closed = {
    iteration: iteration + 1,
    best: bestOf(verdict, attempts),
    reviews: null,
    drafts: null,
  };
  if ("outcome" in decision) return { ...closed, next: "deliver", outcome: decision.outcome };
  const { edge, feedback, stall } = decision;
  const next = edge === "REPLAN" ? "plan" : stall.count ? "restart" : "code";
  return { ...closed, next, feedback, stall, seen: [...seen, candidate].slice(-8) };
}
