import {
  compareRanks,
  type Evidence,
  NO_CHANGE,
  rankOf,
  UNCHANGED_BEHAVIOUR,
  type Waiver,
} from "./evidence.ts";
import type { State } from "./graph-state.ts";
import { isGrounded, objectionsOf, type Ruling } from "./review.ts";

const MAX_DISPUTES = 2;

export const JUDGED = [
  "requirement",
  "base",
  "drafts",
  "candidate",
  "evidence",
  "reviews",
  "suite",
  "iteration",
  "seen",
  "stall",
  "best",
] as const;
export type Judged = Pick<State, (typeof JUDGED)[number]>;

export interface Policy {
  maxIterations: number;
  canEscalate: boolean;
}

/** The reviewer's rulings against failing acceptance tests that rest on the requirement's own words. */
export function upheldDisputes({ requirement, evidence, reviews, suite }: Judged): Ruling[] {
  const failing = evidence?.failures.filter(({ kind }) => kind === "acceptance") ?? [];
  const rulings = suite.disputes < MAX_DISPUTES ? (reviews.reviewer?.wrong_tests ?? []) : [];
  return rulings.filter(
    (ruling) => isGrounded(ruling, requirement) && failing.some(({ id }) => id.includes(ruling.name)),
  );
}

export function splitWaivers({
  requirement,
  evidence,
  reviews,
}: Judged): Record<"confirmed" | "refused", Waiver[]> {
  const isConfirmed = ({ name }: Waiver): boolean =>
    reviews.reviewer?.confirmed.some((ruling) => ruling.name === name && isGrounded(ruling, requirement)) ??
    false;
  const waivers = evidence?.waivers ?? [];
  return {
    confirmed: waivers.filter(isConfirmed),
    refused: waivers.filter((waiver) => !isConfirmed(waiver)),
  };
}

/** The reason in the coder's own words, if every coder says that it cannot be done. */
function reasonGivenUp({ drafts }: Judged): string | undefined {
  return Object.values(drafts).every((draft) => draft.cannot) ? Object.values(drafts)[0]?.cannot : undefined;
}

/** Everything that stands between this tree and PASS. Any node that writes a review can add to it. */
export function objections(state: Judged): string[] {
  const { evidence, reviews, candidate, base, seen } = state;
  const reasons = [
    ...(evidence?.failures ?? []).map(
      ({ id, kind, message }) =>
        `${id} ${kind === "regression" ? "is broken by the change" : "fails"}:\n${message}`,
    ),
    ...splitWaivers(state).refused.flatMap(({ name, why }) =>
      name === UNCHANGED_BEHAVIOUR
        ? []
        : `${name}: the change ${why}, and no review confirmed that the requirement calls for it. Undo that.`,
    ),
    ...Object.values(reviews).flatMap(objectionsOf),
  ];
  if (reasons.length) return reasons;
  if (candidate === base) return ["No file was changed."];
  if (seen.includes(candidate)) return ["This very tree has already failed."];
  return reviews.reviewer ? [] : ["The change was not reviewed."];
}

function outcomeWithoutObjections(state: Judged): State["outcome"] {
  const { evidence } = state;
  if (!evidence) return { status: "unverified", message: "The review passed, but nothing was run." };
  const gap =
    evidence.unproven ??
    (splitWaivers(state).refused.length
      ? "No test shows a difference, and no review confirmed that none was asked for"
      : undefined);
  if (gap)
    return {
      status: "unverified",
      message: `The review passed, but nothing shows that the change works. ${gap}.`,
    };
  const waived = splitWaivers(state).confirmed.map(
    ({ name, why }) => ` The reviewer confirmed ${name}: ${why}.`,
  );
  const old = evidence.oldFailures.length
    ? ` Failing before and still: ${evidence.oldFailures.join(", ")}.`
    : "";
  return {
    status: "pass",
    message: `${evidence.passed} ${evidence.passed === 1 ? "check passes" : "checks pass"}, and so does the review.${waived.join("")}${old}`,
  };
}

function stallAfter({ stall }: Judged, evidence: Evidence | null): State["stall"] {
  const failures = evidence?.failures.map(({ id }) => id).join("\n") ?? "";
  return { failures, count: failures && failures === stall.failures ? stall.count + 1 : 0 };
}

export type Decision = Pick<State, "next" | "iteration" | "best"> &
  Partial<Pick<State, "outcome" | "feedback" | "seen" | "stall">>;

/** Closes an iteration: PASS, an end without it, or the way to try again. */
export function decide(state: Judged, { maxIterations, canEscalate }: Policy): Decision {
  const { candidate, evidence, seen, drafts } = state;
  const iteration = state.iteration + 1;
  const reasons = objections(state);
  const cannot = reasonGivenUp(state);
  if (!reasons.length && !cannot)
    return {
      next: "deliver",
      iteration,
      best: { tree: candidate, rank: [] },
      outcome: outcomeWithoutObjections(state),
    };

  const isEmpty = candidate === state.base || evidence?.failures[0]?.id === NO_CHANGE;
  const rank = [Number(isEmpty), ...(evidence ? rankOf(evidence, splitWaivers(state).refused.length) : [])];
  const best =
    state.best && compareRanks(state.best.rank, rank) < 0
      ? state.best
      : { tree: isEmpty ? state.base : candidate, rank };
  const fail = (why: string): Decision => ({
    next: "deliver",
    iteration,
    best,
    outcome: { status: "fail", message: why },
  });
  const first = reasons[0]?.replace(/\s+/g, " ").slice(0, 300);
  if (cannot) return fail(`The coder says that it cannot be done: ${cannot.trim()}`);

  const isRepeat = seen.includes(candidate);
  // A repair that changed nothing earns one fresh attempt, if tests can judge it or a stronger model will make it.
  if (isRepeat && (state.stall.count || !(evidence?.failed || canEscalate)))
    return fail(`Stuck: the coder gave the same tree twice. ${first}`);
  const stall = isRepeat ? { ...stallAfter(state, evidence), count: 1 } : stallAfter(state, evidence);
  if (Object.values(drafts).every((draft) => draft.looped))
    return fail(`Stuck: the coder kept repeating its tool calls. ${first}`);
  if (iteration >= maxIterations)
    return fail(
      `No PASS within ${maxIterations} ${maxIterations === 1 ? "iteration" : "iterations"}. ${first}`,
    );

  // A patch that left the same tests failing is not followed by another: first a fresh attempt, then a new plan.
  const next = stall.count === 0 ? "code" : stall.count === 2 ? "plan" : "restart";
  const preface =
    next === "code"
      ? ""
      : "An earlier attempt was discarded, since it kept failing like this. Take another approach.\n";
  const feedback =
    preface + reasons.map((reason, index) => (index < 5 ? reason : reason.split("\n")[0])).join("\n\n");
  return {
    next,
    iteration,
    best,
    stall,
    feedback: feedback.slice(0, 16_000),
    seen: [...seen, candidate].slice(-8),
  };
}
