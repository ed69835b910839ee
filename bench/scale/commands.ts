import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { Client as StudioClient } from "@langchain/langgraph-sdk";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import pRetry from "p-retry";
import { freePort } from "../../test/support/model-server.ts";
import { median } from "../harness.ts";
import { TERCET, timed } from "../timing.ts";
import { brief, commit, inTurn, type Lines, onStage, REPLIES, type Stage, times } from "./stage.ts";

const ROOT = join(TERCET, "../..");

async function secondsFor(action: () => Promise<unknown>): Promise<string> {
  const startedAt = performance.now();
  await action();
  return `${((performance.now() - startedAt) / 1000).toFixed(2)} s`;
}

export async function* startUp(): Lines {
  yield* await onStage(REPLIES, { "README.md": "# Sums\n" }, async ({ dir, env, tercet, hook }) => {
    const { runId } = JSON.parse((await tercet("run", "add", "--json")).stdout);
    commit(dir);
    const steps = Object.entries({
      empty: () => timed([process.execPath, "-e", ""], { cwd: dir, env }),
      "`--help`": () => tercet("--help"),
      "`--version`": () => tercet("--version"),
      "`runs`": () => tercet("runs"),
      "`show`": () => tercet("show", runId),
      "The hook, at a prompt": () => hook("UserPromptSubmit"),
      "The hook, with nothing to judge": () => hook("Stop"),
    });
    const rounds = await Array.fromAsync(times(21, String), () =>
      Array.fromAsync(steps, ([, step]) => step()),
    );
    const of = (index: number, key: "seconds" | "cpu"): number =>
      median(rounds.map((round) => round[index]![key]));
    return steps.slice(1).map(([name], index): [string, string] => {
      const [time, cpu] = (["seconds", "cpu"] as const).map((key) =>
        (of(index + 1, key) / of(0, key)).toFixed(1),
      );
      return [
        name,
        `${(1000 * of(index + 1, "seconds")).toFixed(0)} ms = ${time}× an empty Node, ${cpu}× its CPU; target 2×`,
      ];
    });
  });
}

async function overMcp({ dir, env }: Stage): Promise<string> {
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [TERCET, "mcp"], cwd: dir, env }),
  );
  const use = async (name: string, input: Record<string, unknown>): Promise<Record<string, unknown>> =>
    JSON.parse(
      ((await client.callTool({ name, arguments: input })).content as { text: string }[])[0]?.text ?? "",
    );
  return secondsFor(async () => {
    const { runId } = await use("start", { requirement: "add" });
    await use("status", { runId });
    await use("apply", { runId });
  }).finally(() => client.close());
}

async function inStudio({ dir, env }: Stage): Promise<string> {
  const port = String(await freePort());
  const args = ["run", "studio", "--", "--no-browser", "--host", "127.0.0.1", "--port", port];
  const server = spawn("npm", args, {
    cwd: ROOT,
    env: { PATH: process.env.PATH, HOME: process.env.HOME, ...env },
    detached: true,
    stdio: "ignore",
  });
  try {
    const client = new StudioClient({ apiUrl: `http://127.0.0.1:${port}`, apiKey: null });
    await pRetry(
      () =>
        fetch(`http://127.0.0.1:${port}/ok`).catch(() =>
          Promise.reject(new Error("Studio's server did not start.")),
        ),
      { retries: 120, factor: 1 },
    );
    return await secondsFor(() => client.runs.wait(null, "code", { input: { requirement: "add", dir } }));
  } finally {
    process.kill(-server.pid!);
    await once(server, "exit");
  }
}

/** The same small run through each way in. */
export async function* interfaces(): Lines {
  const node =
    (...args: string[]) =>
    async ({ dir, env }: Stage) =>
      brief(await timed([process.execPath, ...args, dir], { cwd: ROOT, env }));
  const library =
    'const { code, runGraph } = await import("tercet"); process.exitCode = +((await runGraph(code, { requirement: "add", dir: process.argv[1] })).status !== "pass")';
  const ways = {
    "the command": node(TERCET, "run", "add", "--dir"),
    "the library": node("--input-type=module", "-e", library),
    "a graph script": node("graphs/code.ts", "add", "--dir"),
    "MCP, once started": overMcp,
    "Studio's server, once started": inStudio,
  };
  for (const [name, measure] of Object.entries(ways))
    yield [`A small run by ${name}`, await onStage(REPLIES, {}, measure)];
}

export async function* commands(): Lines {
  const replies = { ...REPLIES, writer: () => "Hello.", other: () => "OK" };
  yield* await onStage(replies, {}, async ({ tercet }): Promise<[string, string][]> => {
    const { runId } = JSON.parse((await tercet("run", "add", "--json")).stdout);
    const lines = [
      ...["show", "diff", "undo", "apply", "verify", "replay", "resume"].map((name) => [name, runId]),
      ["report", runId, "--out", "r.html"],
      ["write", "greet", "--out", "a.md"],
      ["hook", "install", "claude"],
      ...["init", "costs", "doctor"].map((name) => [name]),
    ];
    const steps = lines.map((args) => [`\`${args[0]}\``, () => tercet(...args)]);
    return [["Other commands", await inTurn(Object.fromEntries(steps))]];
  });
}
