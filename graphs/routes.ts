import { Send } from "@langchain/langgraph";
import type { State } from "../state/graph-state.ts";
import { goalsAmong, isLarge, readyTasks } from "../state/plan.ts";

function toCoders(state: State): (string | Send)[] {
  if (state.coders === 1) return ["coder"];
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

export function afterApproval({ next }: State): "planner" | "install" | "deliver" {
  return next === "plan" ? "planner" : next === "deliver" ? "deliver" : "install";
}

/** The tester works beside the coders, unless the user's own tests are the goal or there is nothing to run. */
export function startWork(state: State): (string | Send)[] {
  const { plan, baseline } = state;
  const needsTests = plan.kind !== "static" && !goalsAmong(plan, baseline.failing).length;
  return [
    ...(isLarge(plan.task_list) ? toBuilders(state) : toCoders(state)),
    ...(needsTests ? ["tester"] : []),
  ];
}

/** While tasks are being built the tester joins them, since a deferred node does not wait for `Send`s. */
export function afterTester({ next, plan }: State): "verifier" | "merge" {
  return next !== "mend" && isLarge(plan.task_list) ? "merge" : "verifier";
}

export function afterMerge(state: State): "verifier" | Send[] {
  return state.drafts.merged ? "verifier" : toBuilders(state);
}

/** The PASS/FAIL edge. */
export function afterVerdict(state: State): (string | Send)[] {
  if (state.next === "code" || state.next === "restart") return toCoders(state);
  return [{ plan: "planner", mend: "tester", deliver: "deliver" }[state.next]];
}

/** The PASS/FAIL edge of a graph with one coder and a tester. */
export function passFailOrMend(state: State): "coder" | "tester" | "deliver" {
  return state.next === "mend" ? "tester" : passOrFail(state);
}

/** The PASS/FAIL edge of a graph with one coder and no tester. */
export function passOrFail({ next }: State): "coder" | "deliver" {
  return next === "deliver" ? "deliver" : "coder";
}
