import { END, START, StateGraph } from "@langchain/langgraph";
import { conclude } from "../nodes/deliver.ts";
import { finalJudge } from "../nodes/judge.ts";
import { blindPlanner } from "../nodes/planner.ts";
import { prepareCheck } from "../nodes/prepare.ts";
import { finalReviewer } from "../nodes/reviewer.ts";
import { tester } from "../nodes/tester.ts";
import { verifier } from "../nodes/verifier.ts";
import { CheckInput, State } from "../state/graph-state.ts";
import { RECURSION_LIMIT } from "../state/options.ts";
import { afterBlindPlan, afterFinalJudge, afterGivenChange, afterGivenEvidence } from "./routes.ts";
import { runAsScript } from "./script.ts";

const ROLES = { planner: blindPlanner, tester, reviewer: finalReviewer };

/** The nodes of `code`, with somebody else's change in the coder's place. It is not yet compiled, so a role can be swapped. */
export function checkGraph(roles: Partial<typeof ROLES> = {}) {
  const { planner, tester, reviewer } = { ...ROLES, ...roles };
  return new StateGraph({ state: State, input: CheckInput })
    .addNode(...prepareCheck) // the old tree's checks are the baseline, and the change is the draft
    .addNode(...planner) // planner and tester see only the old tree
    .addNode(...tester)
    .addNode(...verifier)
    .addNode(...reviewer)
    .addNode(...finalJudge)
    .addNode(...conclude)
    .addEdge(START, "prepare")
    .addConditionalEdges("prepare", afterGivenChange, {
      PLAN: "planner",
      NO_PLAN: "verifier", // no model, or no requirement
      NO_CHANGE: "deliver",
    })
    .addConditionalEdges("planner", afterBlindPlan, { TEST: "tester", NO_TESTS: "verifier" })
    .addEdge("tester", "verifier")
    .addConditionalEdges("verifier", afterGivenEvidence, { REVIEW: "reviewer", NO_REVIEW: "judge" })
    .addEdge("reviewer", "judge")
    .addConditionalEdges("judge", afterFinalJudge, {
      BAD_TESTS: "tester", // broken, or ruled wrong
      CONFIRM: "verifier", // the reviewer backs a finding with a test
      VERDICT: "deliver",
    })
    .addEdge("deliver", END);
}

export const graph = checkGraph().compile({ name: "check" }).withConfig({ recursionLimit: RECURSION_LIMIT });

runAsScript(import.meta.url, graph);
