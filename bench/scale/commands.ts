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
import { brief, type Lines, onStage, REPLIES, type Stage } from "./stage.ts";

const ROOT = join(TERCET, "../..");

async function secondsFor(action: () => Promise<unknown>): Promise<string> {
  const startedAt = performance.now();
  await action();
  return `${((performance.now() - startedAt) / 1000).toFixed(2)} s`;
}

export async function* startUp(): Lines {
  yield* await onStage(REPLIES, {}, async ({ dir, env }) => {
    const lines = [["-e", ""], ...["--help", "--version", "runs"].map((word) => [TERCET, word])];
    const seconds = lines.map((): number[] => []);
    for (let round = 0; round < 21; round++) {
      for (const [index, args] of lines.entries())
        seconds[index]?.push((await timed([process.execPath, ...args], { cwd: dir, env })).seconds);
    }
    const [empty = NaN, ...rest] = seconds.map(median);
    return rest.map((time, index): [string, string] => [
      `\`${lines[index + 1]?.[1]}\``,
      `${(1000 * time).toFixed(0)} ms = ${(time / empty).toFixed(1)}× an empty Node`,
    ]);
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
  const results = await onStage(
    { ...REPLIES, writer: () => "Hello.", other: () => "OK" },
    {},
    async ({ tercet }) => {
      const { runId } = JSON.parse((await tercet("run", "add", "--json")).stdout);
      const onRun = ["show", "diff", "undo", "apply", "verify", "replay", "resume"].map((name) => [
        name,
        runId,
      ]);
      const all: string[] = [];
      for (const args of [
        ...onRun,
        ["report", runId, "--out", "r.html"],
        ["write", "greet", "--out", "a.md"],
        ["costs"],
        ["doctor"],
      ]) {
        all.push(`\`${args[0]}\` ${(await tercet(...args)).seconds.toFixed(2)} s`);
      }
      return all;
    },
  );
  yield ["Other commands", results.join(", ")];
}
