import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { type CallToolResult, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";
import { graph as check } from "../../graphs/check.ts";
import { graph as code } from "../../graphs/code.ts";
import manifest from "../../package.json" with { type: "json" };
import { moveChange, readHistory, recheckApplied } from "../../runtime/history.ts";
import { type Host, secretsOf } from "../../runtime/open-run.ts";
import { maskedDiff } from "../../services/secrets/survey.ts";
import { checkProjectDir } from "../../services/workspace/places.ts";
import { deliveryOf } from "../../state/events.ts";
import { interruptSignal } from "../cli/interrupt.ts";
import { withStore } from "../cli/store.ts";
import { Tasks } from "./tasks.ts";

/** Well under the 60 s after which clients give up on a call. */
const MAX_WAIT_S = 25;
const MAX_DIFF_CHARS = 100_000;

const text = (value: unknown): CallToolResult => ({
  content: [{ type: "text", text: typeof value === "string" ? value : JSON.stringify(value) }],
});
const Run = z.object({ runId: z.string() });
const Task = z.object({
  requirement: z.string(),
  dir: z.string().optional().describe("The project folder; by default the server's first"),
  checks: z.array(z.string()).optional().describe("Shell commands that must exit 0"),
  maxIterations: z.number().optional(),
  maxCost: z.number().optional().describe("US dollars"),
});

function createServer(host: Host, tasks: Tasks): McpServer {
  const { store } = host;
  const server = new McpServer({ name: "tercet", version: manifest.version });
  const statusOf = async (runId: string): Promise<CallToolResult> => {
    const task = tasks.running.get(runId);
    return text(
      task ? { runId, status: "running", progress: task.lines } : (await tasks.stored(runId)).result,
    );
  };

  server.registerTool(
    "start",
    {
      description:
        "Hand over a coding task. It is planned, coded, tested in a sandbox and reviewed, on a copy. Returns a runId at once; then call status.",
      inputSchema: Task,
    },
    async (request) => statusOf(await tasks.start(code, request)),
  );
  server.registerTool(
    "check",
    {
      description:
        "Judge a change that is already in the folder, such as your own, by running it in a sandbox on a copy. Call it before you say that the work is done. Returns a runId at once; status then gives the verdict and the findings.",
      inputSchema: Task.pick({ dir: true, checks: true, maxCost: true }).extend({
        requirement: z
          .string()
          .optional()
          .describe("What the user asked for, in their words; not what you did"),
        base: z
          .string()
          .optional()
          .describe("A commit or a range; by default HEAD, or with nothing uncommitted the default branch"),
        model: z.boolean().optional().describe("False uses only the project's own tests, at no cost"),
      }),
    },
    async (request) => statusOf(await tasks.start(check, request)),
  );
  server.registerTool(
    "status",
    {
      description: `Waits up to ${MAX_WAIT_S} s for a run. Call again while it is "running". Only "pass" means shown to work. After start, then call apply.`,
      inputSchema: Run.extend({ waitSeconds: z.number().min(0).default(MAX_WAIT_S) }),
      annotations: { readOnlyHint: true },
    },
    async ({ runId, waitSeconds }, { mcpReq }) => {
      const task = tasks.running.get(runId);
      const progressToken = mcpReq._meta?.progressToken;
      let progress = 0;
      const watcher = (message: string): void => {
        if (progressToken === undefined) return;
        mcpReq
          .notify({
            method: "notifications/progress",
            params: { progressToken, progress: ++progress, message },
          })
          .catch(() => {});
      };
      task?.watchers.add(watcher);
      await Promise.race([
        task?.ended,
        sleep(Math.min(waitSeconds, MAX_WAIT_S) * 1000, undefined, { ref: false }),
      ]);
      task?.watchers.delete(watcher);
      return statusOf(runId);
    },
  );
  server.registerTool(
    "cancel",
    { description: "Stop a run. The folder is not touched.", inputSchema: Run },
    async ({ runId }) => {
      await tasks.cancel(runId);
      return statusOf(runId);
    },
  );
  server.registerTool(
    "diff",
    {
      description: "A run's change, or the tests that a check wrote, as a diff with secrets masked.",
      inputSchema: Run,
      annotations: { readOnlyHint: true },
    },
    async ({ runId }) => {
      const secrets = await secretsOf(host, runId, (await tasks.stored(runId)).spec.dir).recall();
      const { events, snapshots } = await readHistory(store, runId);
      const change = deliveryOf(events);
      const patch = change ? await maskedDiff(secrets, snapshots, change.base, change.tree) : "";
      return text(
        patch.length > MAX_DIFF_CHARS ? `${patch.slice(0, MAX_DIFF_CHARS)}\n[cut]` : patch || "No change.",
      );
    },
  );
  server.registerTool(
    "apply",
    {
      description:
        "Put a passed run's change, or the tests that a check wrote, into the folder: all or nothing, and never over newer edits.",
      inputSchema: Run.extend({ evenWithoutPass: z.boolean().default(false) }),
    },
    async ({ runId, evenWithoutPass }) => {
      const { spec, result } = await tasks.stored(runId);
      const { status } = result;
      if (tasks.running.has(runId)) throw new Error("The run has not ended. Call status.");
      if (status !== "pass" && spec.graph !== "check" && !evenWithoutPass)
        throw new Error(`The run ended as "${status}". To take its change anyway, set evenWithoutPass.`);
      const applied = await moveChange(store, runId, "apply");
      const checked = await recheckApplied(host, runId);
      return text({ runId, status: checked?.status ?? status, applied, message: checked?.message });
    },
  );
  return server;
}

export const mcp = withStore(async ({ flags }, host) => {
  const roots: string[] = flags.dir ?? ["."];
  const tasks = new Tasks(
    host,
    roots.map((dir) => checkProjectDir(dir, host.store.home)),
  );
  const served = serveStdio(() => createServer(host, tasks));
  await Promise.race([once(process.stdin, "end"), once(interruptSignal(), "abort")]);
  await Promise.all([...tasks.running.keys()].map((id) => tasks.cancel(id)));
  await served.close();
});
