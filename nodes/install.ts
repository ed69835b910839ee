import { installDependencies } from "../project/dependencies.ts";
import { defineNode, type Node } from "../runtime/define-node.ts";

export const install: Node<"install"> = defineNode({
  name: "install",
  reads: ["base", "plan"],
  async run({ base, plan }, { run, note }) {
    if (plan.dependencies.length) await note(plan.dependencies.join(", "));
    const { tree, problems } = await installDependencies(run, base, plan.dependencies);
    for (const problem of problems) await note(problem);
    return {
      start: tree,
      candidate: tree,
      progress: { tree, done: [], clashed: [], contested: [] },
      suite: { tree, files: [], repairs: 0, disputes: 0 },
      feedback: problems.join("\n"),
    };
  },
});
