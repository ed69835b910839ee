import { END, START, StateGraph } from "@langchain/langgraph";
import { coderWithoutShell } from "../nodes/coder.ts";
import { deliver } from "../nodes/deliver.ts";
import { judge } from "../nodes/judge.ts";
import { planner } from "../nodes/planner.ts";
import { snapshotFor } from "../nodes/prepare.ts";
import { reviewer } from "../nodes/reviewer.ts";
import { inputWith, State } from "../state/graph-state.ts";
import { RECURSION_LIMIT } from "../state/options.ts";
import { afterSimpleJudge } from "./routes.ts";
import { runAsScript } from "./script.ts";

/** Planner, coder and reviewer, and the loop. Nothing is executed, so its best outcome is "unverified". */
export const graph = new StateGraph({ state: State, input: inputWith("dir") })
  .addNode(...snapshotFor("basic"))
  .addNode(...planner)
  .addNode(...coderWithoutShell)
  .addNode(...reviewer)
  .addNode(...judge)
  .addNode(...deliver)
  .addEdge(START, "prepare")
  .addEdge("prepare", "planner")
  .addEdge("planner", "coder")
  .addEdge("coder", "reviewer")
  .addEdge("reviewer", "judge")
  .addConditionalEdges("judge", afterSimpleJudge, { PASS: "deliver", FAIL: "coder", STOP: "deliver" })
  .addEdge("deliver", END)
  .compile({ name: "basic" })
  .withConfig({ recursionLimit: RECURSION_LIMIT });

runAsScript(import.meta.url, graph);
