import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { renderReport } from "../../apps/report/report.ts";
import { ADD_TEST, BAD, commitAll, GOOD, HAPPY, TERCET, world, writeFiles } from "../support/world.ts";

async function connect(w) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [TERCET, "mcp"], cwd: w.dir, env: w.env }),
  );
  onTestFinished(() => client.close());
  return async (name, input, onprogress?) => {
    const { content, isError }: any = await client.callTool({ name, arguments: input }, { onprogress });
    return isError || name === "diff" ? content[0].text : JSON.parse(content[0].text);
  };
}

test("a client starts a task, follows it, reads the diff and applies it", async () => {
  const w = await world();
  const use = await connect(w);
  const { runId, status } = await use("start", { requirement: "add" });
  expect(status).toBe("running");
  const progress: string[] = [];
  await expect
    .poll(async () => (await use("status", { runId }, ({ message }) => progress.push(message))).status, {
      timeout: 90_000,
    })
    .toBe("pass");
  expect(progress.join()).toContain("1 pass, 0 fail");
  expect(await use("diff", { runId })).toContain(`+${GOOD}`);
  expect(w.files()).toEqual({});
  await use("apply", { runId });
  expect(w.files()["add.js"]).toBe(GOOD);
});

test("a client has its own change checked, and takes the test that fails it", async () => {
  const w = await world(HAPPY, { "package.json": "{}" });
  commitAll(w.dir);
  writeFiles(w.dir, { "add.js": BAD });
  const use = await connect(w);
  const { runId } = await use("check", { requirement: "add must return the sum" });
  await expect
    .poll(() => use("status", { runId }), { timeout: 90_000 })
    .toMatchObject({ status: "fail", findings: [{ level: "error", file: "add.test.js" }] });
  expect(await use("diff", { runId })).not.toContain(BAD);
  const patch = /<summary>Patch.*\n\n```text\n([^]*?)```/.exec(
    await renderReport(w.host.store, runId, "markdown"),
  )![1];
  execFileSync("git", ["apply", "--check"], { cwd: w.dir, input: patch });
  await use("apply", { runId });
  expect(w.files()).toEqual({ "package.json": "{}", "add.js": BAD, "add.test.js": ADD_TEST });
});

test("a slow task holds no call, can be cancelled, and is not applied", async () => {
  const use = await connect(await world({ ...HAPPY, planner: () => new Promise(() => {}) }));
  const { runId } = await use("start", { requirement: "add" });
  expect((await use("status", { runId, waitSeconds: 0.2 })).status).toBe("running");
  expect((await use("cancel", { runId })).status).toBe("interrupted");
  expect(await use("apply", { runId })).toContain('ended as "interrupted"');
});

test("other folders, and their runs, are out of reach", async () => {
  const w = await world();
  const { runId } = await w.run({ dir: join(w.folder, "other") });
  symlinkSync("../other", join(w.dir, "link"));
  const use = await connect(w);
  for (const dir of ["../other", "link"])
    for (const name of ["start", "check"])
      expect(await use(name, { requirement: "x", dir })).toContain("outside the folders");
  for (const name of ["status", "diff", "apply", "cancel"])
    expect(await use(name, { runId })).toContain("outside the folders");
});
