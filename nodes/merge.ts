import { readyTasks } from "../state/plan.ts";
import { defineNode, type Node } from "../runtime/define-node.ts";

/** Joins the tasks that were built side by side. Of two that touched one file, the less urgent is redone afterwards. */
export const merge: Node<"merge"> = defineNode({
  name: "merge",
  reads: ["plan", "parts", "progress"],
  async run({ plan, parts, progress }, { run, note }) {
    const done = [...progress.done];
    const clashed = progress.clashed.filter((id) => !parts[id]);
    const taken: string[] = [];
    const contested = [...progress.contested];
    let { tree } = progress;
    for (const { id } of readyTasks(plan.task_list, progress.done)) {
      const part = parts[id];
      if (!part) continue;
      const paths = await run.snapshots.changedPaths(progress.tree, part.tree);
      const shared = paths.find((path) =>
        taken.some((other) => `${path}/`.startsWith(`${other}/`) || other.startsWith(`${path}/`)),
      );
      if (shared) {
        clashed.push(id);
        contested.push(shared);
        await note(`task ${id} also changed ${shared}, so it is redone on the merged tree`);
        continue;
      }
      tree = await run.snapshots.graft(tree, part.tree, paths);
      taken.push(...paths);
      done.push(id);
    }
    const cannot = Object.values(parts).find((part) => part.cannot)?.cannot;
    const isOver = cannot || done.length === plan.task_list.length;
    return {
      parts: null,
      progress: { tree, done, clashed, contested },
      ...(isOver && { drafts: { merged: { tree, cannot } } }),
    };
  },
});
