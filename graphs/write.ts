import { END, START, StateGraph } from "@langchain/langgraph";
import { coderWith } from "../nodes/coder.ts";
import { deliver } from "../nodes/deliver.ts";
import { judge } from "../nodes/judge.ts";
import { plannerWith } from "../nodes/planner.ts";
import { snapshotFor } from "../nodes/prepare.ts";
import { reviewerWith } from "../nodes/reviewer.ts";
import { counter } from "../nodes/write/counter.ts";
import { checkShowable } from "../nodes/write/document.ts";
import { OUTLINER, PROOFREADER, WRITER } from "../nodes/write/roles.ts";
import { Constraints } from "../state/constraints.ts";
import { inputWith, State } from "../state/graph-state.ts";
import { RECURSION_LIMIT } from "../state/options.ts";
import { afterSimpleJudge } from "./routes.ts";
import { runAsScript } from "./script.ts";

/** Plan, draft, count, proofread. */
export const graph = new StateGraph({ state: State, input: inputWith("out") })
  .addNode(...snapshotFor("write", checkShowable))
  .addNode(...plannerWith(OUTLINER, { constraints: Constraints.optional() }))
  .addNode(...coderWith({ system: WRITER, tools: [], onlyFile: ({ out = "" }) => out }))
  .addNode(...counter)
  .addNode(...reviewerWith(PROOFREADER, { isDocument: true }))
  .addNode(...judge)
  .addNode(...deliver)
  .addEdge(START, "prepare")
  .addEdge("prepare", "planner")
  .addEdge("planner", "coder")
  .addEdge("coder", "verifier")
  .addEdge("verifier", "reviewer")
  .addEdge("reviewer", "judge")
  .addConditionalEdges("judge", afterSimpleJudge, { PASS: "deliver", FAIL: "coder", STOP: "deliver" })
  .addEdge("deliver", END)
  .compile({ name: "write" })
  .withConfig({ recursionLimit: RECURSION_LIMIT });

runAsScript(import.meta.url, graph);
