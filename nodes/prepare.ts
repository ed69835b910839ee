import { setTimeout as sleep } from "node:timers/promises";
import type { Run } from "../runtime/run.ts";
import { freezeChecks } from "../verify/baseline.ts";
import { isUpgrade } from "../verify/given.ts";
import { outline } from "../agent/outline.ts";
import type { State, Update } from "../state/graph-state.ts";
import { listSome } from "../services/workspace/snapshots.ts";
import { NO_REQUIREMENT } from "../state/options.ts";
import { Plan } from "../state/plan.ts";
import type { Context } from "../runtime/context.ts";
import { defineNode, type Node } from "../runtime/define-node.ts";

const GRACE_MS = 3000;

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
      const { run } = context;
      // The sandbox is tried meanwhile. Whoever needs it reports a failure.
      const trying = graph === "code" && run.project.commands().catch(() => {});
      const state = await freshState(run, requirement).finally(() => trying);
      return { ...state, ...(await setUp?.(context, state.base)) };
    },
  });
}

/** Freezes the project's checks and starts them. They go on beside the planner, as does any build that finding them takes. */
async function withChecks({ run, note }: Context): Promise<Update> {
  const { project } = run;
  const commands = await project.commands();
  const { backend } = commands.sandbox;
  const { parent, givenTree } = run.spec;
  if (parent?.uncommitted && parent.tree === givenTree)
    await note(`beginning from HEAD, without your uncommitted work in ${parent.uncommitted}`);
  await note(backend.wrap ? `sandbox: ${backend.name}` : "no sandbox: checks run with your own rights");
  const surveyed = run.survey();
  const vet = async (): Promise<void> => {
    const checks = await freezeChecks(project);
    // Their values must be known, and so masked, before a model sees any file.
    const needs = [...checks, ...(await project.components())];
    await commands.surroundings.envFiles([...new Set(needs.flatMap(({ envFiles = [] }) => envFiles))]);
    // A check that lacks its program ends at once, and no model need be paid to learn that.
    if (checks.some((check) => commands.mayLackProgram(check)))
      await Promise.race([surveyed, sleep(GRACE_MS, undefined, { ref: false })]);
  };
  await Promise.race([vet(), project.slowWork.promise]);
  return { baseline: { failing: [], summary: "", isPending: true } };
}

export const prepare: Node<"prepare"> = snapshotFor("code", withChecks);

/** The same on the old tree of a check. The author's tree is the draft, and its files are the plan until there is one. */
export const prepareCheck: Node<"prepare"> = defineNode({
  name: "prepare",
  reads: [],
  opens: "check",
  async run(_, context) {
    const { run, note } = context;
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
      ...(await withChecks(context)),
      requirement,
      plan: Plan.parse({ task_list: [{ id: 1, task: "the change", files }], kind }),
      drafts: { coder: { tree } },
      // With no `askedAt` the tester stays blind: what its tests leave out goes to the reviewer.
      suite: { tree: base, files: [], repairs: 0, disputes: 0 },
      next: hasPlanner ? "plan" : "verify",
    };
  },
});
