import { describeOmissions } from "../agent/side-effects.ts";
import { isForBranch, makeBranch } from "../services/workspace/branch.ts";
import { deliverChange } from "../services/workspace/delivery.ts";
import { listSome } from "../services/workspace/snapshots.ts";
import { TercetError } from "../state/errors.ts";
import { NO_REQUIREMENT } from "../state/options.ts";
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
    const from = spec.givenTree ?? base;
    const tree = best && best.tree !== base ? best.tree : from;
    await run.record.add({ type: "kept", tree });
    const changed = await snapshots.changedPaths(from, tree);
    const omissions = await describeOmissions(run, changed);
    const ending = (words: string): { outcome: typeof outcome } => ({
      outcome: { ...outcome, message: `${outcome.message}${omissions} ${words}` },
    });
    const kept = `The change is kept: see it with \`tercet diff ${id}\`, take it with \`tercet apply ${id}\`.`;
    if (tree === from) return ending("Nothing was changed.");
    if (outcome.status !== "pass" || !spec.deliver) return ending(kept);

    const refuse = (error: unknown): never => {
      throw error instanceof TercetError ? new TercetError(error.code, error.message, kept) : error;
    };
    if (isForBranch(spec)) {
      await makeBranch(snapshots, spec, tree, `${id} (pass)`).catch(refuse);
      const { uncommitted, tree: committed } = spec.parent;
      const fate =
        from === committed ? "was left out" : "is in the commit too, since it is what was repaired";
      return ending(
        `Committed to the new branch ${spec.branch}.${uncommitted && ` Your uncommitted work in ${uncommitted} ${fate}.`}`,
      );
    }
    const confirm = async (): Promise<void> => {
      const edited = await confirmChange(run, { base: from, tree }, () => run);
      if (edited.length) await note(`the checks also pass with your edits to ${listSome(edited)}`);
    };
    await deliverChange(snapshots, { home: store.home, dir: spec.dir, from, to: tree, confirm }).catch(
      refuse,
    );
    const hasNewPackages = changed.some((path) =>
      /^(package\.json|requirements\.txt|pyproject\.toml)$/.test(path),
    );
    return ending(
      `Delivered to ${spec.dir}.${hasNewPackages ? " Its manifest changed, so install its dependencies." : ""}`,
    );
  },
});

/** The end of a check, which writes nothing. It says what the verdict rests on, and what can be done next. */
export const conclude: Node<"deliver"> = defineNode({
  name: "deliver",
  reads: ["best", "outcome"],
  closes: true,
  async run({ best, outcome }, { run }) {
    const { id, spec } = run;
    const given = await run.given();
    await run.record.add({ type: "kept", tree: best?.tree ?? given });
    if (!best || !outcome) return {};
    const unasked = `No model was asked${spec.keyless ? ", since no key is set" : ""}, so only the project's own tests speak.`;
    const words = [
      outcome.message,
      spec.model === false
        ? unasked
        : spec.requirement === NO_REQUIREMENT && "Give a requirement to have tests written for the change.",
      best.tree !== given && `Add the new tests with \`tercet apply ${id}\`.`,
      outcome.status === "fail" && !spec.keyless && `Have it repaired with \`tercet run --from ${id}\`.`,
    ];
    return { outcome: { ...outcome, message: words.filter(Boolean).join(" ") } };
  },
});
