import { createHash } from "node:crypto";
import { END, START, StateGraph } from "@langchain/langgraph";
import { graph as basic } from "../graphs/basic.ts";
import { graph as code } from "../graphs/code.ts";
import { type Graph, runGraph } from "../runtime/drive.ts";
import { coder } from "../nodes/coder.ts";
import { defineNode } from "../runtime/define-node.ts";
import { snapshotFor } from "../nodes/prepare.ts";
import { Input, State } from "../state/graph-state.ts";
import { Plan } from "../state/plan.ts";
import { type Files, FINISHED, markdownTable, readRows, share, Workbench } from "./harness.ts";
import type { Flags } from "./main.ts";

const SEED = "tercet-1";
const TUNING_TASKS = 12;
const MEASURED_TASKS = 40;
// Short problems keep a run within hours on a CPU.
const MAX_PROMPT_CHARS = 330;

type Problem = Record<
  | "language"
  | "task_id"
  | "prompt"
  | "instruction"
  | "buggy_solution"
  | "test"
  | "example_test"
  | "entry_point",
  string
>;

interface Task {
  id: string;
  problem: Problem;
  file: string;
  start: Files;
  requirement: string;
}

interface Outcome {
  runId: string | null;
  solved: boolean;
  /** Whether the first iteration had solved it already. */
  solvedAtOnce: boolean;
  /** Whether the arm told its user that the work was done. */
  claimed: boolean;
  status: string;
  input: number;
  output: number;
  seconds: number;
}

function taskOf(problem: Problem, kind: "write" | "fix"): Task {
  const { language, entry_point: name } = problem;
  const file = language === "python" ? "solution.py" : "solution.js";
  const exported = language === "python" ? "" : `module.exports = { ${name} };\n`;
  const id = `${problem.task_id}/${kind}`;
  if (kind === "write")
    return {
      id,
      problem,
      file,
      start: {},
      requirement: `${problem.instruction}\nPut it in ${file}.${exported && ` Below the function, add: ${exported}`}`,
    };
  const requirement = `${name} in ${file} has a bug. Fix it, so that it does what its comment says.`;
  return {
    id,
    problem,
    file,
    start: { [file]: problem.prompt + problem.buggy_solution + exported },
    requirement,
  };
}

/** Four groups take turns, in an order that the seed fixes. No problem is both tuned on and measured. */
function chooseTasks(problems: Problem[], split: string | undefined): Task[] {
  const rank = (number: number): string => createHash("sha256").update(`${SEED}/${number}`).digest("hex");
  const short = problems.filter(
    ({ language, prompt }) => language === "python" && prompt.length <= MAX_PROMPT_CHARS,
  );
  const numbers = short
    .map(({ task_id }) => Number(task_id.split("/")[1]))
    .sort((a, b) => rank(a).localeCompare(rank(b)));
  return (split === "tune" ? numbers.slice(0, TUNING_TASKS) : numbers.slice(TUNING_TASKS)).map(
    (number, index) => {
      const name = `${index % 2 ? "JavaScript" : "Python"}/${number}`;
      return taskOf(
        problems.find((problem) => problem.task_id === name)!,
        index % 4 < 2 ? "write" : "fix",
      );
    },
  );
}

/** The same coder with all its tools, and nobody else. */
const coderAlone = new StateGraph({ state: State, input: Input })
  .addNode(...snapshotFor("alone"))
  .addNode("brief", ({ coders }) => ({
    plan: Plan.parse({ task_list: [{ id: 1, task: "Meet the requirement." }] }),
    // As one of several candidates, so that samples differ.
    ...(coders > 1 && { lane: "1" }),
  }))
  .addNode(...coder)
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

function passes(
  bench: Workbench,
  { file, problem }: Task,
  source: string | undefined,
  tests: string,
): Promise<boolean> {
  const hidden =
    problem.language === "python"
      ? `from solution import *\n${tests}\nprint("${FINISHED}")`
      : // These tests use console.assert, which exits 0 on failure.
        `console.assert = require("node:assert").ok;\nconst { ${problem.entry_point} } = require("./solution.js");\n${tests}\nconsole.log("${FINISHED}")`;
  const name = file.replace("solution", "hidden");
  return source
    ? bench.succeeds(
        { [file]: source, [name]: hidden },
        `${name.endsWith("py") ? "python3" : "node"} ${name}`,
      )
    : Promise.resolve(false);
}

