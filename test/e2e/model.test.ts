import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { loadEnvironment } from "../../services/environment.ts";
import { readModelSettings } from "../../services/model/settings.ts";
import { call, file, GOOD, HAPPY, PASS, scratch, sendError, world, writeFiles } from "../support/world.ts";

const stream = (response) => response.writeHead(200, { "content-type": "text/event-stream" });

test("a tool loop returns its reasoning, forces no tool, and only appends", async () => {
  const w = await world({
    ...HAPPY,
    coder: [
      call("write_file", { path: "add.js", content: GOOD }),
      call("read_file", { path: "add.js" }),
      "done",
    ],
  });
  expect((await w.run()).status).toBe("pass");
  const [, second, third] = w.model.of("coder").map(({ body }) => body);
  expect(third.messages.slice(0, second.messages.length)).toEqual(second.messages);
  expect(third.messages[2].reasoning_content).toMatch(/^thought/);
  expect(third).toMatchObject({ temperature: 0.2, stream: true, max_tokens: 65_536 });
  expect(third.tool_choice).toBeUndefined();
});

test("each role has its own model, thinking and effort", async () => {
  const w = await world(
    HAPPY,
    {},
    {
      TERCET_REVIEWER_MODEL: "deepseek-v4-pro",
      TERCET_PLANNER_THINKING: "off",
      TERCET_CODER_EFFORT: "max",
      TERCET_TESTER_MODEL: "gpt-6-sol",
    },
  );
  await w.run();
  const body = (role) => w.model.of(role)[0].body;
  expect([body("reviewer").model, body("planner").thinking.type, body("coder").reasoning_effort]).toEqual([
    "deepseek-v4-pro",
    "disabled",
    "max",
  ]);
  expect(Object.keys(body("tester")).filter((key) => /tokens|temperature/.test(key))).toEqual([
    "max_completion_tokens",
  ]);
});

test("the Responses API gets its reasoning items back", async () => {
  const reply = (...output) => ({
    raw: (response) =>
      stream(response).end(
        `data: ${JSON.stringify({ type: "response.completed", response: { status: "completed", output } })}\n\n`,
      ),
  });
  const say = (text) => reply({ type: "message", content: [{ type: "output_text", text }] });
  const thought = { type: "reasoning", encrypted_content: "sealed" };
  const write = {
    type: "function_call",
    call_id: "1",
    name: "write_file",
    arguments: JSON.stringify({ path: "add.js", content: GOOD }),
  };
  const replies = {
    planner: [say(HAPPY.planner())],
    coder: [reply(thought, write), say("done")],
    tester: [say(HAPPY.tester())],
    reviewer: [say(PASS)],
  };
  const w = await world(replies, {}, { TERCET_API: "responses", DEEPSEEK_MODEL: "gpt-6-sol" });
  expect((await w.run()).status).toBe("pass");
  expect(w.model.of("coder")[1].body.input.slice(2)).toEqual([
    thought,
    write,
    { type: "function_call_output", call_id: "1", output: "Wrote add.js." },
  ]);
});

test.each([
  [401, "Authentication Fails", /refused the API key.*Check DEEPSEEK_API_KEY/, 1],
  [402, "Insufficient Balance", /no balance.*Top it up/, 1],
  [404, "no such model", /was not found.*tercet doctor/, 1],
  [400, "This model's maximum context length is 5 tokens", /does not fit the context/, 1],
  [429, "slow down", /limiting the request rate/, 2],
  [503, "overloaded", /failed or cannot be reached/, 2],
])("a %i ends in one line with cause and remedy", async (status, said, expected, attempts) => {
  const w = await world(() => ({ raw: (response) => sendError(response, status, said) }));
  const { status: ending, message } = await w.run();
  expect([ending, w.model.requests.length]).toEqual(["provider", attempts]);
  expect(message).toMatch(expected);
  expect(message).not.toContain("\n");
});

test.each([
  ["headers, then silence", (response) => stream(response).flushHeaders(), /silent for/],
  ["bad JSON", (response) => response.end("<html>"), /not valid JSON/],
])("%s is retried, then exit 5", async (_, raw, expected) => {
  const w = await world(() => ({ raw }));
  const { exit, stderr } = await w.cli("run", "x", "--timeout", "1");
  expect([exit, w.model.requests.length]).toEqual([5, 2]);
  expect(stderr).toMatch(expected);
  expect(stderr).not.toMatch(/^\s+at /m);
});

