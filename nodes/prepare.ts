import type { Run } from "../runtime/run.ts";
import { freezeChecks, runBaseline, whyDead } from "../verify/baseline.ts";
import { isUpgrade } from "../verify/given.ts";
import { outline } from "../agent/outline.ts";
import { describeCheck } from "../state/project.ts";
import { byId, isRed, passing } from "../state/tests.ts";
import type { State, Update } from "../state/graph-state.ts";
import { describeBaseline } from "../agent/briefing.ts";
import { listSome } from "../services/workspace/snapshots.ts";
import { NO_REQUIREMENT } from "../state/options.ts";
import { Plan } from "../state/plan.ts";
import type { Context } from "../runtime/context.ts";
import { defineNode, type Node } from "../runtime/define-node.ts";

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
    against: null,
    noModel: null,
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

/** Freezes the project's checks, and runs them on the folder as it was found. */
async function surveyed(base: string, { run, note }: Context): Promise<Update> {
  const { project, checker } = run;
  const { backend } = (await project.commands()).sandbox;
  const { parent, givenTree } = run.spec;
  if (parent?.uncommitted && parent.tree === givenTree)
    await note(`beginning from HEAD, without your uncommitted work in ${parent.uncommitted}`);
  await note(backend.wrap ? `sandbox: ${backend.name}` : "no sandbox: checks run with your own rights");
  const checks = await freezeChecks(project);
  const baseline = await runBaseline(checker, base, checks);
  for (const { check, results, isRecalled } of baseline) {
    const counts = `${passing(byId(results)).length} pass, ${results.filter(isRed).length} fail`;
    await note(`${describeCheck(check)}: ${counts}${isRecalled ? ", from an earlier run on this tree" : ""}`);
  }
  // One component that cannot run stands in the way only of a change that reaches it.
  const dead = await Array.fromAsync(
    baseline.filter(({ check }) => check.origin === "tests"),
    (ran) => whyDead(checker, base, ran),
  );
  if (dead[0] && dead.every(Boolean)) throw dead[0];
  for (const error of dead) if (error) await note(error.message);
  return { checks, baseline: describeBaseline(baseline) };
}

/** The snapshot and the baseline in one node, for a graph of your own. */
export const prepare: Node<"prepare"> = snapshotFor("code", (context, base) => surveyed(base, context));

async function pending({ project }: Run): Promise<Update> {
  await project.admit();
  return { baseline: { failing: [], summary: "", isPending: true } };
}

/** The snapshot alone. `survey` must follow it, beside the planner. */
export const prepareForSurvey: Node<"prepare"> = snapshotFor("code", async ({ run }) => pending(run));

export const survey: Node<"survey"> = defineNode({
  name: "survey",
  reads: ["base"],
  run: ({ base }, context) => surveyed(base, context),
});

/** The snapshot of a check, whose base is the old tree. The author's tree is the draft, and its files are the plan until there is one. */
export const prepareCheck: Node<"prepare"> = defineNode({
  name: "prepare",
  reads: [],
  opens: "check",
  async run(_, { run, note }) {
    const { requirement, model } = run.spec;
    const [base, tree] = [await run.base(), await run.given()];
    const isStated = requirement !== NO_REQUIREMENT;
    if (tree === base) {
      const message = "Nothing has changed. To judge earlier commits, give a base such as --base HEAD~1.";
      const outcome = { status: isStated ? "unverified" : "pass", message } as const;
      return { runId: run.id, against: null, noModel: null, base, best: null, next: "deliver", outcome };
    }
    const files = await run.snapshots.changedPaths(base, tree);
    await note(`judging ${listSome(files)}`);
    const hasPlanner = isStated && model !== false;
    const kind = isUpgrade(requirement, files) ? "upgrade" : "static";
    return {
      ...(await freshState(run, requirement)),
      ...(await pending(run)),
      requirement,
      plan: Plan.parse({ task_list: [{ id: 1, task: "the change", files }], kind }),
      drafts: { coder: { tree } },
      // With no `askedAt` the tester stays blind: what its tests leave out goes to the reviewer.
      suite: { tree: base, files: [], repairs: 0, disputes: 0 },
      next: hasPlanner ? "plan" : "verify",
    };
  },
});