async function attempt(
  bench: Workbench,
  graph: Graph,
  task: Task,
  options: { candidates?: number; maxIterations?: number } = {},
): Promise<Outcome & { source?: string }> {
  const startedAt = Date.now();
  const request = {
    requirement: task.requirement,
    dir: bench.project(task.start),
    checkTimeout: 30,
    timeout: 1700,
    ...options,
  };
  const { runId, status, usage } = await runGraph(graph, request, { host: bench.host });
  const seconds = (Date.now() - startedAt) / 1000;
  const source = await bench.keptFile(runId, task.file);
  const claimed = source !== undefined && status === (graph === code ? "pass" : "unverified");
  const solved = await passes(bench, task, source, task.problem.test);
  const first = graph === coderAlone ? source : await bench.keptFile(runId, task.file, "first");
  const solvedAtOnce = first === source ? solved : await passes(bench, task, first, task.problem.test);
  return {
    runId,
    solved,
    solvedAtOnce,
    claimed,
    status,
    input: usage.inputTokens,
    output: usage.outputTokens,
    seconds,
    source,
  };
}

/** Samples the lone coder until one passes the task's public examples, or `tokens` are spent. Then the first stands. */
async function resample(
  bench: Workbench,
  task: Task,
  first: Outcome & { source?: string },
  tokens: number,
): Promise<Outcome> {
  const total = { ...first };
  for (let sample = first; !(await passes(bench, task, sample.source, task.problem.example_test));) {
    if (total.input + total.output + first.input + first.output > tokens)
      return { ...total, solved: first.solved, claimed: false };
    sample = await attempt(bench, coderAlone, task, { candidates: 2 });
    for (const key of ["input", "output", "seconds"] as const) total[key] += sample[key];
    total.solved = sample.solved;
    if (!sample.input) throw new Error("The model service failed.");
  }
  return { ...total, claimed: true };
}

export default async function live(flags: Flags): Promise<void> {
  const bench = await Workbench.open(flags, "live");
  const tasks = chooseTasks(readRows<Problem>(flags, "tasks_humanevalpack"), flags.split).slice(
    0,
    Number(flags.limit ?? MEASURED_TASKS),
  );
  const options = {
    candidates: Number(flags.candidates ?? 1),
    maxIterations: Number(flags["max-iterations"] ?? 3),
  };
  const rows = await bench.rows("live", tasks, async (task): Promise<Record<string, Outcome>> => {
    const team = await attempt(bench, code, task, options);
    if (flags.only === "code") return { "graphs/code.ts": team };
    const alone = await attempt(bench, coderAlone, task);
    const resampled = await resample(bench, task, alone, team.input + team.output);
    return {
      "Coder alone": alone,
      "Coder resampled": resampled,
      "graphs/basic.ts": await attempt(bench, basic, task),
      "graphs/code.ts": team,
    };
  });

  const lines = Object.keys(rows[0] ?? {}).map((arm) => {
    const all = rows.flatMap((row) => row[arm] ?? []);
    const [claimed, solved] = [all.filter((one) => one.claimed), all.filter((one) => one.solved)];
    const mean = (key: "input" | "output" | "seconds"): string => {
      const average = all.reduce((sum, one) => sum + one[key], 0) / all.length;
      const variance = all.reduce((sum, one) => sum + (one[key] - average) ** 2, 0) / (all.length - 1);
      return `${average.toFixed(0)} ± ${(1.96 * Math.sqrt(variance / all.length)).toFixed(0)}`;
    };
    const falsePass = share(claimed.filter((one) => !one.solved).length, claimed.length);
    const falseFail = share(solved.filter((one) => !one.claimed).length, solved.length);
    return [
      arm,
      share(solved.length, all.length),
      all.filter((one) => one.solvedAtOnce).length,
      falsePass,
      falseFail,
      mean("input"),
      mean("output"),
      mean("seconds"),
    ];
  });
  console.log(
    markdownTable([
      ["Arm", "Solved", "At once", "False PASS", "False FAIL", "Tokens in", "Tokens out", "Seconds"],
      ...lines,
    ]),
  );
}
