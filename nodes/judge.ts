import { basename, dirname, join } from "node:path";
import { isTestPath, syntaxOf } from "../project/files.ts";
import { RUNNERS } from "../project/languages/index.ts";
import type { Context } from "../runtime/context.ts";
import { defineNode, joining, type Node } from "../runtime/define-node.ts";
import type { Run } from "../runtime/run.ts";
import { projectPath } from "../services/workspace/paths.ts";
import { decide, updateFor } from "../state/decision.ts";
import { type Evidence, needsReview, type Waiver } from "../state/evidence.ts";
import type { State, Suite, Update } from "../state/graph-state.ts";
import { findingsOf, outcomeOf } from "../state/findings.ts";
import { type Verdict, verdictOf } from "../state/verdict.ts";
import { gatherEvidence } from "../verify/gather.ts";
import { termsOf } from "../verify/subject.ts";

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

const READS = [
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
] as const;

type Judged = Pick<State, (typeof READS)[number] | "start" | "checks" | "plan">;

function verdictOn({ requirement, base, candidate, evidence, reviews, suite, seen }: Judged): Verdict {
  const [isChanged, hasFailed] = [candidate !== base, seen.includes(candidate)];
  return verdictOf({ requirement, evidence, reviews, isChanged, hasFailed, disputes: suite.disputes });
}

/** Completes early evidence with the whole suite. `hasNews` if the reviewer must rule on something that it has not seen. */
async function waitForSuite(
  run: Run,
  state: Judged,
  early: Evidence,
): Promise<{ evidence: Evidence; hasNews: boolean }> {
  const { start, candidate: tree, drafts, suite, iteration } = state;
  const drafted = await Array.fromAsync(Object.values(drafts), (draft) =>
    run.snapshots.changedPaths(start, draft.tree),
  );
  const subject = {
    ...state,
    ...termsOf(suite, iteration),
    tree,
    drafted: drafted.flat(),
    isConfirming: true,
  };
  const evidence = { ...(await gatherEvidence(run.checker, subject)), probes: early.probes };
  await run.record.add({ type: "evidence", evidence });
  const isSeen = ({ name, kind }: Waiver): boolean =>
    early.waivers.some((it) => it.name === name && it.kind === kind);
  const differs = evidence.failed > 0 || evidence.tree !== tree || !evidence.waivers.every(isSeen);
  return { evidence, hasNews: differs && needsReview(evidence) };
}

async function rule(state: Judged, { run, note }: Context): Promise<Update> {
  const { candidate, evidence } = state;
  const verdict = verdictOn(state);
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
}

/** Applies the PASS rule, then the retry policy. No model is asked. */
export const judge: Node<"judge"> = joining(
  defineNode({
    name: "judge",
    reads: [...READS, "start", "checks", "plan"],
    async run(state, context) {
      if (!state.evidence?.isPartial) return rule(state, context);
      // Without the whole suite, this is the best verdict that there is.
      if (verdictOn(state).is !== "unverified") {
        await context.run.checker.cancel();
        return rule(state, context);
      }
      const { evidence, hasNews } = await waitForSuite(context.run, state, state.evidence);
      const known = { evidence, candidate: evidence.tree };
      return { ...known, ...(hasNews ? { next: "review" } : await rule({ ...state, ...known }, context)) };
    },
  }),
);

/** The judge of a check. Only the tester can be sent back, so the first verdict on the change is the last. */
export const finalJudge: Node<"judge"> = defineNode({
  name: "judge",
  reads: READS,
  async run(state, { run, note }) {
    const { requirement, base, candidate: tree, reviews, suite } = state;
    const evidence = state.evidence!;
    const judged = {
      requirement,
      evidence,
      reviews,
      isChanged: true,
      hasFailed: false,
      disputes: suite.disputes,
    };
    const verdict = verdictOf(judged);
    // With the reviewer's own tests in the suite, nothing is left to dispute.
    const isConfirming = state.iteration > 0;
    if (!isConfirming && verdict.is === "bad-tests") {
      if (verdict.ruled.length) await note(verdict.why);
      return updateFor(decide(verdict, state, { maxIterations: 1, canEscalate: false }), verdict, state);
    }
    const backed = isConfirming ? suite : await withReviewersTests(run, state);
    if (backed.tree !== suite.tree) {
      const earlier = { tree: suite.tree, files: suite.files };
      return { next: "verify", iteration: 1, suite: { ...backed, earlier, repairs: 1 } };
    }

    const findings = findingsOf({
      ...judged,
      files: await run.snapshots.changedPaths(base, tree),
      isRefuted: suite.earlier !== undefined && !evidence.failed,
    });
    const outcome = outcomeOf(findings, evidence);
    await run.record.add({ type: "findings", findings });
    await run.record.add({
      type: "verdict",
      iteration: 1,
      tree,
      pass: outcome.status !== "fail",
      reasons: findings.filter(({ level }) => level === "error").map(({ message }) => message),
      waived: "waived" in verdict ? verdict.waived.map(({ name }) => name) : [],
    });
    return { next: "deliver", iteration: 1, best: { tree, rank: [] }, outcome, reviews: null, drafts: null };
  },
});
