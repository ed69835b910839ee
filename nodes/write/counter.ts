import { checkText } from "./constraints.ts";
import { evidenceFrom } from "../../state/evidence.ts";
import { defineNode, type Node } from "../../runtime/define-node.ts";

/** Checks by code what can be counted, which models do badly. */
export const counter: Node<"verifier"> = defineNode({
  name: "verifier",
  reads: ["requirement", "plan", "drafts", "start"],
  async run({ requirement, plan, drafts, start }, { run }) {
    const tree = drafts.coder?.tree ?? start;
    using copy = await run.copy("reading", tree);
    const text = copy.text(run.spec.out ?? "");
    const evidence = evidenceFrom(tree, checkText(text, plan.constraints, requirement), "check");
    await run.record.add({ type: "evidence", evidence });
    return { candidate: tree, evidence };
  },
});
