import { basename, dirname, join } from "node:path";
import { isTestPath, syntaxOf } from "../project/files.ts";
import { RUNNERS } from "../project/languages/index.ts";
import { defineNode, joining, type Node } from "../runtime/define-node.ts";
import type { Run } from "../runtime/run.ts";
import { projectPath } from "../services/workspace/paths.ts";
import { decide, updateFor } from "../state/decision.ts";
import type { State, Suite } from "../state/graph-state.ts";
import { verdictOf } from "../state/verdict.ts";

/** A name like that of `path` which no file has, and which its runner still takes for a test. */
function freeName(path: string, taken: string[]): string {
  const numbered = (count: number): string =>
    join(
      dirname(path),
      basename(path).replace(/(_test|\.test|\.spec|Test)?(\.\w+)?$/, `_review${count > 1 ? count : ""}$&`),
    );
  return (
    [path, ...taken.map((_, index) => numbered(index + 1))].find((name) => !taken.includes(name)) ?? path
  );
}

/** Adds the tests that reviewers supplied with blocking findings. One that is unusable is left out. */
async function withReviewersTests(
  run: Run,
  { reviews, suite, candidate }: Pick<State, "reviews" | "suite" | "candidate">,
): Promise<Suite> {
  const tests = Object.values(reviews).flatMap(({ findings }) =>
    findings.flatMap(({ blocking, test }) => (blocking && test) || []),
  );
  if (!tests.length) return suite;
  using copy = await run.copy("reading", suite.tree);
  const existing = await run.snapshots.files(candidate);
  const files = [...suite.files];
  for (const { path: given, content } of tests) {
    try {
      const path = freeName(projectPath(given, run.spec.dir), [...existing, ...files]);
      const { tests: declared, asserts } = await syntaxOf(path, content);
      if (!isTestPath(path) || !RUNNERS.some((runner) => runner.takes(path)) || !declared.length || !asserts)
        continue;
      copy.write(path, await run.secrets.restore(content));
      files.push(path);
    } catch {
      // The finding stands without its test.
    }
  }
  return { ...suite, tree: await copy.snapshot(), files };
}

/** Applies the PASS rule, then the retry policy. No model is asked. */
export const judge: Node<"judge"> = joining(
  defineNode({
    name: "judge",
    reads: [
      "requirement",
      "base",
      "drafts",
      "candidate",
      "evidence",
      "reviews",
      "suite",
      "iteration",
      "seen",
      "stall",
      "best",
    ],
    async run(state, { run, note }) {
      const { requirement, base, candidate, evidence, reviews, suite, seen } = state;
      const verdict = verdictOf({
        requirement,
        evidence,
        reviews,
        isChanged: candidate !== base,
        hasFailed: seen.includes(candidate),
        disputes: suite.disputes,
      });
      const decision = decide(verdict, state, {
        maxIterations: run.spec.maxIterations,
        canEscalate: run.model.canEscalate,
      });
      const update = updateFor(decision, verdict, state);
      if (verdict.is === "bad-tests" && verdict.ruled.length) await note(verdict.why);
      if (verdict.is === "bad-tests" || verdict.is === "too-few-tests") return update;
      await run.record.add({
        type: "verdict",
        iteration: state.iteration + 1,
        tree: candidate,
        pass: "outcome" in decision && decision.outcome.status !== "fail",
        reasons: verdict.is === "fail" ? verdict.objections : [],
        waived: verdict.waived.map(({ name }) => name),
      });
      if ("outcome" in decision || !evidence) return update;
      const tests = evidence.failures.filter(({ kind }) => kind === "acceptance").map(({ id }) => id);
      const extended = await withReviewersTests(run, state);
      return {
        ...update,
        suite: {
          ...extended,
          earlier: undefined,
          ...(tests.length > 0 && { shown: { tests, tree: extended.tree } }),
        },
      };
    },
  }),
);
