import { RECOMPUTER } from "./roles.ts";
import { scriptPath } from "./scripts.ts";
import { briefing } from "../../agent/briefing.ts";
import { recordDraft } from "../../agent/change.ts";
import { converse } from "../../agent/loop.ts";
import { scriptIn } from "../../agent/reply-files.ts";
import { defineNode, type Node } from "../../runtime/define-node.ts";

/** Writes the second computation, without seeing the first, and from the cells of the file. */
export const recomputer: Node<"tester"> = defineNode({
  name: "tester",
  reads: ["requirement", "plan", "outline", "suite", "next", "feedback"],
  async run({ requirement, plan, outline, suite, next, feedback }, context) {
    const path = scriptPath(context.run.spec, "check.py");
    using copy = await context.run.copy("reading", suite.tree);
    const user = briefing({
      Data: outline,
      "Instead of cells": !outline.includes("cells(") && "This run is of an earlier release: use `tables`.",
      Question: requirement,
      Interface: plan.interface,
      Assumptions: plan.assumptions,
      "Your script": next === "mend" && copy.text(path),
      "Mend it": next === "mend" && feedback,
    });
    copy.write(path, await converse(context, { system: RECOMPUTER, user, conclude: scriptIn }));
    const tree = await copy.snapshot();
    await recordDraft(context, suite.tree, tree);
    return { suite: { ...suite, tree, files: [path] } };
  },
});
