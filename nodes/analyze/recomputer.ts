import { scriptPath } from "./scripts.ts";
import { briefing } from "../../agent/briefing.ts";
import { recordDraft } from "../../agent/change.ts";
import { converse } from "../../agent/loop.ts";
import { replyAsFile } from "../../agent/reply-files.ts";
import { defineNode, type Node } from "../../runtime/define-node.ts";

const SYSTEM = `You are the tester. Compute the key figures of an analysis that someone else is writing now, so that theirs can be checked. Reply with one Python script in a fenced block, shaped like:
\`\`\`python
from data import tables, publish
loads = tables["loads"]
publish({"total_weight": loads["weight"].sum()})
\`\`\`
Publish every figure of the interface under its name, unrounded. Never type a result, and draw no charts.`;

/** Writes the second computation, without seeing the first. */
export const recomputer: Node<"tester"> = defineNode({
  name: "tester",
  reads: ["requirement", "plan", "outline", "suite", "next", "feedback"],
  async run({ requirement, plan, outline, suite, next, feedback }, context) {
    const path = scriptPath(context.run.spec, "check.py");
    using copy = await context.run.copy("reading", suite.tree);
    const user = briefing({
      Data: outline,
      Question: requirement,
      Interface: plan.interface,
      Assumptions: plan.assumptions,
      "Your script": next === "mend" && copy.text(path),
      "Mend it": next === "mend" && feedback,
    });
    copy.write(
      path,
      await converse(context, { system: SYSTEM, user, conclude: (text) => replyAsFile(text, path) }),
    );
    const tree = await copy.snapshot();
    await recordDraft(context, suite.tree, tree);
    return { suite: { ...suite, tree, files: [path] } };
  },
});
