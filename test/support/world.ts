import { execFileSync, execSync, spawn, spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { onTestFinished } from "vitest";
import { writeFiles } from "../../bench/harness.ts";
import { graph as code } from "../../graphs/code.ts";
import { openHost, resumeGraph, runGraph } from "../../runtime/drive.ts";
import { removeFolder } from "../../services/workspace/copy.ts";
import { file, KEY, PASS, plan, startModelServer } from "./model-server.ts";

export * from "./model-server.ts";
export { writeFiles };

export const ROOT = resolve(import.meta.dirname, "../..");
export const TERCET = join(ROOT, "dist/tercet.js");

/** Variables under which Tercet takes macOS's path through the code. On Linux, `program` stands in for `sandbox-exec`. */
export function asOnMac(program = join(ROOT, "test/support/mac")) {
  if (process.platform === "darwin") return {};
  return {
    PATH: `${program}:${process.env.PATH}`,
    NODE_OPTIONS: `--import=${join(ROOT, "test/support/mac/darwin.mjs")}`,
  };
}

export const jsTest = (body: string, names = "add", from = "./add.js") =>
  `const { test } = require("node:test");\nconst assert = require("node:assert");\nconst { ${names} } = require("${from}");\n${body}\n`;
export const GOOD = "exports.add = (a, b) => a + b;\n";
export const BAD = "exports.add = (a, b) => a - b;\n";
export const ADD_TEST = jsTest('test("c1 adds", () => assert.equal(add(2, 3), 5));');
/** Replies that pass at once. */
export const HAPPY = {
  planner: () => plan(),
  coder: () => file("add.js", GOOD),
  tester: () => file("add.test.js", ADD_TEST),
  reviewer: () => PASS,
};
/** A project whose own test fails, and the plan that names it. */
export const BUGGY = { "add.js": BAD, "add.test.js": ADD_TEST };
export const FIXING = { ...HAPPY, planner: () => plan({ goal_tests: ["c1 adds"] }) };

/** Leaves a test to `npm run test:slow`. */
export const SLOW = { tags: "slow" };

export const has = (line: string) => spawnSync("sh", ["-c", line], { cwd: tmpdir() }).status === 0;
export const sh = (line: string) => (cwd: string) => execSync(line, { cwd, stdio: "pipe" }).toString();
export const git = (cwd: string, ...args: string[]) =>
  execFileSync(
    "git",
    [
      "-c",
      "user.name=test",
      "-c",
      "user.email=test@example.com",
      "-c",
      "protocol.file.allow=always",
      ...args,
    ],
    { cwd, stdio: "pipe" },
  ).toString();

export function commitAll(dir: string) {
  for (const args of [["init"], ["add", "-A"], ["commit", "-m", "start"]]) git(dir, ...args);
}

export function scratch() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "tercet-test-")));
  onTestFinished(() => removeFolder(folder));
  return folder;
}

export function readTree(dir: string, encoding: BufferEncoding = "utf8") {
  const paths = readdirSync(dir, { recursive: true, encoding: "utf8" }).filter(
    (path) => !/(^|\/)\.git(\/|$)/.test(path) && statSync(join(dir, path)).isFile(),
  );
  return Object.fromEntries(paths.map((path) => [path, readFileSync(join(dir, path), encoding)]));
}

/** Starts a program with no settings but `env`. Its stdin stays an open, silent pipe. */
export function launch(command: string[], cwd: string, env: object) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(DEEPSEEK|OPENAI|TERCET|LANGSMITH|LANGCHAIN|VITEST)/.test(name),
  );
  const child = spawn(command[0], command.slice(1), {
    cwd,
    env: { ...Object.fromEntries(inherited), ...env },
    detached: true,
  });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const)
    child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  const ended = new Promise<number | null>((done) => child.on("close", done)).then((exit) => ({
    exit,
    ...output,
    get json() {
      return JSON.parse(output.stdout);
    },
  }));
  onTestFinished(() => {
    if (child.exitCode === null && !child.signalCode) process.kill(-child.pid!, "SIGKILL");
  });
  return { child, output, ended };
}

/** A project folder, a store and a model server, and the ways to drive Tercet on them. */
export async function world(
  replies: Parameters<typeof startModelServer>[0] = HAPPY,
  files: Record<string, string | Buffer> = {},
  settings = {},
) {
  const folder = scratch();
  const dir = writeFiles(join(folder, "project"), files);
  const model = await startModelServer(replies);
  const env = {
    TERCET_HOME: join(folder, "home"),
    DEEPSEEK_BASE_URL: model.url,
    DEEPSEEK_API_KEY: KEY,
    TERCET_RETRIES: "1",
    ...settings,
  };
  const host = await openHost(env, folder);
  onTestFinished(async () => {
    model.close();
    await host.store.db.close();
  });
  const start = (...args: string[]) => launch([process.execPath, TERCET, ...args], dir, env);
  return {
    folder,
    dir,
    model,
    env,
    host,
    start,
    cli: (...args: string[]) => start(...args).ended,
    run: (request = {}, graph: any = code) =>
      runGraph(graph, { requirement: "add must return the sum", dir, ...request }, { host }),
    resume: (id: any, options = {}, graph: any = code) => resumeGraph(graph, id, { host, ...options }),
    read: (path: string) => readFileSync(join(dir, path), "utf8"),
    files: (encoding?: BufferEncoding) => readTree(dir, encoding),
    /** On a slow machine a suite counts as long, so evidence that the whole suite has completed is passed over. */
    events: async (id: any, type: string): Promise<any[]> =>
      (await host.store.events(id))
        .filter((event) => event.type === type)
        .filter(
          (it: any, at, all: any[]) =>
            !it.evidence?.isPartial ||
            all[at + 1]?.evidence.isPartial ||
            all[at + 1]?.evidence.tree !== it.evidence.tree,
        ),
  };
}
