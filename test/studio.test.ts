import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@langchain/langgraph-sdk";
import { expect, test } from "vitest";
import { freePort, GOOD, HAPPY, launch, readTree, ROOT, world } from "./support/world.ts";

test("Studio's server shows each graph, and streams runs to PASS", async () => {
  const w = await world({ ...HAPPY, writer: () => "Hello there." });
  // The server writes beside langgraph.json, so it gets a copy of the source.
  for (const name of [
    "apps",
    "graphs",
    "nodes",
    "services",
    "state",
    "agent",
    "project",
    "runtime",
    "verify",
    "langgraph.json",
    "package.json",
    "tsconfig.json",
  ]) {
    cpSync(join(ROOT, name), join(w.dir, name), { recursive: true });
  }
  symlinkSync(join(ROOT, "node_modules"), join(w.dir, "node_modules"));
  const port = await freePort();
  launch(
    ["npm", "run", "studio", "--", "--no-browser", "--host", "127.0.0.1", "--port", String(port)],
    w.dir,
    w.env,
  );
  const apiUrl = `http://127.0.0.1:${port}`;
  await expect
    .poll(async () => (await fetch(`${apiUrl}/ok`)).ok, { timeout: 120_000, interval: 500 })
    .toBe(true);
  const client = new Client({ apiUrl, apiKey: null });

  const assistants = await client.assistants.search();
  expect(assistants.map(({ graph_id }) => graph_id).sort()).toEqual(["analyze", "basic", "code", "write"]);
  for (const { assistant_id } of assistants) {
    expect((await client.assistants.getGraph(assistant_id)).edges).toContainEqual(
      expect.objectContaining({ source: "judge", target: "coder", conditional: true }),
    );
    const form = Object.keys((await client.assistants.getSchemas(assistant_id)).input_schema!.properties!);
    expect([form[0], form.includes("plan")]).toEqual(["requirement", false]);
  }
  const allows = async (origin) =>
    (await fetch(`${apiUrl}/ok`, { headers: { origin } })).headers.get("access-control-allow-origin");
  expect([await allows("https://smith.langchain.com"), await allows("https://example.com")]).toEqual([
    "https://smith.langchain.com",
    null,
  ]);

  const { thread_id } = await client.threads.create();
  const stream = async (graph, payload, thread = thread_id) => {
    let last;
    for await (const { event, data } of client.runs.stream(thread, graph, {
      ...payload,
      streamMode: "values",
    }))
      if (event === "values") last = data;
    return last;
  };
  const first = await stream("code", { input: { requirement: "add" } });
  expect(first.outcome.status).toBe("pass");
  expect(readTree(join(w.dir, "workspaces", first.runId))["add.js"]).toBe(GOOD);

  await stream("code", { input: { requirement: "add again", approve: true } });
  expect(w.model.of("coder")).toHaveLength(1);
  const second = await stream("code", { command: { resume: "yes" } });
  expect(second).toMatchObject({ iteration: 1, outcome: { status: "pass" } });
  expect(second.runId).not.toBe(first.runId);

  const text = await stream(
    "write",
    { input: { requirement: "greet" } },
    (await client.threads.create()).thread_id,
  );
  expect(readTree(join(w.dir, "workspaces", text.runId))).toEqual({ "document.md": "Hello there.\n" });
});
