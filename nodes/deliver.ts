import { describeOmissions } from "../agent/side-effects.ts";
import { deliverChange } from "../services/workspace/delivery.ts";
import { listSome } from "../services/workspace/snapshots.ts";
import { TercetError } from "../state/errors.ts";
import { confirmChange } from "../runtime/recheck.ts";
import { defineNode, type Node } from "../runtime/define-node.ts";

/** Only PASS changes the user's folder. Otherwise the best candidate stays in the store. */
export const deliver: Node<"deliver"> = defineNode({
  name: "deliver",
  reads: ["base", "best", "outcome"],
  closes: true,
  async run({ base, best, outcome }, { run, note }) {
    if (!outcome)
      throw new TercetError(
        "usage",
        "The graph reached deliver without an outcome",
        "Route to it from judge.",
      );
    const { id, spec, store, snapshots } = run;
    const tree = best?.tree ?? base;
    await run.record.add({ type: "kept", tree });
    const changed = await snapshots.changedPaths(base, tree);
    const omissions = await describeOmissions(run, changed);
    const ending = (words: string): { outcome: typeof outcome } => ({
      outcome: { ...outcome, message: `${outcome.message}${omissions} ${words}` },
    });
    const kept = `The change is kept: see it with \`tercet diff ${id}\`, take it with \`tercet apply ${id}\`.`;
    if (tree === base) return ending("Nothing was changed.");
    if (outcome.status !== "pass" || !spec.deliver) return ending(kept);

    const confirm = async (): Promise<void> => {
      const edited = await confirmChange(run, { base, tree }, () => run);
      if (edited.length) await note(`the checks also pass with your edits to ${listSome(edited)}`);
    };
    await deliverChange(snapshots, { home: store.home, dir: spec.dir, from: base, to: tree, confirm }).catch(
      (error: unknown) => {
        throw error instanceof TercetError ? new TercetError(error.code, error.message, kept) : error;
      },
    );
    const hasNewPackages = changed.some((path) =>
      /^(package\.json|requirements\.txt|pyproject\.toml)$/.test(path),
    );
    return ending(
      `Delivered to ${spec.dir}.${hasNewPackages ? " Its manifest changed, so install its dependencies." : ""}`,
    );
  },
});
