import type { Run } from "../runtime/run.ts";
import { freezeChecks, runBaseline, whyDead } from "../verify/baseline.ts";
import { outline } from "../agent/outline.ts";
import { describeCheck } from "../state/project.ts";
import { byId, isRed, passing } from "../state/tests.ts";
import type { State, Update } from "../state/graph-state.ts";
import { describeFailures } from "../agent/briefing.ts";
import type { Context } from "../runtime/context.ts";
import { defineNode, type Node } from "../runtime/define-node.ts";

const MAX_FAILING = 40;

/** Every field gets a value, since Studio reuses a thread's state for its next run. */
async function freshState(run: Run, requirement: string): Promise<Update & Pick<State, "base">> {
  const base = await run.base();
  const files = await run.snapshots.files(base);
  using copy = await run.copy("reading", base);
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
    const { project, checker } = run;
    const [state, commands] = await Promise.all([freshState(run, requirement), project.commands()]);
    const { backend } = commands.sandbox;
    await note(backend.wrap ? `sandbox: ${backend.name}` : "no sandbox: checks run with your own rights");
    const checks = await freezeChecks(project);
    const baseline = await runBaseline(checker, state.base, checks);
    for (const { check, results } of baseline)
      await note(
        `${describeCheck(check)}: ${passing(byId(results)).length} pass, ${results.filter(isRed).length} fail`,
      );
    // One component that cannot run stands in the way only of a change that reaches it.
    const dead = await Array.fromAsync(
      baseline.filter(({ check }) => check.origin === "tests"),
      (ran) => whyDead(checker, state.base, ran),
    );
    if (dead[0] && dead.every(Boolean)) throw dead[0];
    for (const error of dead) if (error) await note(error.message);

    const failing = baseline.flatMap(({ results }) => results.filter(isRed));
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
