import { RUNNERS } from "../project/languages/index.ts";
import { flawOf } from "../verify/suite.ts";
import type { Run } from "../runtime/run.ts";
import { isTestPath, projectPath } from "../services/workspace/paths.ts";
import type { Suite } from "../state/graph-state.ts";
import { decide, JUDGED, type Judged, objections, splitWaivers, upheldDisputes } from "../state/verdict.ts";
import { defineNode, joining, type Node } from "../runtime/define-node.ts";

/** Adds the tests that reviewers supplied with blocking findings. One that is unusable is left out. */
async function withReviewersTests(run: Run, { reviews, suite, candidate }: Judged): Promise<Suite> {
  const tests = Object.values(reviews).flatMap(({ findings }) =>
    findings.flatMap(({ blocking, test }) => (blocking && test) || []),
  );
  if (!tests.length) return suite;
  using copy = await run.copy("checks", suite.tree);
  const taken = await run.snapshots.files(candidate);
  const files = [...suite.files];
  for (const { path: given, content } of tests) {
    try {
      let path = projectPath(given, run.spec.dir);
      while (taken.includes(path) || files.includes(path))
        path = path.replace(/(_test|\.test|\.spec)?\.\w+$/, "_review$&");
      if (!isTestPath(path) || !RUNNERS.some(({ testFile }) => testFile.test(path)) || flawOf(path, content))
        continue;
      copy.write(path, content);
      files.push(path);
    } catch {
      // The finding stands without its test.
    }
  }
  return { ...suite, tree: await copy.snapshot(), files };
}

/** Applies the PASS rule to the evidence and to every review. No model is asked. */
export const judge: Node<"judge"> = joining(
  defineNode({
    name: "judge",
    reads: JUDGED,
    async run(state, { run, note }) {
      const { evidence, suite, candidate } = state;
      // A fault in the acceptance tests is not the coder's, and costs no iteration.
      if (evidence?.brokenSuite) {
        return {
          next: "mend",
          reviews: null,
          feedback: evidence.brokenSuite,
          suite: { ...suite, repairs: suite.repairs + 1 },
        };
      }
      const rulings = upheldDisputes(state).map(
        ({ name, quote, reason }) => `${name} is ruled wrong by "${quote}". ${reason}`,
      );
      if (rulings.length) {
        for (const ruling of rulings) await note(ruling);
        const feedback = `${rulings.join("\n")}\nCorrect or remove those tests, and leave the others as they are.`;
        return { next: "mend", reviews: null, feedback, suite: { ...suite, disputes: suite.disputes + 1 } };
      }

      const decision = decide(state, {
        maxIterations: run.spec.maxIterations,
        canEscalate: run.model.canEscalate,
      });
      const pass = decision.outcome !== undefined && decision.outcome?.status !== "fail";
      const waived = splitWaivers(state).confirmed.map(({ name }) => name);
      await run.record.add({
        type: "verdict",
        iteration: decision.iteration,
        tree: candidate,
        pass,
        reasons: objections(state),
        waived,
      });
      const goesOn = decision.next !== "deliver" && evidence;
      return {
        ...decision,
        reviews: null,
        drafts: null,
        suite: goesOn ? await withReviewersTests(run, state) : suite,
      };
    },
  }),
);
