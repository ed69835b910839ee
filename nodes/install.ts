import { defineNode, type Node } from "../runtime/define-node.ts";
import { plannedFiles } from "../state/plan.ts";

export const install: Node<"install"> = defineNode({
  name: "install",
  reads: ["base", "checks", "baseline", "plan", "suite"],
  async run({ base, checks, baseline, plan, suite }, { run: { project }, note }) {
    const planned = plannedFiles(plan);
    await (await project.commands()).confirmToolchains(planned);
    if (plan.dependencies.length) await note(plan.dependencies.join(", "));
    const { tree, problems } = await project.packages.add(base, plan.dependencies, planned);
    for (const problem of problems) await note(problem);
    return {
      checks,
      baseline,
      start: tree,
      candidate: tree,
      progress: { tree, done: [], clashed: [], contested: [] },
      // The limit on disputes is for the whole run, not for each plan.
      suite: { tree, files: [], repairs: 0, disputes: suite.disputes, askedAt: -1 },
      feedback: problems.join("\n"),
    };
  },
});
