import { gatherEvidence } from "../verify/gather.ts";
import { compareRanks, type Evidence, rankOf } from "../state/evidence.ts";
import type { Suite } from "../state/graph-state.ts";
import { defineNode, joining, type Node } from "../runtime/define-node.ts";

/** Runs the checks on each draft, and makes the one that fares best the candidate. No model is asked. */
export const verifier: Node<"verifier"> = joining(
  defineNode({
    name: "verifier",
    reads: ["base", "start", "checks", "plan", "drafts", "suite"],
    async run({ base, start, checks, plan, drafts, suite: given }, { run, note }) {
      const trees = new Set(
        Object.keys(drafts)
          .sort()
          .map((name) => drafts[name]?.tree ?? start),
      );
      // A coder of the user's own may have given no draft.
      if (!trees.size) trees.add(start);
      const examineAll = async (suite: Suite): Promise<Evidence> => {
        const all: Evidence[] = [];
        for (const draft of trees) {
          const tree = await run.snapshots.graft(draft, suite.tree, suite.files);
          const evidence = await gatherEvidence(run.checker, {
            base,
            start,
            tree,
            checks,
            plan,
            acceptance: suite.files,
            canMend: suite.repairs === 0,
          });
          if (evidence.brokenSuite || !(evidence.failed || evidence.unproven || evidence.waivers.length))
            return evidence;
          all.push(evidence);
        }
        return all.reduce((best, other) => (compareRanks(rankOf(other), rankOf(best)) < 0 ? other : best));
      };

      let suite = given;
      let evidence = await examineAll(suite);
      if (evidence.brokenSuite && suite.repairs > 0) {
        await note(`the acceptance tests are still broken and are set aside: ${evidence.brokenSuite}`);
        suite = { ...suite, tree: start, files: [] };
        evidence = await examineAll(suite);
      }
      await run.record.add({ type: "evidence", evidence });
      return { candidate: evidence.tree, evidence, suite };
    },
  }),
);
