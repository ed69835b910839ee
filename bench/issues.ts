import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { existsSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { END, START, StateGraph } from "@langchain/langgraph";
import { showProgress } from "../apps/cli/progress.ts";
import { graph as code } from "../graphs/code.ts";
import { CODER, coderWith } from "../nodes/coder.ts";
import { snapshotFor } from "../nodes/prepare.ts";
import { defineNode } from "../runtime/define-node.ts";
import { type Graph, resumeGraph, runGraph } from "../runtime/drive.ts";
import { openRun } from "../runtime/open-run.ts";
import { changeOf, eventsOf, type RunEvent } from "../state/events.ts";
import { Input, State } from "../state/graph-state.ts";
import type { RunRequest } from "../state/options.ts";
import { Plan } from "../state/plan.ts";
import { isFinal, type RunResult } from "../state/result.ts";
import { declaredName, passing, byId } from "../state/tests.ts";
import { markdownTable, readRows, share, Workbench } from "./harness.ts";
import type { Flags } from "./main.ts";

const SEED = "tercet-2";
const MEASURED_TASKS = 12;
const TIMEOUT_MS = 1_800_000;

export interface Task extends Record<"id" | "problem_statement" | "gold_patch" | "test_patch", string> {
  fail_to_pass: string[];
  pass_to_pass: string[];
}

interface Row {
  runId: string;
  status: string;
  /** Whether the hidden tests accept the change that was kept, and the first that the coder made. */
  solved: boolean;
  solvedAtOnce: boolean;
  input: number;
  output: number;
}

/** The tasks that some recorded model got wrong, in an order that the seed fixes. */
function seededTasks(flags: Flags): Task[] {
  const hard = new Set(
    readRows<{ id: string; resolved: boolean }>(flags, "swe_patches").flatMap(({ id, resolved }) =>
      resolved ? [] : id,
    ),
  );
  const rank = ({ id }: Task): string => hash("sha256", `${SEED}/${id}`);
  return readRows<Task>(flags, "swe_tasks")
    .filter(({ id }) => hard.has(id))
    .sort((a, b) => rank(a).localeCompare(rank(b)));
}

/** The first tasks are measured, and the others are for tuning. */
export function chooseTasks(flags: Flags, measured: number = MEASURED_TASKS): Task[] {
  const order = seededTasks(flags);
  const tasks = flags.split === "tune" ? order.slice(measured) : order.slice(0, measured);
  return tasks.filter(({ id }) => !flags.only || flags.only.split(",").includes(id));
}

export function checkoutOf({ cases = "." }: Flags, { id }: Task): string {
  const dir = join(cases, id);
  if (!existsSync(dir)) throw new Error(`Prepare a checkout of ${id} in ${dir}.`);
  return realpathSync(dir);
}

/** A run that was cut off goes on where it stopped, so that no model call is paid for twice. */
export async function runOn(
  { host, folder }: Workbench,
  graph: Graph,
  task: Task,
  request: RunRequest,
  onStart?: (runId: string) => Promise<void>,
): Promise<RunResult> {
  const begun = join(folder, `begun-${hash("sha256", JSON.stringify([graph.name, request]))}`);
  const { onEvent: show, stop } = showProgress();
  const onEvent = async (event: RunEvent): Promise<void> => {
    show(event);
    if (event.type !== "start") return;
    writeFileSync(begun, event.runId);
    await onStart?.(event.runId);
  };
  const usual = {
    requirement: task.problem_statement,
    deliver: false,
    timeout: 3000,
    checkTimeout: TIMEOUT_MS / 1000,
  };
  const result = await (
    existsSync(begun)
      ? resumeGraph(graph, readFileSync(begun, "utf8"), { host, onEvent })
      : runGraph(graph, { ...usual, ...request }, { host, onEvent })
  ).finally(stop);
  if (isFinal(result)) rmSync(begun, { force: true });
  return result;
}

/** The same coder with all its tools, and nobody after it. */
const coderAlone = new StateGraph({ state: State, input: Input })
  .addNode(...snapshotFor("alone"))
  .addNode("brief", () => ({ plan: Plan.parse({ task_list: [{ id: 1, task: "Meet the requirement." }] }) }))
  .addNode(
    ...coderWith({
      ...CODER,
      system: CODER.system.replace(/Checks and a review.*/, "Nobody checks your work after you."),
    }),
  )
  .addNode(
    ...defineNode({
      name: "keep",
      reads: ["drafts"],
      async run({ drafts }, { run }) {
        await run.record.add({ type: "kept", tree: Object.values(drafts)[0]?.tree ?? "" });
        return {};
      },
    }),
  )
  .addEdge(START, "prepare")
  .addEdge("prepare", "brief")
  .addEdge("brief", "coder")
  .addEdge("coder", "keep")
  .addEdge("keep", END)
  .compile({ name: "alone" });

/** Whether each tree passes the maintainers' tests, in the sandbox. Those that their own fix fails here are left out. */
async function judge(bench: Workbench, task: Task, runId: string, trees: string[]): Promise<boolean[]> {
  const run = await openRun(bench.host, runId, { withoutModel: true });
  try {
    const base = await run.base();
    const patched = async (patch: string): Promise<string> => {
      using copy = await run.copy("hidden", base);
      execFileSync("patch", ["-sp1"], { cwd: copy.dir, input: patch });
      copy.touched = true;
      return await copy.snapshot();
    };
    const tests = await patched(task.test_patch);
    const paths = await run.snapshots.changedPaths(base, tests);
    const files = paths.filter((path) => /\/test_\w+\.py$/.test(path));
    const check = {
      runner: "pytest",
      command: `python3 -m pytest ${files.join(" ")}`,
      origin: "tests" as const,
    };
    const passedOn = async (tree: string): Promise<Set<string>> => {
      const { results } = await run.checker.job(
        await run.snapshots.graft(tree, tests, paths),
        { check },
        TIMEOUT_MS,
      );
      return new Set(passing(byId(results)).flatMap((id) => [id, declaredName(id)]));
    };
    const gold = await passedOn(await patched(task.gold_patch));
    if (!task.fail_to_pass.every((name) => gold.has(name)))
      throw new Error(`The fix of ${task.id} fails its own tests here.`);
    const required = new Set([...task.fail_to_pass, ...task.pass_to_pass]).intersection(gold);
    return await Array.fromAsync(trees, async (tree) => required.isSubsetOf(await passedOn(tree)));
  } finally {
    await run.close();
  }
}

async function attempt(bench: Workbench, graph: Graph, task: Task, dir: string): Promise<Row> {
  const { runId, status, usage, message } = await runOn(bench, graph, task, { dir });
  const events = await bench.host.store.events(runId ?? "");
  const kept = changeOf(events)?.tree;
  if (!runId || !kept) throw new Error(`${task.id}: ${message}`);
  const [solved = false, solvedAtOnce = false] = await judge(bench, task, runId, [
    kept,
    eventsOf(events, "verdict")[0]?.tree ?? kept,
  ]);
  return { runId, status, solved, solvedAtOnce, input: usage.inputTokens, output: usage.outputTokens };
}

/** Real issues, judged by tests that no model sees. `--cases` holds a checkout for each, named by its id. */
export default async function issues(flags: Flags): Promise<void> {
  const bench = await Workbench.open({ concurrency: "1", ...flags }, "issues");
  const tasks = chooseTasks(flags);
  const arms = Object.entries({ alone: coderAlone, graph: code }).filter(
    ([name]) => !flags.arms || flags.arms === name,
  );
  const lines = await Array.fromAsync(arms, async ([name, graph]) => {
    const rows = await bench.rows(name, tasks, (task) =>
      attempt(bench, graph, task, checkoutOf(flags, task)),
    );
    const claimed = rows.filter(({ status }) => graph === coderAlone || status === "pass");
    const solved = rows.filter((row) => row.solved);
    const mean = (key: "input" | "output"): number =>
      Math.round(rows.reduce((sum, row) => sum + row[key], 0) / rows.length);
    return [
      name,
      share(solved.length, rows.length),
      rows.filter((row) => row.solvedAtOnce).length,
      share(claimed.filter((row) => !row.solved).length, claimed.length),
      share(solved.filter((row) => !claimed.includes(row)).length, solved.length),
      mean("input"),
      mean("output"),
    ];
  });
  console.log(
    markdownTable([
      [
        "Arm",
        "Solved",
        "At once",
        "Wrong, of those claimed",
        "Refused, of those right",
        "Tokens in",
        "Tokens out",
      ],
      ...lines,
    ]),
  );
}
