import { graph } from "../graphs/code.ts";
import { runGraph } from "../runtime/drive.ts";
import type { Script } from "../state/chat.ts";
import { file, PASS, plan } from "../test/support/model-server.ts";
import { FINISHED, markdownTable, readRows, share, Workbench } from "./harness.ts";
import type { Flags } from "./main.ts";

type Problem = Record<"task_id" | "prompt" | "entry_point" | "test", string>;
type Solution = { task_id: string; sample: number; code: string; passed: boolean; status: string };
type Tests = { task_id: string; test_set: string; tests: string[] };
type TestModule = { task_id: string; sample: number; shape: string; source: string };
type Line = (string | number)[];

const HOLLOW_SHAPES = ["redefines_function", "functions_never_called", "empty"];

class Replay {
  private readonly problems: Map<string, Problem>;
  private readonly solutions: Solution[];
  private readonly bench: Workbench;
  private readonly flags: Flags;

  constructor(bench: Workbench, flags: Flags) {
    this.bench = bench;
    this.flags = flags;
    this.problems = new Map(
      readRows<Problem>(flags, "tasks_humaneval").map((problem) => [problem.task_id, problem]),
    );
    this.solutions = readRows<Solution>(flags, "solutions_gpt35");
  }

  private limited<T>(items: T[]): T[] {
    return items.slice(0, Number(this.flags.limit ?? items.length));
  }

  private solves(task: string, code: string | undefined): Promise<boolean> | boolean {
    const { prompt, test, entry_point } = this.problems.get(task)!;
    const hidden = `${prompt}\n${code}\n${test}\ncheck(${entry_point})\nprint("${FINISHED}")`;
    return code !== undefined && this.bench.succeeds({ "hidden.py": hidden }, "python3 hidden.py");
  }

  /** No review was recorded, so the reviewer says PASS to everything, and a tester that is asked again repeats itself. */
  private async play(
    task: string,
    codes: string[],
    tests: string,
  ): Promise<{ passed: boolean; kept?: string }> {
    const tester = file("test_solution.py", `from solution import *\n${tests}\n`);
    const script: Script = { planner: [plan()], tester: [tester, tester], reviewer: [PASS, PASS] };
    codes.forEach(
      (code, index) =>
        (script[codes.length > 1 ? `coder:${index + 1}` : "coder"] = [file("solution.py", `${code}\n`)]),
    );
    const request = {
      requirement: this.problems.get(task)!.prompt,
      dir: this.bench.project({}),
      candidates: codes.length,
      maxIterations: 1,
      checkTimeout: 5,
    };
    const { runId, status, message } = await runGraph(graph, request, { host: this.bench.host, script });
    if (!["pass", "fail", "unverified"].includes(status)) throw new Error(`${task}: ${message}`);
    return { passed: status === "pass", kept: await this.bench.keptFile(runId, "solution.py") };
  }

  async candidates(): Promise<Line[]> {
    const suites = readRows<Tests>(this.flags, "model_tests").filter(({ test_set }) => test_set === "gpt35");
    const items = this.limited(suites.map((suite) => ({ ...suite, id: suite.task_id })));
    const rows = await this.bench.rows("candidates", items, async ({ id, tests }) => {
      const samples = this.solutions.filter(({ task_id }) => task_id === id);
      const suite = tests
        .map((test, index) => `def test_${index}():\n${test.replace(/^/gm, "    ")}`)
        .join("\n");
      const { passed, kept } = await this.play(
        id,
        samples.map(({ code }) => code),
        suite,
      );
      return { passed, solved: await this.solves(id, kept) };
    });
    const usable = this.solutions.filter(({ code, status }) => code.trim() && status !== "syntax");
    const firsts = items.map(({ id }) => usable.find(({ task_id }) => task_id === id));
    const [passed, solved] = [rows.filter((row) => row.passed), rows.filter((row) => row.solved)];
    return [
      [
        "Solved by the first sample that compiles",
        share(firsts.filter((first) => first?.passed).length, rows.length),
      ],
      ["Solved by the candidate kept, of five", share(solved.length, rows.length)],
      ["Wrong, of those with PASS", share(passed.filter((row) => !row.solved).length, passed.length)],
      ["No PASS, of those solved", share(solved.filter((row) => !row.passed).length, solved.length)],
    ];
  }

  /** Each module meets a recorded wrong solution of its task, or else a function that returns nothing. */
  async hollowModules(): Promise<Line[]> {
    const modules = readRows<TestModule>(this.flags, "test_modules_gpt35").filter(({ shape }) =>
      HOLLOW_SHAPES.includes(shape),
    );
    const items = this.limited(
      modules.map((module) => ({ ...module, id: `${module.task_id}/${module.sample}` })),
    );
    const rows = await this.bench.rows("modules", items, async ({ task_id: task, source, shape }) => {
      const { prompt, entry_point } = this.problems.get(task)!;
      const wrong = this.solutions.find(
        ({ task_id, passed, code }) => task_id === task && !passed && code.includes(`def ${entry_point}`),
      );
      return { shape, passed: (await this.play(task, [wrong?.code ?? prompt], source)).passed };
    });
    return HOLLOW_SHAPES.map((shape) => {
      const own = rows.filter((row) => row.shape === shape);
      return [
        `PASS on wrong code, tests "${shape}"`,
        `${own.filter((row) => row.passed).length}/${own.length}`,
      ];
    });
  }
}

export default async function replay(flags: Flags): Promise<void> {
  const parts = new Replay(await Workbench.open(flags, "replay"), flags);
  const lines: Line[] = [["Replay", "Result"]];
  for (const name of ["hollowModules", "candidates"] as const) {
    if (!flags.only || flags.only === name) lines.push(...(await parts[name]()));
  }
  console.log(markdownTable(lines));
}
