import { statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { openHost } from "../../runtime/drive.ts";
import { ADD_TEST, BAD, call, file, GOOD, HAPPY, PASS, sendError, SLOW, world } from "../support/world.ts";

const never = () => new Promise<string>(() => {});
const costly = (text: string) => ({ text, usage: { prompt_tokens: 10_000_000, completion_tokens: 0 } });

test.each([
  ["one tool call", () => call("search", { pattern: "a" })],
  ["two alternating calls", (_, n) => call("search", { pattern: "ab"[n % 2] })],
])("%s, repeated, gets a nudge and then a stop", async (_, coder) => {
  const w = await world({ ...HAPPY, coder });
  expect(await w.run()).toMatchObject({ status: "fail", message: expect.stringContaining("kept repeating") });
  expect(w.model.of("coder").at(-1)!.text).toContain("You keep making this same call");
  expect(w.model.of("coder").length).toBeLessThan(10);
});

describe("a budget", () => {
  test("on money stops before the next call, and survives a resume", async () => {
    const w = await world({ ...HAPPY, planner: [costly(HAPPY.planner())] });
    const { exit, json } = await w.cli("run", "add", "--max-cost", "0.5", "--json");
    expect([exit, json.usage.calls]).toEqual([4, 1]);
    expect((await w.cli("resume", json.runId)).exit).toBe(4);
    expect((await w.cli("resume", json.runId, "--max-cost", "50", "--json")).json).toMatchObject({
      status: "pass",
      usage: { calls: 4 },
    });
    expect(w.model.requests).toHaveLength(4);
  });

  test("on calls holds across parallel nodes", async () => {
    const w = await world();
    const { runId, status } = await w.run({ maxCalls: 2, candidates: 3 });
    expect([status, w.model.requests.length]).toEqual(["budget", 2]);
    expect(await w.resume(runId, { limits: { maxCalls: 9 } })).toMatchObject({
      status: "pass",
      usage: { calls: 6 },
    });
    expect(w.model.requests).toHaveLength(6);
  });

  test("on time stops a slow run", async () => {
    const w = await world({ ...HAPPY, planner: () => sleep(2000, HAPPY.planner()) });
    expect(await w.run({ maxTime: 2 })).toMatchObject({
      status: "budget",
      message: expect.stringContaining("--max-time"),
    });
  });

  test("cannot rest on an unknown price, which is never shown as zero", async () => {
    const w = await world(HAPPY, {}, { DEEPSEEK_MODEL: "home-made" });
    expect(await w.run({ maxCost: 1 })).toMatchObject({ status: "error", runId: null });
    expect((await w.run()).usage.costUsd).toBeNull();
    expect((await w.cli("costs")).stdout).toMatch(/home-made .* unknown/);
  });

  test("uses a price of the user's, and counts cache hits", async () => {
    const w = await world(
      HAPPY,
      {},
      { TERCET_PRICES: '{"deepseek-flash":{"input":10,"cached":1,"output":100}}' },
    );
    await w.run();
    expect((await w.cli("costs", "--json")).json.byRole.coder.costUsd).toBeCloseTo(
      (60 * 10 + 40 + 10 * 100) / 1e6,
      9,
    );
  });
});

describe("resume pays for no finished call again", async () => {
  const write = call("write_file", { path: "add.js", content: GOOD });
  test.each([
    ["SIGINT", 130],
    ["SIGKILL", null],
  ])("after %s in the middle of a tool loop", async (signal, code) => {
    const w = await world({ ...HAPPY, coder: (_, n) => [() => write, never, () => "done"][n]() });
    const running = w.start("run", "add");
    await expect
      .poll(() => w.model.of("coder").length === 2 && running.output.stderr.includes("✓ tester"), {
        timeout: 60_000,
      })
      .toBe(true);
    const [{ runId }] = (await w.cli("runs", "--json")).json;
    expect((await w.cli("resume", runId)).stderr).toContain("being driven by another process");
    running.child.kill(signal as any);
    expect((await running.ended).exit).toBe(code);
    expect(await w.resume(runId)).toMatchObject({ status: "pass", usage: { calls: 5 } });
    expect(w.model.requests).toHaveLength(6);
  });

  test("after an outage", async () => {
    const w = await world({
      ...HAPPY,
      reviewer: (_, n) => (n < 2 ? { raw: (response) => sendError(response, 503, "down") } : PASS),
    });
    const { runId, status } = await w.run();
    expect([status, (await w.resume(runId)).status, w.model.requests.length]).toEqual([
      "provider",
      "pass",
      6,
    ]);
  });

  // The long version: KILLS=100 npx vitest run -t "random moment"
  const moments = await fc.sample(fc.integer({ min: 0, max: 1000 }), {
    seed: 5,
    numRuns: Number(process.env.KILLS ?? 3),
    unbiased: true,
  });
  const whole = { "add.js": GOOD, "add.test.js": ADD_TEST, "docs/a.md": "a\n" };
  const coder = ({ text, body }) =>
    text.includes("To fix")
      ? body.messages.length > 2
        ? file("docs/a.md", "a\n")
        : write
      : file("add.js", BAD);
  let span = 0;
  test.each(moments)("after kill -9 at a random moment, %i‰ through", async (moment) => {
    const begin = async () => {
      const w = await world({ ...HAPPY, coder });
      const running = w.start("run", "add");
      await expect.poll(() => running.output.stderr, { timeout: 60_000, interval: 5 }).toMatch(/^Run /);
      return { w, running, at: Date.now() };
    };
    span ||= await begin().then(({ running, at }) => running.ended.then(() => Date.now() - at));
    const { w, running } = await begin();
    await sleep((span * moment) / 1000);
    running.child.kill("SIGKILL");
    await running.ended;
    // The process that swaps files in outlives the kill by a moment.
    await expect.poll(() => w.files()).toBeOneOf([{}, whole]);

    const runId = /^Run (\S+):/.exec(running.output.stderr)![1];
    const [finished, sent] = [(await w.events(runId, "call")).length, w.model.requests.length];
    expect(await w.resume(runId)).toMatchObject({ status: "pass", iterations: 2, usage: { calls: 8 } });
    expect(w.model.requests.length - sent).toBe(8 - finished);
    expect(w.files()).toEqual(whole);
  });
});

test("twenty processes share one store, which is private and can be pruned", SLOW, async () => {
  const w = await world();
  const runs = await Promise.all(
    Array.from({ length: 20 }, (_, n) => w.cli("run", "add", "--graph", "basic", "--dir", `p${n}`)),
  );
  expect(runs.map(({ exit }) => exit)).toEqual(Array(20).fill(3));
  expect(["", "tercet.db"].map((name) => statSync(join(w.env.TERCET_HOME, name)).mode & 0o077)).toEqual([
    0, 0,
  ]);
  expect((await w.cli("prune", "--days", "1", "--json")).json.removed).toEqual([]);
  expect((await w.cli("prune", "--days", "0", "--json")).json.removed).toHaveLength(20);
  expect((await w.cli("runs", "--json")).json).toEqual([]);
});

test("a second connection in one process does not cost the first its hold on the store", async () => {
  const w = await world();
  await (await openHost(w.env, w.folder)).store.db.close();
  await w.cli("runs");
  const { runId } = await w.run();
  expect((await w.cli("runs", "--json")).json).toMatchObject([{ runId, status: "pass" }]);
});

test("a store of a later format is refused", async () => {
  const w = await world();
  await w.host.store.db.query("UPDATE tercet_format SET version = 99");
  expect(await w.cli("runs")).toMatchObject({ exit: 2, stderr: expect.stringContaining("Upgrade Tercet") });
});

test("a run of 200 graph steps that reads a 1 MB file keeps under 5 MB of checkpoints", SLOW, async () => {
  const coder = (_, n) =>
    n % 2 ? file("add.js", `${GOOD}//${n}\n`) : call("read_file", { path: "big.txt" });
  const w = await world(
    { ...HAPPY, coder, reviewer: () => "no\nFAIL" },
    { "big.txt": "0123456789\n".repeat(100_000) },
  );
  await w.run({ maxIterations: 67, maxCalls: 999 }, (await import("../../graphs/basic.ts")).graph);
  const sql =
    "SELECT count(*) AS steps, sum(length(checkpoint) + length(metadata)) + (SELECT sum(length(value)) FROM writes) AS bytes FROM checkpoints";
  const [{ steps, bytes }] = await w.host.store.db.query<any>(sql);
  expect(steps).toBeGreaterThan(200);
  expect(bytes).toBeLessThan(5_000_000);
});

test("--approve takes a correction, then a yes, and replay follows both with no model", async () => {
  const w = await world();
  const { exit, json } = await w.cli("run", "add", "--approve", "--json");
  expect([exit, w.model.requests.length]).toEqual([6, 1]);
  expect((await w.cli("resume", json.runId, "--answer", "use BigInt")).exit).toBe(6);
  expect((await w.cli("resume", json.runId, "--answer", "yes")).exit).toBe(0);
  expect(w.model.of("tester")[0].text).toContain("use BigInt");
  expect((await w.cli("replay", json.runId, "--json")).json).toMatchObject({
    status: "pass",
    files: ["add.js", "add.test.js"],
  });
  expect(w.model.requests).toHaveLength(5);
});

test("a declined plan changes nothing, and --from shows it to the next planner", async () => {
  const w = await world();
  const { runId } = await w.run({ approve: true });
  expect(await w.resume(runId, { answer: "no" })).toMatchObject({ status: "fail", files: [] });
  await w.run({ requirement: "and now this", from: runId });
  expect(w.model.of("planner")[1].text).toMatch(/add must return the sum[^]*do it[^]*and now this/);
});

test("LangSmith gets traces only when its variable says so", async () => {
  const paths: string[] = [];
  const smith = createServer((request, response) =>
    request.resume().on("end", () => (paths.push(request.url!), response.end("{}"))),
  );
  await new Promise((ready) => smith.listen(0, "127.0.0.1", () => ready(0)));
  onTestFinished(() => void smith.close());
  const settings = {
    LANGSMITH_ENDPOINT: `http://127.0.0.1:${(smith.address() as any).port}`,
    LANGSMITH_API_KEY: "x",
  };
  await (await world(HAPPY, {}, settings)).cli("run", "add");
  expect(paths).toEqual([]);
  await (await world(HAPPY, {}, { ...settings, LANGSMITH_TRACING: "true" })).cli("run", "add");
  expect(paths.join()).toContain("/runs");
});

test("doctor names what is wrong, and its fix", async () => {
  const w = await world(() => ({ raw: (response) => sendError(response, 401, "bad key") }));
  const { exit, stdout } = await w.cli("doctor");
  expect(exit).toBe(2);
  expect(stdout).toMatch(/✓ +git[^]*✗ +key .*Check DEEPSEEK_API_KEY[^]*✓ +sandbox/);
});
