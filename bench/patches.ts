import { hash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pLimit, { type LimitFunction } from "p-limit";
import { signatures } from "../agent/tools/signatures.ts";
import { checkGraph } from "../graphs/check.ts";
import { blindPlanner } from "../nodes/planner.ts";
import { tester } from "../nodes/tester.ts";
import type { Node } from "../runtime/define-node.ts";
import { checkedSettings } from "../runtime/open-run.ts";
import type { Run } from "../runtime/run.ts";
import { git } from "../services/workspace/git.ts";
import { Snapshots } from "../services/workspace/snapshots.ts";
import { eventsOf } from "../state/events.ts";
import { describeFinding, type Finding } from "../state/findings.ts";
import type { State } from "../state/graph-state.ts";
import { isFinal, type RunResult } from "../state/result.ts";
import { declaredName } from "../state/tests.ts";
import { signaturesOf } from "../verify/given.ts";
import { markdownTable, readRows, share, Workbench } from "./harness.ts";
import { checkoutOf, chooseTasks, runOn, type Task } from "./issues.ts";
import type { Flags } from "./main.ts";

const MEASURED_TASKS = 14;

interface Recorded extends Record<"id" | "model" | "patch", string> {
  resolved: boolean;
}

interface Patch extends Recorded {
  task: Task;
}

/** Each task's first patch comes before any second, so that runs side by side do not wait for the same blind roles. */
function choosePatches(flags: Flags): Patch[] {
  const recorded = Map.groupBy(readRows<Recorded>(flags, "swe_patches"), ({ id }) => id);
  return chooseTasks(flags, MEASURED_TASKS)
    .flatMap((task) =>
      recorded.get(task.id)!.map((row, at) => ({ ...row, task, at, id: `${task.id}/${at}-${row.model}` })),
    )
    .sort((a, b) => a.at - b.at);
}

const turns = new Map<string, LimitFunction>();

/**
 * A blind role, whose first work on a task is kept in `folder` and serves the task's other patches. A plan that drew on
 * a patch's new signatures serves only those with the same.
 */
function shared<Name extends string>(folder: string, [name, action, options]: Node<Name>): Node<Name> {
  const once: Node<Name>[1] = async (state, config) => {
    const run: Run = config.configurable?.tercetRun;
    const fileFor = (...more: string[]): string => {
      const plan = name === "tester" && state.plan;
      return join(folder, `${name}-${hash("sha256", JSON.stringify([state.base, plan, more]))}.json`);
    };
    const own = fileFor(...(await signaturesOf(run.snapshots, state.base, await run.given())));
    const kept = [fileFor(), own].find((file) => existsSync(file));
    if (kept) {
      const { update, probe }: { update: Partial<State>; probe?: string } = JSON.parse(
        readFileSync(kept, "utf8"),
      );
      if (update.plan) await run.record.add({ type: "plan", plan: update.plan });
      if (probe) await run.record.put("probe", probe);
      return update;
    }
    const update = await action(state, config);
    const hasLooked = eventsOf(await run.store.events(run.id), "call").some(
      ({ node, reply }) => node === name && reply.toolCalls.some((call) => call.name === signatures.name),
    );
    mkdirSync(folder, { recursive: true });
    writeFileSync(
      hasLooked ? own : fileFor(),
      JSON.stringify({ update, probe: await run.record.get("probe") }),
    );
    return update;
  };
  const inTurn: Node<Name>[1] = (state, config) =>
    state.next === "mend" || state.next === "extend"
      ? action(state, config)
      : turns.getOrInsertComputed(name + state.base, () => pLimit(1))(once, state, config);
  return [name, inTurn, options];
}

/** The checkout, and the same with the patch, as snapshots. The folder itself is not touched. */
async function treesOf(home: string, dir: string, { id, patch }: Patch): Promise<Record<string, string>> {
  const snapshots = new Snapshots(home, dir);
  const baseTree = await snapshots.capture(dir);
  const index = join(snapshots.gitDir, `index-${hash("sha256", id)}`);
  try {
    await git(snapshots.gitDir, ["read-tree", baseTree], { index });
    // Some were recorded without their last blank lines.
    await git(snapshots.gitDir, ["apply", "--cached", "--recount"], {
      index,
      input: patch.replace(/\n?$/, "\n"),
    });
    return { baseTree, givenTree: await snapshots.writeTree(index) };
  } finally {
    rmSync(index, { force: true });
  }
}

/** Results are stored by tree, so those of the task's earlier runs spare this one the tests of the old code. */
async function inheritResults({ host: { store } }: Workbench, dir: string, runId: string): Promise<void> {
  for (const { result } of (await store.list()).filter(
    (earlier) => earlier.dir === dir && earlier.result.runId !== runId,
  ))
    for (const { name, data } of await store.blobs(result.runId!, "results/%"))
      await store.putBlob(runId, name, data);
}

/** Whether all that fails is old tests which the maintainers' own fix outdated too. */
function leavesOutdatedTests({ task }: Patch, { findings = [] }: RunResult): boolean {
  const errors = findings.filter(({ level }) => level === "error");
  const isOutdated = ({ kind, file = "\0", test = "" }: Finding): boolean =>
    kind === "regression" &&
    task.test_patch.includes(file) &&
    ![test, declaredName(test)].some((name) => task.pass_to_pass.includes(name));
  return errors.length > 0 && errors.every(isOutdated);
}

function summarise(mode: string, patches: Patch[], results: RunResult[]): (string | number)[] {
  const of = (resolved: boolean, ...statuses: string[]): string => {
    const all = results.filter((_, at) => patches[at]!.resolved === resolved);
    return share(all.filter(({ status }) => statuses.includes(status)).length, all.length);
  };
  const mean = (key: "calls" | "inputTokens" | "outputTokens"): number =>
    Math.round(results.reduce((sum, { usage }) => sum + usage[key], 0) / results.length);
  return [
    mode,
    ...[of(false, "pass"), of(true, "fail", "unverified"), of(false, "fail"), of(true, "fail")],
    patches.filter((patch, at) => patch.resolved && leavesOutdatedTests(patch, results[at]!)).length,
    ...[mean("calls"), mean("inputTokens"), mean("outputTokens")],
  ];
}

/** `check` on recorded patches for real issues, beside what the hidden tests said. `--cases` is as for `issues`. */
export default async function patches(flags: Flags): Promise<void> {
  const bench = await Workbench.open({ concurrency: "1", ...flags }, "patches");
  const chosen = choosePatches(flags).slice(0, Number(flags.limit ?? Infinity));
  const blind = join(bench.folder, "blind");
  const roles = { planner: shared(blind, blindPlanner), tester: shared(blind, tester) };
  const graph = checkGraph(roles).compile({ name: "check" });
  const modes = ["no-model", "model"].filter((mode) => flags.arms?.split(",").includes(mode) ?? true);
  if (!modes.length) throw new Error("--arms takes model, no-model or both.");
  if (!chosen.length) throw new Error("No such task in this split. See --only and --split.");
  // A check would go on without a key.
  if (modes.includes("model")) await checkedSettings(bench.host, undefined);
  const lines = await Array.fromAsync(modes, async (mode) => {
    const results = await bench.rows(mode, chosen, async (patch) => {
      const dir = checkoutOf(flags, patch.task);
      const trees = await treesOf(bench.host.store.home, dir, patch);
      const request = { dir, ...trees, model: mode === "model" };
      const result = await runOn(bench, graph, patch.task, request, (id) => inheritResults(bench, dir, id));
      if (!isFinal(result)) throw new Error(`${patch.id}: ${result.message}`);
      return { ...result, resolved: patch.resolved };
    });
    // It may be the label that is wrong, so each refusal of an accepted patch is shown with its reason.
    for (const [at, { runId, status, findings: [first] = [] }] of results.entries())
      if (first && chosen[at]!.resolved && (mode === "model" ? status !== "pass" : status === "fail"))
        console.log(`${mode}: ${chosen[at]!.id} is ${status} in run ${runId}\n${describeFinding(first)}\n`);
    return summarise(mode, chosen, results);
  });
  const head = ["Mode", "Wrong, with PASS", "Right, without PASS", "Wrong, with FAIL", "Right, with FAIL"];
  console.log(
    markdownTable([[...head, "Of those, for outdated tests", "Calls", "Tokens in", "Tokens out"], ...lines]),
  );
}
