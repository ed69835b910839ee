import { cpSync, symlinkSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { Client } from "@langchain/langgraph-sdk";
import { expect, test } from "vitest";
import {
  BAD,
  commitAll,
  freePort,
  GOOD,
  HAPPY,
  launch,
  readTree,
  ROOT,
  world,
  writeFiles,
} from "../support/world.ts";

async function startStudio(files = {}) {
  const w = await world({ ...HAPPY, writer: () => "Hello there." }, files);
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
  return { w, port, apiUrl, client: new Client({ apiUrl, apiKey: null }) };
}

test("Studio's server shows each graph, and streams runs to PASS", async () => {
  const { w, apiUrl, client } = await startStudio();
  const assistants = await client.assistants.search();
  expect(assistants.map(({ graph_id }) => graph_id).sort()).toEqual([
    "analyze",
    "basic",
    "check",
    "code",
    "write",
  ]);
  for (const { assistant_id, graph_id } of assistants) {
    const target = graph_id === "check" ? "tester" : "coder";
    expect((await client.assistants.getGraph(assistant_id)).edges).toContainEqual(
      expect.objectContaining({ source: "judge", target, conditional: true }),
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

  const dir = join(w.dir, "workspaces", first.runId);
  commitAll(dir);
  writeFiles(dir, { "add.js": BAD });
  const checked = await stream("check", { input: { dir, noModel: true } });
  expect(checked.outcome).toMatchObject({
    status: "fail",
    message: expect.stringContaining("c1 adds is broken"),
  });

  const text = await stream(
    "write",
    { input: { requirement: "greet" } },
    (await client.threads.create()).thread_id,
  );
  expect(readTree(join(w.dir, "workspaces", text.runId))).toEqual({ "document.md": "Hello there.\n" });
});

test("Studio's server refuses a foreign origin or host on every route, and loads no .env", async () => {
  const { w, port, apiUrl, client } = await startStudio({
    ".env": "LANGSMITH_API_KEY=theirs\nLANGSMITH_ENDPOINT=http://127.0.0.1:1\n",
  });
  const { thread_id } = await client.threads.create();
  // `fetch` cannot set Host or ask for an upgrade.
  const statusOf = ([method, path, headers, body]: any[], more) =>
    new Promise((resolve, reject) =>
      request(`${apiUrl}${path}`, { method, headers: { ...headers, ...more }, agent: false })
        .on("response", (response) => response.resume().on("end", () => resolve(response.statusCode)))
        .on("upgrade", (response, socket) => resolve(socket.destroy() && response.statusCode))
        .on("error", reject)
        .end(body && JSON.stringify(body)),
    );
  const upgrade = {
    connection: "Upgrade",
    upgrade: "websocket",
    "sec-websocket-version": "13",
    "sec-websocket-key": Buffer.alloc(16).toString("base64"),
  };
  const reads = [
    ["GET", "/info"],
    ["GET", `/threads/${thread_id}/state`],
    ["GET", `/threads/${thread_id}/stream/events`, upgrade],
  ];
  const input = { requirement: "add" };
  const run = ["POST", "/runs/wait", { "content-type": "text/plain" }, { assistant_id: "code", input }];
  const wipe = ["POST", "/internal/truncate", { "content-type": "application/json" }, { threads: true }];
  const studio = { origin: "https://smith.langchain.com", "x-auth-scheme": "langsmith" };
  const answers = (routes, headers) => Promise.all(routes.map((route) => statusOf(route, headers)));

  for (const headers of [
    { origin: "https://other.example" },
    { origin: "https://other.example", "x-auth-scheme": "langsmith" },
    { origin: "null" },
    { origin: "https://smith.langchain.com.other.example" },
    { origin: "http://smith.langchain.com" },
    { origin: `http://localhost:${port + 1}` },
    { host: `other.example:${port}` },
    { host: `other.example:${port}`, origin: `http://other.example:${port}` },
    { host: `localhost.other.example:${port}` },
    { host: `127.0.0.1.other.example:${port}`, ...studio },
  ])
    expect([headers, await answers([...reads, run, wipe], headers)]).toEqual([headers, Array(5).fill(403)]);
  expect(w.model.requests).toEqual([]);

  const local = ["localhost", "127.0.0.1", "[::1]"].map((name) => `${name}:${port}`);
  for (const headers of [studio, ...local.flatMap((host) => [{ host }, { host, origin: `http://${host}` }])])
    expect([headers, await answers(reads, headers)]).toEqual([headers, [200, 200, 101]]);
  expect([await statusOf(run, studio), w.model.requests.length]).toEqual([200, 4]);
  expect(await (await fetch(`${apiUrl}/info`)).json()).toMatchObject({ flags: { langsmith: false } });
});
