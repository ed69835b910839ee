import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { file, PASS, plan, startModelServer } from "../../test/support/model-server.ts";
import { type Files, writeFiles } from "../harness.ts";
import { TERCET, timed, type Timing } from "../timing.ts";

export type Lines = AsyncGenerator<[name: string, result: string]>;
type Replies = Parameters<typeof startModelServer>[0];

export const ADD = "exports.add = (a, b) => a + b;\n";
export const ADD_TEST: string =
  'require("node:test").test("adds", () => require("node:assert").equal(require("./add.js").add(2, 3), 5));\n';
/** The replies of a run that passes at once. */
export const REPLIES = {
  planner: () => plan(),
  coder: () => file("add.js", ADD),
  tester: () => file("add.test.js", ADD_TEST),
  reviewer: () => PASS,
};

export interface Stage {
  dir: string;
  env: Record<string, string> & { TERCET_HOME: string };
  mock: Awaited<ReturnType<typeof startModelServer>>;
  tercet: (...args: string[]) => Promise<Timing>;
  /** One event of an agent's session. */
  hook: (event: "UserPromptSubmit" | "Stop") => Promise<Timing>;
}

/** A project, an empty store and a mock, for as long as `use` takes. */
export async function onStage<T>(
  replies: Replies,
  files: Files,
  use: (stage: Stage) => Promise<T>,
): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "tercet-scale-"));
  const dir = writeFiles(join(folder, "project"), files);
  const mock = await startModelServer(replies);
  const env = { TERCET_HOME: join(folder, "home"), DEEPSEEK_BASE_URL: mock.url };
  try {
    return await use({
      dir,
      env,
      mock,
      tercet: (...args) => timed([process.execPath, TERCET, ...args], { cwd: dir, env }),
      hook(hook_event_name) {
        const input = JSON.stringify({ hook_event_name, session_id: "one", cwd: dir, prompt: "add" });
        return timed([process.execPath, TERCET, "hook", "run"], { cwd: dir, env, input });
      },
    });
  } finally {
    mock.close();
    rmSync(folder, { recursive: true });
  }
}

export function brief({ seconds, ownCpu, megabytes }: Timing): string {
  return `${seconds.toFixed(2)} s (${ownCpu.toFixed(2)} own), ${megabytes.toFixed(0)} MiB`;
}

/** Commits all that `dir` holds. */
export function commit(dir: string): void {
  const author = "-c user.name=a -c user.email=a@example.com -c gc.auto=0";
  execFileSync("sh", ["-c", `git init -q && git add -A && git ${author} commit -qm start`], { cwd: dir });
}

/** The time of each step, in order. */
export async function inTurn(steps: Record<string, () => Promise<Timing>>): Promise<string> {
  const results: string[] = [];
  for (const [name, step] of Object.entries(steps)) {
    const { seconds, ownCpu } = await step();
    results.push(`${name} ${seconds.toFixed(2)} s (${ownCpu.toFixed(2)} own)`);
  }
  return results.join(", ");
}

export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}
