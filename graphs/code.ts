import { END, START, StateGraph } from "@langchain/langgraph";
import { approve } from "../nodes/approve.ts";
import { builder, coder } from "../nodes/coder.ts";
import { deliver } from "../nodes/deliver.ts";
import { install } from "../nodes/install.ts";
import { judge } from "../nodes/judge.ts";
import { merge } from "../nodes/merge.ts";
import { planner } from "../nodes/planner.ts";
import { prepare } from "../nodes/prepare.ts";
import { reviewer } from "../nodes/reviewer.ts";
import { tester } from "../nodes/tester.ts";
import { verifier } from "../nodes/verifier.ts";
import { Input, State } from "../state/graph-state.ts";
import { RECURSION_LIMIT } from "../state/options.ts";
import { afterApproval, afterMerge, afterTester, afterVerdict, startWork } from "./routes.ts";
import { runAsScript } from "./script.ts";

const ROLES = { planner, coder, reviewer };

/** The main graph, not yet compiled, so that you can add nodes or swap a role. Its type is inferred from the wiring. */
export function codeGraph(roles: Partial<typeof ROLES> = {}) {
  const { planner, coder, reviewer } = { ...ROLES, ...roles };
  return (
    new StateGraph({ state: State, input: Input })
      .addNode(...prepare) // snapshot the folder, freeze and run its checks
      .addNode(...planner)
      .addNode(...approve) // pauses only with --approve
      .addNode(...install) // the plan's dependencies
      .addNode(...coder)
      .addNode(...tester) // writes acceptance tests without seeing the code
      .addNode(...builder) // a coder for each task of a large plan
      .addNode(...merge)
      .addNode(...verifier) // runs everything in the sandbox
      .addNode(...reviewer)
      .addNode(...judge) // the PASS rule
      .addNode(...deliver)

      .addEdge(START, "prepare")
      .addEdge("prepare", "planner")
      .addEdge("planner", "approval")
      .addConditionalEdges("approval", afterApproval, ["install", "planner", "deliver"])
      .addConditionalEdges("install", startWork, ["coder", "tester", "builder"])
      .addEdge("builder", "merge")
      .addConditionalEdges("merge", afterMerge, ["builder", "verifier"])
      // Separate edges: a joined one would wait for the tester on the second iteration too, and end the run.
      .addEdge("coder", "verifier")
      .addConditionalEdges("tester", afterTester, ["verifier", "merge"])
      .addEdge("verifier", "reviewer")
      .addEdge("reviewer", "judge")
      .addConditionalEdges("judge", afterVerdict, ["deliver", "coder", "tester", "planner"])
      .addEdge("deliver", END)
  );
}

export const graph = codeGraph().compile({ name: "code" }).withConfig({ recursionLimit: RECURSION_LIMIT });

runAsScript(import.meta.url, graph);