test("reasoning that a service counts only in its total is paid for", async () => {
  const w = await world({
    planner: [
      { text: HAPPY.planner(), usage: { prompt_tokens: 10, completion_tokens: 2, total_tokens: 300 } },
    ],
  });
  expect((await w.run({ maxCalls: 1 })).usage.outputTokens).toBe(290);
});

test("a reply of exactly max_tokens is cut off, whatever the service says", async () => {
  const cut = { text: file("cut.js", GOOD), usage: { prompt_tokens: 1, completion_tokens: 99 } };
  const w = await world({ ...HAPPY, coder: [cut, HAPPY.coder()] }, {}, { TERCET_MAX_TOKENS: "99" });
  expect((await w.run()).files).toEqual(["add.js", "add.test.js"]);
});

test("a retired model is named, with its successor", async () => {
  const w = await world(HAPPY, {}, { DEEPSEEK_MODEL: "deepseek-chat" });
  expect((await w.run()).message).toMatch(/retired the model deepseek-chat.*deepseek-flash/);
});

test("Retry-After is waited for", async () => {
  const w = await world({
    ...HAPPY,
    planner: [
      { raw: (response) => sendError(response, 429, "wait", { "retry-after": "2" }) },
      HAPPY.planner(),
    ],
  });
  expect((await w.run()).status).toBe("pass");
  expect(w.model.requests[1].at - w.model.requests[0].at).toBeGreaterThanOrEqual(2000);
});

test("a connection dropped during review loses no work", async () => {
  const w = await world({
    ...HAPPY,
    coder: [file("add.js", GOOD)],
    reviewer: [{ raw: (response) => stream(response).write("data: {", () => response.destroy()) }, PASS],
  });
  expect(await w.run()).toMatchObject({ status: "pass", iterations: 1, usage: { calls: 4 } });
});

describe("settings", () => {
  const read = async (dotenv, env = {}, homeDotenv = "") => {
    const [cwd, home] = [scratch(), writeFiles(scratch(), { ".env": homeDotenv })];
    writeFileSync(join(cwd, ".env"), dotenv);
    return readModelSettings((await loadEnvironment({ TERCET_HOME: home, ...env }, cwd)).layers);
  };
  const clean = "OPENAI_BASE_URL=http://127.0.0.1:1/v1\nOPENAI_MODEL=m\n";

  test.each([
    ["a BOM", `\uFEFF${clean}`],
    ["CRLF and blank lines", clean.replaceAll("\n", "\r\n\r\n")],
    ["UTF-16", Buffer.from(`\uFEFF${clean}`, "utf16le")],
    [
      "quotes, export and a trailing slash",
      "export OPENAI_BASE_URL=\"http://127.0.0.1:1/v1/\"\nOPENAI_MODEL = 'm' # mine",
    ],
  ])("a .env with %s reads as a clean one", async (_, dotenv) => {
    expect(await read(dotenv)).toMatchObject({
      baseUrl: "http://127.0.0.1:1/v1",
      defaults: { model: "m" },
      apiKey: undefined,
    });
  });

  test("a word may be in any case", async () => {
    const settings = await read(`${clean}TERCET_EFFORT=High\nTERCET_API=CHAT`);
    expect(settings).toMatchObject({ defaults: { effort: "high" }, api: "chat" });
  });

  test("the environment beats the project, which beats the home", async () => {
    const settings = await read(
      "DEEPSEEK_MODEL=b\nTERCET_RETRIES=2",
      { DEEPSEEK_MODEL: "a" },
      "DEEPSEEK_API_KEY=k\nTERCET_RETRIES=3",
    );
    expect(settings).toMatchObject({ defaults: { model: "a" }, retries: 2, apiKey: "k" });
  });

  test.each([
    ["", {}, /DEEPSEEK_API_KEY is not set/],
    ["DEEPSEEK_BASE_URL=http://127.0.0.1:1", { DEEPSEEK_API_KEY: "mine" }, /would send the DEEPSEEK_API_KEY/],
    [`${clean}TERCET_RETRIES=lots`, {}, /TERCET_RETRIES in .* is not usable/],
    ["TERCET_DATABASE_URL=postgres://127.0.0.1:1/x", {}, /store that the project could control/],
  ])("%j is refused", async (dotenv, env, expected) => {
    await expect(read(dotenv, env)).rejects.toThrow(expected);
  });
});
