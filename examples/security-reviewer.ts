import { askReview, codeGraph, defineNode, describeChange, REVIEW_FORMAT, runAsScript } from "tercet";

const system = `You are the security reviewer. Look only for injection, leaked secrets and unsafe input handling.
${REVIEW_FORMAT}`;

const security = defineNode({
  name: "security",
  reads: ["base", "candidate"],
  async run({ base, candidate }, context) {
    const change = await describeChange(context.run, base, candidate);
    return { reviews: { security: await askReview(context, { system, user: change.text }) } };
  },
});

export const graph = codeGraph()
  .addNode(...security)
  .addEdge("verifier", "security")
  .addEdge("security", "judge")
  .compile({ name: "secure" });

runAsScript(import.meta.url, graph);
