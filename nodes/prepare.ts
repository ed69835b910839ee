import type { Run } from "../runtime/run.ts";
import { isRed } from "../verify/trial.ts";
import { outline } from "../project/outline.ts";
import type { TestResult } from "../state/evidence.ts";
import type { State, Update } from "../state/graph-state.ts";
import { describeFailures } from "../agent/briefing.ts";
import type { Context } from "../runtime/context.ts";
import { defineNode, type Node } from "../runtime/define-node.ts";

const MAX_FAILING = 40;

/** Every field gets a value, since Studio reuses a thread's state for its next run. */
async function freshState(run: Run, requirement: string): Promise<Update & Pick<State, "base">> {
  const base = await run.base();
  const files = await run.snapshots.files(base);
  using copy = await run.copy("checks", base);
  return {
    dir: null,
    maxIterations: null,
    approve: null,
    out: null,
    data: null,
    drafts: null,
    parts: null,
    reviews: null,
    evidence: null,
    best: null,
    outcome: null,
    iteration: 0,
    seen: [],
    feedback: "",
    next: "plan",
    runId: run.id,
    coders: run.spec.candidates,
    base,
    start: base,
    candidate: base,
    outline: files.length ? await outline(copy, files, requirement) : "",
    checks: [],
    baseline: { failing: [], summary: "" },
    suite: { tree: base, files: [], repairs: 0, disputes: 0 },
    stall: { failures: "", count: 0 },
  };
}

/** Takes a private snapshot of the folder, and runs no checks. `setUp` may add to the starting state. */
export function snapshotFor(
  graph: string,
  setUp?: (context: Context, base: string) => Promise<Update>,
): Node<"prepare"> {
  return defineNode({
    name: "prepare",
    reads: ["requirement"],
    opens: graph,
    async run({ requirement }, context) {
      const state = await freshState(context.run, requirement);
      return { ...state, ...(await setUp?.(context, state.base)) };
    },
  });
}

/** Takes the snapshot, freezes the project's checks and runs them once, all before any model call. */
export const prepare: Node<"prepare"> = defineNode({
  name: "prepare",
  reads: ["requirement"],
  opens: "code",
  async run({ requirement }, { run, note }) {
    const [state, sandbox] = await Promise.all([freshState(run, requirement), run.requireSandbox()]);
    await note(
      sandbox.backend ? `sandbox: ${sandbox.backend.name}` : "no sandbox: checks run with your own rights",
    );
    const checks = await run.checker.detect(state.base);
    let failing: TestResult[] = [];
    for (const check of checks) {
      const { results } = await run.checker.baseline(state.base, check);
      const red = results.filter(isRed);
      failing = failing.concat(red);
      await note(
        `${check.command}: ${results.filter(({ status }) => status === "pass").length} pass, ${red.length} fail`,
      );
    }
    const listed = failing
      .slice(0, MAX_FAILING)
      .map(({ id, message = "" }) => ({ id, message: message.slice(-600) }));
    return {
      ...state,
      checks,
      baseline: { failing: listed.map(({ id }) => id), summary: describeFailures(listed, failing.length) },
    };
  },
});
