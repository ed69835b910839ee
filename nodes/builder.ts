import type { Node } from "../runtime/define-node.ts";
import type { State } from "../state/graph-state.ts";

/** A coder for one task of a large plan: the graph's own coder, shown that task alone. Its lane is the task's id. */
export function builderFrom([, code, options]: Node<"coder">): Node<"builder"> {
  const build: Node<"builder">[1] = async (state, config) => {
    const { plan, lane = "", progress } = state;
    // Naming the files shows them to the coder, who must not write them blind.
    const warning = progress.contested.length
      ? `Other coders have changed ${progress.contested.join(", ")}. Keep their work.`
      : "";
    const narrowed: State = {
      ...state,
      plan: {
        ...plan,
        task_list: plan.task_list.filter(({ id }) => id === lane),
        assumptions: [...plan.assumptions, "Other coders do the plan's other tasks."],
      },
      candidate: progress.tree,
      coders: 1,
      next: "code",
      feedback: `${state.feedback}\n${warning}`.trim(),
    };
    const { drafts, ...rest } = await code(narrowed, {
      ...config,
      configurable: { ...config.configurable, tercetName: "builder" },
    });
    return { ...rest, parts: { [lane]: Object.values(drafts ?? {})[0] ?? { tree: progress.tree } } };
  };
  return ["builder", build, options];
}
