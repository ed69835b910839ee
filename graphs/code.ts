import { END, START, StateGraph } from "@langchain/langgraph";
import { approve } from "../nodes/approve.ts";
import { builderFrom } from "../nodes/builder.ts";
import { coder } from "../nodes/coder.ts";
import { deliver } from "../nodes/deliver.ts";
import { install } from "../nodes/install.ts";
import { judge } from "../nodes/judge.ts";
import { merge } from "../nodes/merge.ts";
import { planner } from "../nodes/planner.ts";
import { prepare } from "../nodes/prepare.ts";
import { reviewer } from "../nodes/reviewer.ts";
import { tester } from "../nodes/tester.ts";
import { earlyVerifier } from "../nodes/verifier.ts";
import { Input, State } from "../state/graph-state.ts";
import { RECURSION_LIMIT } from "../state/options.ts";
import { afterApproval, afterInstall, afterJudge, afterMerge, afterTester } from "./routes.ts";
import { runAsScript } from "./script.ts";

const ROLES = { planner, coder, reviewer };

/** The main graph, not yet compiled, so that you can add nodes or swap a role. Its type is inferred from the wiring. */
export function codeGraph(roles: Partial<typeof ROLES> = {}) {
  const { planner, coder, reviewer } = { ...ROLES, ...roles };
  return (
    new StateGraph({ state: State, input: Input })
      .addNode(...prepare) // snapshot the folder, freeze and start its checks
      .addNode(...planner)
      .addNode(...approve) // pauses with --approve
      .addNode(...install) // the plan's dependencies
      .addNode(...coder)
      .addNode(...tester) // writes acceptance tests without seeing the code
      .addNode(...builderFrom(coder)) // a coder for each task of a large plan
      .addNode(...merge)
      .addNode(...earlyVerifier) // runs everything in the sandbox; a long suite goes on beside the review
      .addNode(...reviewer)
      .addNode(...judge) // state/verdict.ts says what holds, and state/decision.ts what follows
      .addNode(...deliver)

      // Plan, code, review, and back on FAIL.
      .addEdge(START, "prepare")
      .addEdge("prepare", "planner")
      .addEdge("planner", "approval")
      .addConditionalEdges("approval", afterApproval, {
        GO: "install",
        REVISE: "planner",
        DECLINED: "deliver",
      })
      .addConditionalEdges("install", afterInstall, { CODE: "coder", TEST: "tester", SPLIT: "builder" })
      .addEdge("coder", "verifier")
      .addEdge("verifier", "reviewer")
      .addEdge("reviewer", "judge")
      .addConditionalEdges("judge", afterJudge, {
        PASS: "deliver",
        FAIL: "coder",
        BAD_TESTS: "tester", // broken, ruled wrong, or too few; costs no iteration
        REPLAN: "planner", // the same tests failed three times
        REVIEW: "reviewer", // a long suite has brought something to rule on
        STOP: "deliver", // the cap is reached, the coder is stuck, or nothing shows that the change works
      })

      // Side branches. An edge joined with the coder's would wait for the tester on the second iteration too.
      .addConditionalEdges("tester", afterTester, { READY: "verifier", JOIN: "merge" })
      .addEdge("builder", "merge")
      .addConditionalEdges("merge", afterMerge, { MORE: "builder", MERGED: "verifier" })
      .addEdge("deliver", END)
  );
}

export const graph = codeGraph().compile({ name: "code" }).withConfig({ recursionLimit: RECURSION_LIMIT });

runAsScript(import.meta.url, graph);
