import { END, START, StateGraph } from "@langchain/langgraph";
import { comparer } from "../nodes/analyze/comparer.ts";
import { recomputer } from "../nodes/analyze/recomputer.ts";
import { ANALYST, AUDITOR, DESIGNER } from "../nodes/analyze/roles.ts";
import { coderWith } from "../nodes/coder.ts";
import { deliver } from "../nodes/deliver.ts";
import { judge } from "../nodes/judge.ts";
import { plannerWith } from "../nodes/planner.ts";
import { snapshotFor } from "../nodes/prepare.ts";
import { reviewerWith } from "../nodes/reviewer.ts";
import { profileData, scriptPath } from "../nodes/analyze/scripts.ts";
import { inputWith, State } from "../state/graph-state.ts";
import { RECURSION_LIMIT } from "../state/options.ts";
import { withNotices } from "./notices.ts";
import { afterSimpleJudge } from "./routes.ts";
import { runAsScript } from "./script.ts";

/** Two scripts, written apart, must agree on the key figures. The report is made from the first one's output. */
export const graph = new StateGraph({ state: State, input: inputWith("data", "out") })
  .addNode(...snapshotFor("analyze", ({ run }, base) => profileData(run, base)))
  .addNode(...plannerWith(DESIGNER))
  .addNode(...coderWith({ system: ANALYST, tools: [], onlyFile: (spec) => scriptPath(spec, "analysis.py") }))
  .addNode(...recomputer)
  .addNode(...comparer)
  .addNode(...reviewerWith(AUDITOR, { isDocument: true }))
  .addNode(...judge)
  .addNode(...withNotices(deliver))
  .addEdge(START, "prepare")
  .addEdge("prepare", "planner")
  .addEdge("planner", "coder")
  .addEdge("planner", "tester")
  .addEdge("coder", "verifier")
  .addEdge("tester", "verifier")
  .addEdge("verifier", "reviewer")
  .addEdge("reviewer", "judge")
  .addConditionalEdges("judge", afterSimpleJudge, {
    PASS: "deliver",
    FAIL: "coder",
    BAD_TESTS: "tester",
    STOP: "deliver",
  })
  .addEdge("deliver", END)
  .compile({ name: "analyze" })
  .withConfig({ recursionLimit: RECURSION_LIMIT });

runAsScript(import.meta.url, graph);
