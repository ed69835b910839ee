import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { type Reply, type Request, startModelServer } from "../test/support/model-server.ts";
import { type Files, markdownTable, median, writeFiles } from "./harness.ts";
import type { Flags } from "./main.ts";
import { TERCET, timed } from "./timing.ts";

const ROUNDS = 5;
/** deepseek-flash at peak, in dollars per million tokens, with no cache hits for either side. */
const PRICE = { input: 0.3, output: 1.2 };

const TARGETS: Record<string, string> = {
  "Input tokens": "0.5×",
  "Start to first request, s": "0.5×",
  "Own CPU, s": "0.5×",
  "CPU with children, s": "0.8×",
  "Peak memory, MiB": "0.7×",
};

interface Task {
  requirement: string;
  start: Files;
  /** A task either writes files or makes one edit. */
  solution?: Files;
  edit?: { path: string; old_text: string; new_text: string };
}

const OWN_TASKS: Record<string, Task> = {
  "JS fix": {
    requirement: "median in stats.js is wrong for lists of even length; make the failing test pass",
    start: {
      "package.json": '{ "type": "module", "scripts": { "test": "node --test" } }\n',
      "stats.js":
        "export function median(values) {\n  const sorted = values.toSorted((a, b) => a - b);\n  const middle = sorted.length >> 1;\n  return sorted[middle];\n}\n",
      "stats.test.js":
        'import assert from "node:assert";\nimport { test } from "node:test";\nimport { median } from "./stats.js";\n\n' +
        'test("odd", () => assert.equal(median([3, 1, 2]), 2));\ntest("even", () => assert.equal(median([4, 1, 2, 3]), 2.5));\n',
    },
    edit: {
      path: "stats.js",
      old_text: "return sorted[middle];",
      new_text: "return sorted.length % 2 ? sorted[middle] : (sorted[middle - 1] + sorted[middle]) / 2;",
    },
  },
};

/** What Tercet's tester is asked for beyond a task's own tests: the criteria, through the command line. */
const commandTests = (program: string): string => `import subprocess, sys, unittest


def run(*args):
    return subprocess.run([sys.executable, "${program}", *args], capture_output=True, text=True)


class CommandTest(unittest.TestCase):
    def test_c1_adds(self):
        self.assertEqual(float(run("2", "+", "3").stdout), 5)

    def test_c2_unknown_operator(self):
        self.assertIn("operator", run("2", "?", "3").stderr)
`;

const isTest = (path: string): boolean => /(^|\/)test_|\.test\./.test(path);
const asText = (files: [string, string][]): Reply => ({
  text: files.map(([path, content]) => `${path}\n\`\`\`\n${content}\`\`\``).join("\n"),
});

/** Each side plays the shortest ordinary path that its own prompt asks for. */
function tercetReply({ solution = {}, edit, start }: Task, request: Request): Reply {
  const files = Object.entries(solution);
  const sources = files.filter(([path]) => !isTest(path));
  if (request.role === "tester")
    return asText([
      ...files.filter(([path]) => isTest(path)),
      ["test_command.py", commandTests(sources[0]![0])],
    ]);
  if (request.role === "reviewer") return { text: '{"verdict":"PASS","findings":[]}' };
  if (request.role === "coder")
    return edit ? { text: "DONE", calls: [["edit_file", edit]] } : asText(sources);
  const task = {
    id: 1,
    task: edit ? "Correct the faulty expression" : "Write the program",
    priority: "high",
    files: edit ? [edit.path] : sources.map(([path]) => path),
  };
  const plan = edit
    ? {
        criteria: ["The failing test passes"],
        goal_tests: request.text.match(/^\S+::.*/gm) ?? Object.keys(start).filter(isTest),
      }
    : {
        criteria: ["Each operation gives the right result", "Bad input is reported as an error"],
        interface: sources.map(([path, text]) => `${path}: ${text.match(/(?<=^def )[^:]+/gm)?.join(", ")}`),
      };
  return { text: JSON.stringify({ task_list: [task], ...plan }) };
}

