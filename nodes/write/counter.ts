import { checkPlaceholders, checkText } from "./constraints.ts";
import { sourcesOf, textIn } from "./sources.ts";
import { evidenceFrom } from "../../state/evidence.ts";
import { defineNode, type Node } from "../../runtime/define-node.ts";

/** Checks by code what can be counted, which models do badly. */
export const counter: Node<"verifier"> = defineNode({
  name: "verifier",
  reads: ["requirement", "plan", "drafts", "start"],
  async run({ requirement, plan, drafts, start }, { run }) {
    const tree = drafts.coder?.tree ?? start;
    const text = await textIn(run, tree);
    const given = [await textIn(run, start), ...(await sourcesOf(run)).read.map((source) => source.text)];
    const results = [
      ...checkText(text, plan.constraints, requirement),
      ...checkPlaceholders(text, requirement, given.join("\n")),
    ];
    const evidence = evidenceFrom(tree, results, "check");
    await run.record.add({ type: "evidence", evidence });
    return { candidate: tree, evidence };
  },
});
