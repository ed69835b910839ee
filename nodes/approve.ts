import { interrupt } from "@langchain/langgraph";
import { defineNode, type Node } from "../runtime/define-node.ts";

const QUESTION = "Go ahead with this plan? Answer yes, no, or with a correction.";

/** A node of its own, since LangGraph runs an interrupted node again from its start. */
export const approve: Node<"approval"> = defineNode({
  name: "approval",
  reads: ["requirement", "plan"],
  run({ requirement, plan }, { run }) {
    if (!run.spec.approve) return {};
    const answer = String(interrupt({ question: QUESTION, plan })).trim();
    if (/^(y|yes|ok|true|是|好|好的|可以|同意)[.!。]?$/i.test(answer)) return {};
    if (/^(n|no|false|否|不|不要|取消)[.!。]?$/i.test(answer)) {
      return { next: "deliver", outcome: { status: "fail", message: "You declined the plan." } };
    }
    // A correction is the user's own words, so the tester and the reviewer must see it too.
    return {
      next: "plan",
      requirement: `${requirement}\n\nThe user adds: ${answer}`,
      feedback: `The user corrected this plan:\n${JSON.stringify(plan)}`,
    };
  },
});
