import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { file, PASS, plan, startModelServer } from "../../test/support/model-server.ts";
import { type Files, writeFiles } from "../harness.ts";
import { TERCET, timed, type Timing } from "../timing.ts";

export type Lines = AsyncGenerator<[name: string, result: string]>;
type Replies = Parameters<typeof startModelServer>[0];

export const ADD = "exports.add = (a, b) => a + b;\n";
const ADD_TEST =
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
    });
  } finally {
    mock.close();
    rmSync(folder, { recursive: true });
  }
}

export function brief({ seconds, megabytes }: Timing): string {
  return `${seconds.toFixed(2)} s, ${megabytes.toFixed(0)} MiB`;
}

export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}
