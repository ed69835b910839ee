import { Send } from "@langchain/langgraph";
import type { Decision } from "../state/decision.ts";
import type { State } from "../state/graph-state.ts";
import { KINDS } from "../state/kinds.ts";
import { goalsAmong, isLarge, readyTasks } from "../state/plan.ts";

// Each router is pure, and gives the label of an edge. Where several copies of a node take that edge, it gives a `Send` for each.

function toCoders<Label extends string>(state: State, label: Label): (Label | Send)[] {
  if (state.coders === 1) return [label];
  return Array.from(
    { length: state.coders },
    (_, index) => new Send("coder", { ...state, lane: String(index + 1) }),
  );
}

/** The tasks that are ready, side by side; a task that clashed, alone. */
function toBuilders(state: State): Send[] {
  const { done, clashed } = state.progress;
  const ids = clashed.length
    ? clashed.slice(0, 1)
    : readyTasks(state.plan.task_list, done).map((task) => task.id);
  return ids.map((lane) => new Send("builder", { ...state, lane }));
}

export function afterApproval({ next }: Pick<State, "next">): "GO" | "REVISE" | "DECLINED" {
  return next === "plan" ? "REVISE" : next === "deliver" ? "DECLINED" : "GO";
}

/** Not if there is nothing to run, or the user's own failing tests cover the criteria. */
function needsTester({ plan, baseline }: Pick<State, "plan" | "baseline">): boolean {
  const goals = goalsAmong(plan, baseline.failing).length;
  return KINDS[plan.kind].hasTester && goals < Math.max(1, plan.criteria.length);
}

/** The tester works beside the coders. */
export function afterInstall(state: State): ("CODE" | "TEST" | Send)[] {
  const { plan } = state;
  return [
    ...(isLarge(plan.task_list) ? toBuilders(state) : toCoders(state, "CODE")),
    ...(needsTester(state) ? ["TEST" as const] : []),
  ];
}

/** While tasks are being built the tester joins them, since a deferred node does not wait for `Send`s. */
export function afterTester({ next, plan }: Pick<State, "next" | "plan">): "READY" | "JOIN" {
  return next !== "mend" && next !== "extend" && isLarge(plan.task_list) ? "JOIN" : "READY";
}

export function afterMerge(state: State): "MERGED" | Send[] {
  return state.drafts.merged ? "MERGED" : toBuilders(state);
}

/** The edge that `decide` chose. */
export function edgeOf({ next, outcome }: Pick<State, "next" | "outcome">): Decision["edge"] {
  if (next === "deliver") return outcome?.status === "pass" ? "PASS" : "STOP";
  return next === "mend" || next === "extend" ? "BAD_TESTS" : next === "plan" ? "REPLAN" : "FAIL";
}

/** The PASS/FAIL edge. */
export function afterJudge(state: State): (Decision["edge"] | "REVIEW" | Send)[] {
  if (state.next === "review") return ["REVIEW"];
  return edgeOf(state) === "FAIL" ? toCoders(state, "FAIL") : [edgeOf(state)];
}

/** The same, for a graph with one coder and no way back to its planner. */
export function afterSimpleJudge(
  state: Pick<State, "next" | "outcome">,
): Exclude<Decision["edge"], "REPLAN"> {
  const edge = edgeOf(state);
  return edge === "REPLAN" ? "FAIL" : edge;
}

/** For a graph of your own that routes by the names of its nodes. */
export function passOrFail({ next }: Pick<State, "next">): "coder" | "deliver" {
  return next === "deliver" ? "deliver" : "coder";
}

export function afterGivenChange({ next }: Pick<State, "next">): "PLAN" | "NO_PLAN" | "NO_CHANGE" {
  return next === "deliver" ? "NO_CHANGE" : next === "plan" ? "PLAN" : "NO_PLAN";
}

export function afterBlindPlan(state: Pick<State, "plan" | "baseline">): "TEST" | "NO_TESTS" {
  return needsTester(state) ? "TEST" : "NO_TESTS";
}

/** A review that is only waiting for its own tests to be run is not asked for again. */
export function afterGivenEvidence({ reviews }: Pick<State, "reviews">): "REVIEW" | "NO_REVIEW" {
  return reviews.reviewer ? "NO_REVIEW" : "REVIEW";
}

export function afterFinalJudge({ next }: Pick<State, "next">): "BAD_TESTS" | "CONFIRM" | "VERDICT" {
  return next === "deliver" ? "VERDICT" : next === "verify" ? "CONFIRM" : "BAD_TESTS";
}
