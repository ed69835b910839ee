import { runProbe } from "../agent/probe.ts";
import { withSuite } from "../agent/shared-tests.ts";
import { defineNode, joining, type Node } from "../runtime/define-node.ts";
import { compareRanks, type Evidence, needsReview, rankOf } from "../state/evidence.ts";
import type { Suite } from "../state/graph-state.ts";
import { gatherEvidence } from "../verify/gather.ts";
import { type Subject, termsOf } from "../verify/subject.ts";

/** Runs the checks on each draft, and makes the one that fares best the candidate. No model is asked. */
function verifierWith(manner: Pick<Subject, "isEarly">): Node<"verifier"> {
  return joining(
    defineNode({
      name: "verifier",
      reads: ["requirement", "base", "start", "checks", "plan", "drafts", "suite", "iteration"],
      async run({ drafts, suite: given, iteration, ...task }, { run, note }) {
        const { base, start } = task;
        const { graph, givenTree, model } = run.spec;
        const authors = graph === "check" && { given: givenTree, isReviewed: model !== false };
        const trees = new Set(
          Object.keys(drafts)
            .sort()
            .map((name) => drafts[name]?.tree ?? start),
        );
        // A coder of the user's own may have given no draft.
        if (!trees.size) trees.add(start);
        const examineAll = async (suite: Suite): Promise<{ draft: string; evidence: Evidence }> => {
          const all = [];
          for (const draft of trees) {
            if (all.length) await run.checker.cancel();
            const evidence = await gatherEvidence(run.checker, {
              ...task,
              ...authors,
              ...manner,
              ...termsOf(suite, iteration),
              tree: await withSuite(run, draft, start, suite),
              drafted: await run.snapshots.changedPaths(start, draft),
            });
            if (evidence.brokenSuite || !(evidence.failed || evidence.unproven || evidence.waivers.length))
              return { draft, evidence };
            all.push({ draft, evidence });
          }
          return all.reduce((best, other) =>
            compareRanks(rankOf(other.evidence), rankOf(best.evidence)) < 0 ? other : best,
          );
        };

        let suite = given;
        let { draft, evidence } = await examineAll(suite);
        while (evidence.brokenSuite && suite.repairs > 0) {
          const which = suite.earlier ? "added" : "acceptance";
          await note(`the ${which} tests are still broken and are set aside: ${evidence.brokenSuite}`);
          suite = { ...suite, ...(suite.earlier ?? { tree: start, files: [] }), earlier: undefined };
          ({ draft, evidence } = await examineAll(suite));
        }
        if (needsReview(evidence) && !evidence.failed) {
          const second = [...trees].find((other) => other !== draft);
          const hasOld = (await run.snapshots.changes(base, evidence.tree)).some(({ before }) => before);
          const others = { ...(hasOld && { old: base }), ...(second && { "other coder's": second }) };
          evidence = { ...evidence, probes: await runProbe(run, evidence.tree, others) };
        }
        await run.record.add({ type: "evidence", evidence });
        return { candidate: evidence.tree, evidence, suite };
      },
    }),
  );
}

export const verifier: Node<"verifier"> = verifierWith({});
/** It leaves a long suite running beside the review, for the judge to wait for. */
export const earlyVerifier: Node<"verifier"> = verifierWith({ isEarly: true });
