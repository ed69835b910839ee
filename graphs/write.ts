import { END, START, StateGraph } from "@langchain/langgraph";
import { deliver } from "../nodes/deliver.ts";
import { judge } from "../nodes/judge.ts";
import { snapshotFor } from "../nodes/prepare.ts";
import { counter } from "../nodes/write/counter.ts";
import { outliner } from "../nodes/write/outliner.ts";
import { proofreader } from "../nodes/write/proofreader.ts";
import { gatherSources } from "../nodes/write/sources.ts";
import { writer } from "../nodes/write/writer.ts";
import { inputWith, State } from "../state/graph-state.ts";
import { RECURSION_LIMIT } from "../state/options.ts";
import { withNotices } from "./notices.ts";
import { afterSimpleJudge } from "./routes.ts";
import { runAsScript } from "./script.ts";

/** Read the sources, plan, draft, count, proofread. */
export const graph = new StateGraph({ state: State, input: inputWith("out") })
  .addNode(...snapshotFor("write", gatherSources))
  .addNode(...outliner)
  .addNode(...writer)
  .addNode(...counter)
  .addNode(...proofreader)
  .addNode(...judge)
  .addNode(...withNotices(deliver))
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