function piReplies({ solution = {}, edit, start }: Task): Reply[] {
  const test: Reply = {
    calls: [["bash", { command: start["package.json"] ? "node --test" : "python3 -m unittest" }]],
  };
  const change: Reply[] = edit
    ? [
        { calls: [["read", { path: edit.path }]] },
        {
          calls: [["edit", { path: edit.path, edits: [{ oldText: edit.old_text, newText: edit.new_text }] }]],
        },
      ]
    : [{ calls: Object.entries(solution).map(([path, content]) => ["write", { path, content }]) }];
  return [...change, test, { text: "Done. The tests pass." }];
}

async function measure(task: Task, pi: string | undefined): Promise<Record<string, number>> {
  const folder = mkdtempSync(join(tmpdir(), "tercet-peers-"));
  const [home, dir] = [writeFiles(join(folder, "home"), {}), writeFiles(join(folder, "project"), task.start)];
  if (task.edit) spawnSync("git", ["init", "--quiet"], { cwd: dir });
  const mock = await startModelServer((request, index) =>
    pi ? (piReplies(task)[index] ?? {}) : tercetReply(task, request),
  );
  const provider = { baseUrl: mock.url, api: "openai-completions", apiKey: "x", models: [{ id: "mock" }] };
  writeFiles(home, { ".pi/agent/models.json": JSON.stringify({ providers: { mock: provider } }) });
  const env = {
    HOME: home,
    PI_OFFLINE: "1",
    PI_SKIP_VERSION_CHECK: "1",
    PI_TELEMETRY: "0",
    OPENAI_BASE_URL: mock.url,
    OPENAI_MODEL: "mock",
  };

  const args = pi ? [pi, "--model", "mock/mock", "-p", task.requirement] : [TERCET, "run", task.requirement];
  const { startedAt, seconds, ownCpu, cpu, megabytes } = await timed([process.execPath, ...args], {
    cwd: dir,
    env,
  });
  mock.close();
  rmSync(folder, { recursive: true });

  const input = mock.requests.reduce(
    (sum, { body }) => sum + countTokens(JSON.stringify(body.messages) + JSON.stringify(body.tools ?? "")),
    0,
  );
  const output = mock.requests.reduce(
    (sum, { reply }) =>
      sum + countTokens((reply?.text ?? "") + (reply?.calls ? JSON.stringify(reply.calls) : "")),
    0,
  );
  return {
    "Input tokens": input,
    "Output tokens": output,
    "Cost, $ per 1,000 runs": (input * PRICE.input + output * PRICE.output) / 1000,
    // The tester's first call runs beside the coder's.
    "Calls on the critical path": mock.requests.length - Math.min(1, mock.of("tester").length),
    "Start to first request, s": ((mock.requests[0]?.at ?? NaN) - startedAt) / 1000,
    "Whole run, s": seconds,
    "Own CPU, s": ownCpu,
    "CPU with children, s": cpu,
    "Peak memory, MiB": megabytes,
  };
}

export default async function peers(flags: Flags): Promise<void> {
  const tasks: Record<string, Task> = {
    ...(flags.tasks && JSON.parse(readFileSync(flags.tasks, "utf8"))),
    ...OWN_TASKS,
  };
  const columns: Record<string, string>[] = [];
  for (const task of Object.values(tasks)) {
    const [ours, theirs]: Record<string, number>[][] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      ours?.push(await measure(task, undefined));
      if (flags.pi) theirs?.push(await measure(task, flags.pi));
    }
    const cell = (name: string): string => {
      const [a = NaN, b = NaN] = [ours, theirs].map((rounds = []) =>
        median(rounds.map((round) => round[name] ?? NaN)),
      );
      const shown = (value: number): string =>
        value > 50 || Number.isInteger(value) ? value.toFixed(0) : value.toFixed(2);
      return flags.pi ? `${shown(a)} / ${shown(b)} = ${(a / b).toFixed(2)}×` : shown(a);
    };
    columns.push(Object.fromEntries(Object.keys(ours?.[0] ?? {}).map((name) => [name, cell(name)])));
  }
  const rows = Object.keys(columns[0] ?? {}).map((name) => [
    name,
    ...columns.map((column) => column[name] ?? ""),
    TARGETS[name] ?? "",
  ]);
  console.log(
    markdownTable([
      [`Tercet${flags.pi ? " / pi" : ""}, Node ${process.versions.node}`, ...Object.keys(tasks), "Target"],
      ...rows,
    ]),
  );
}
