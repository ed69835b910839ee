import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { showProgress } from "../../apps/cli/progress.ts";
import { HAPPY, SLOW, world } from "../support/world.ts";
import { event, events, json, open, refuse, service } from "./service.ts";

const OK = event({ choices: [{ delta: { content: "ok" }, finish_reason: "stop" }] });
const sum = (waits: number[]) => waits.reduce((total, ms) => total + ms, 0);
const queued = (line: string, ms: number, answer = OK) => ({
  raw(response) {
    const timer = setInterval(() => response.write(line), 20);
    const end = setTimeout(() => response.end(answer, clearInterval(timer)), ms);
    open(response).on("close", () => [timer, end].forEach(clearTimeout));
  },
});

test.each([
  [": keep-alive\n\n", OK],
  ["\n", OK.slice("data: ".length)],
])("a place in the queue is kept while %j comes", async (line, answer) => {
  const s = await service(() => queued(line, 2000, answer));
  expect([(await s.ask({}, { silenceSeconds: 1.5 })).reply.text, s.requests.length]).toEqual(["ok", 1]);
});

test("a queue with no end is ended by the deadline, and not joined again", async () => {
  const s = await service(() => queued(": keep-alive\n\n", 60_000), { TERCET_CALL_DEADLINE: "1" });
  await expect(s.ask()).rejects.toMatchObject({
    status: "provider",
    message: expect.stringContaining("TERCET_CALL_DEADLINE"),
  });
  expect(s.requests).toHaveLength(1);
});

test.each([
  ["a 429", refuse("slow down", {}, 429)],
  ["a 503", json(503, "<html><h1>Bad day</h1></html>")],
  ["a 500", refuse("The stream failed. Please contact support.", {}, 500)],
  ["Qwen's limit of tokens", refuse("Allocated quota exceeded", { code: "insufficient_quota" }, 429)],
  ["an error inside a 200", events({ error: { message: "Overloaded" } })],
  ["DeepSeek's lack of resources", { finish: "insufficient_system_resource" }],
])("%s is waited out for five minutes, with few requests", async (_, failure) => {
  const s = await service(() => failure);
  await expect(s.ask()).rejects.toMatchObject({ status: "provider" });
  expect(sum(s.waits)).toBeGreaterThan(300_000);
  expect(sum(s.waits)).toBeLessThan(600_000);
  expect(sum(s.waits.slice(0, 6))).toBeGreaterThan(18_000);
});

test("parallel calls under one rate limit make at most 10 requests in 18 s", async () => {
  const s = await service(() => refuse("slow down", {}, 429));
  const sleepers: { at: number; wake: () => void }[] = [];
  let now = 0;
  const wait = (ms) => new Promise<void>((wake) => sleepers.push({ at: now + ms, wake }));
  for (let calls = 0; calls < 4; calls++) void s.ask({}, { wait });
  for (;;) {
    await expect.poll(() => sleepers.length, { interval: 5, timeout: 60_000 }).toBe(4);
    const next = sleepers.sort((a, b) => a.at - b.at).shift()!;
    if ((now = next.at) > 18_000) break;
    next.wake();
  }
  expect(s.requests.length).toBeLessThanOrEqual(10);
});

test.each([
  [json(429, "wait", { "retry-after": "90" }), 90_000],
  [json(503, "wait", { "retry-after-ms": "1500" }), 1500],
  [refuse("Rate limit reached. Please try again in 1m2.5s.", {}, 429), 62_500],
  [
    json(429, [
      { error: { message: "Check your plan and billing details", details: [{ retryDelay: "41s" }] } },
    ]),
    41_000,
  ],
])("the wait that a service asks for is kept, %#", async (failure, ms) => {
  const s = await service((_, __, index) => !index && failure);
  await s.ask();
  expect(s.waits).toEqual([ms]);
});

test("a wait of hours is told, and not begun", async () => {
  const s = await service(() => json(429, "daily limit", { "retry-after": "7200" }));
  await expect(s.ask()).rejects.toThrow(/daily limit.*120 minutes/);
  expect(s.waits).toEqual([]);
});

test("an address that never answered is given seconds, and one that went down minutes", async () => {
  const [wrong, down] = [await service(() => "ok"), await service(() => "ok")];
  await down.ask();
  for (const s of [wrong, down]) {
    s.close();
    await expect(s.ask()).rejects.toThrow("cannot be reached");
  }
  expect([sum(wrong.waits) < 10_000, sum(down.waits) > 300_000]).toEqual([true, true]);
});

test.each([
  [true, /tries again in 45 s.*tries again in 44 s.*tries again in 4 s/s],
  [false, /^ {2}coder:2: trying again in 45 s after: busy\n( {2}coder:2: trying again in [123]?5 s\n){4}$/],
])("a wait is counted down, with isTTY %s", (isTTY, expected) => {
  let written = "";
  const stderr = { isTTY, hasColors: () => false, write: (text) => (written += text) };
  const spy = vi.spyOn(process, "stderr", "get").mockReturnValue(stderr as any);
  vi.useFakeTimers();
  onTestFinished(() => {
    vi.useRealTimers();
    spy.mockRestore();
  });
  const { onEvent, stop } = showProgress();
  onEvent({ type: "node_start", node: "coder:2", at: Date.now() });
  onEvent({
    type: "retry",
    node: "coder:2",
    error: "busy. Later.",
    rateLimited: true,
    waitMs: 45_000,
    at: Date.now(),
  });
  vi.advanceTimersByTime(70_000);
  stop();
  expect(written).toMatch(expected);
});

test("Ctrl-C ends a wait, and so does --max-time", async () => {
  const w = await world(() => json(429, "busy", { "retry-after": "500" }));
  const running = w.start("run", "add");
  await expect
    .poll(() => running.output.stderr, { timeout: 60_000 })
    .toContain("planner: trying again in 500 s");
  running.child.kill("SIGINT");
  expect((await running.ended).exit).toBe(130);
  expect(await w.run({ maxTime: 400 })).toMatchObject({ status: "budget" });
});

test("over five minutes of silence, before the headers or after, cut no reply", SLOW, async () => {
  const slow = (text: string, sendsHeaders: boolean) => ({
    async raw(response) {
      if (sendsHeaders) open(response).flushHeaders();
      await sleep(310_000);
      response.end(event({ choices: [{ delta: { content: text }, finish_reason: "stop" }] }));
    },
  });
  const w = await world({
    ...HAPPY,
    coder: [slow(HAPPY.coder(), false)],
    tester: [slow(HAPPY.tester(), true)],
  });
  const { exit, stderr } = await w.cli("run", "add", "--timeout", "900");
  expect([exit, w.model.requests.length]).toEqual([0, 4]);
  expect(stderr).toContain("has not begun to reply after 5 min");
});
