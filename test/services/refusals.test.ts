import { describe, expect, onTestFinished, test, vi } from "vitest";
import { thinkingFor } from "../../services/model/families.ts";
import { call, KEY } from "../support/model-server.ts";
import { completed, deltas, events, json, refuse, says, service, settingsOf } from "./service.ts";

const said = (body) => body.messages.filter(({ role }) => role === "assistant");
const looks = (body) => (body.tools && !said(body).length ? call("look", {}) : "ok");
const unknown = (body, known: string) => Object.keys(body).find((name) => !known.split(" ").includes(name));
const STANDARD = "model messages tools stream stream_options temperature max_tokens reasoning_effort";
const OFF = { TERCET_THINKING: "off" };

// Each row: a service's rule, the settings, how many refusals it takes to learn, and what the last request holds.
const SERVICES: [string, (body: any) => unknown, object, number, object][] = [
  [
    "Kimi's fixed temperature",
    (b) => (b.temperature ?? 1) !== 1 && refuse("invalid temperature: only 1 is allowed for this model"),
    { OPENAI_MODEL: "kimi-k2.6" },
    1,
    {},
  ],
  [
    "Claude's lack of one",
    (b) => "temperature" in b && refuse("`temperature` is deprecated for this model."),
    {},
    1,
    {},
  ],
  [
    "Azure's reasoning model under any name",
    (b) =>
      ("max_tokens" in b &&
        refuse(
          "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
          { param: "max_tokens" },
        )) ||
      ("temperature" in b && refuse("Unsupported value", { param: "temperature" })),
    {},
    2,
    { max_completion_tokens: 16_384 },
  ],
  [
    "a gateway with only the older limit",
    (b) =>
      b.max_completion_tokens &&
      json(422, {
        detail: [
          { loc: ["body", "max_completion_tokens"], msg: "Extra inputs are not permitted", input: 16_384 },
        ],
      }),
    { OPENAI_MODEL: "gpt-6-sol" },
    1,
    { max_tokens: 16_384 },
  ],
  [
    "a limit under a third name",
    (b) => !b.max_new_tokens && refuse("Since 2025 max_tokens is useless here; send max_new_tokens."),
    {},
    1,
    { max_new_tokens: 16_384 },
  ],
  [
    "Qwen's longest reply",
    (b) =>
      b.max_tokens > 8192 &&
      refuse("<400> InternalError.Algo.InvalidParameter: Range of max_tokens should be [1, 8192]"),
    {},
    1,
    { max_tokens: 8192 },
  ],
  [
    "a longest reply beside a dated name",
    (b) => b.max_tokens > 4096 && refuse("max_tokens: 16384 > 4,096, the most for big-9000"),
    { OPENAI_MODEL: "big-9000" },
    1,
    { max_tokens: 4096 },
  ],
  [
    "a longest reply that is not told",
    (b) => b.max_tokens > 5000 && refuse("maxOutputTokens is too large"),
    {},
    2,
    { max_tokens: 4096 },
  ],
  [
    "vLLM's context, which counts the reply",
    (b) =>
      b.max_tokens > 32_000 &&
      json(400, {
        object: "error",
        message: `This model's maximum context length is 32768 tokens. However, you requested ${b.max_tokens + 30} tokens (30 in the messages, ${b.max_tokens} in the completion).`,
        code: 400,
      }),
    { OPENAI_MODEL: "deepseek-ai/DeepSeek-V4-Flash" },
    1,
    { max_tokens: 8192 },
  ],
  [
    "Gemini's unknown names",
    (b) =>
      unknown(b, STANDARD) &&
      json(400, [
        {
          error: {
            code: 400,
            status: "INVALID_ARGUMENT",
            message: `Invalid JSON payload received. Unknown name "${unknown(b, STANDARD)}": Cannot find field.`,
          },
        },
      ]),
    OFF,
    1,
    { reasoning_effort: "none", temperature: 0.8 },
  ],
  [
    "an effort that the model lacks",
    (b) => b.reasoning_effort === "max" && refuse("reasoning_effort must be one of low, medium, high"),
    { TERCET_EFFORT: "max" },
    1,
    { reasoning_effort: "high" },
  ],
  [
    "thinking that cannot be turned off",
    (b) =>
      b.reasoning_effort === "none" &&
      refuse("Unsupported value: 'none'. Supported values are: 'minimal', 'low' and 'high'.", {
        param: "reasoning_effort",
      }),
    OFF,
    1,
    { reasoning_effort: "minimal" },
  ],
  [
    "Ollama's model that does not think",
    (b) => b.reasoning_effort && refuse('"llama3" does not support thinking'),
    { OPENAI_MODEL: "llama3", TERCET_EFFORT: "high" },
    1,
    { tools: [{}] },
  ],
  [
    "GLM's refusal that names nothing",
    (b) =>
      b.reasoning_effort &&
      refuse("Invalid API parameter, please check the documentation.", { code: "1210" }),
    { TERCET_EFFORT: "low" },
    1,
    { stream_options: {} },
  ],
  [
    "a field named by a part of it",
    (b) => b.stream_options && refuse("include_usage is not implemented", {}, 501),
    {},
    1,
    { stream: true },
  ],
  [
    "a refusal of streaming",
    (b) =>
      b.stream || b.stream_options
        ? refuse("Your organization must be verified to stream this model.")
        : json(200, { choices: [{ message: { content: "ok" }, finish_reason: "stop" }] }),
    {},
    1,
    {},
  ],
  [
    "a refusal in a 200",
    (b) =>
      b.temperature &&
      events({
        error: {
          code: 400,
          message: "Provider returned error",
          metadata: { raw: '{"error":{"message":"Temperature cannot be set"}}' },
        },
      }),
    {},
    1,
    {},
  ],
  [
    "no system role",
    (b) => b.messages[0].role === "system" && refuse("System role not supported"),
    {},
    1,
    { messages: [{ content: "Be brief.\n\nLook." }, {}, {}] },
  ],
  [
    "no reasoning sent back",
    (b) =>
      said(b)[0]?.reasoning_content && refuse("'messages.2' : property 'reasoning_content' is unsupported"),
    {},
    1,
    {},
  ],
  [
    "no empty text",
    (b) => said(b)[0]?.content === "" && refuse("messages: text content blocks must be non-empty"),
    {},
    1,
    {},
  ],
  [
    "Kimi's need of reasoning",
    (b) =>
      said(b).length
        ? !said(b)[0].reasoning_content &&
          refuse(
            "thinking is enabled but reasoning_content is missing in assistant tool call message at index 2",
          )
        : deltas({ tool_calls: [{ id: "a", function: { name: "look" } }] }),
    { TERCET_THINKING: "on" },
    1,
    { chat_template_kwargs: {} },
  ],
];

test.each(SERVICES)("%s is learned once", async (_, rule, env, refusals, last) => {
  const s = await service((body) => rule(body) || looks(body), env);
  expect((await s.loop()).reply.text).toBe("ok");
  await s.loop({ temperature: 0.8 });
  expect([s.requests.length, s.waits]).toEqual([4 + refusals, []]);
  expect(s.bodies().at(-1)).toMatchObject(last);
});

test("parallel calls are refused once between them, and the user is told once", async () => {
  // On a busy machine, the calls would tire of waiting for the first.
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const s = await service(SERVICES[2][1]);
  const notes: string[] = [];
  await Promise.all([1, 2, 3, 4].map(() => s.ask({}, { onNote: async (text) => notes.push(text) })));
  expect(s.requests).toHaveLength(6);
  expect(notes).toEqual([
    "team-prod takes max_completion_tokens, not max_tokens",
    "team-prod is asked without temperature",
  ]);
});

test("parallel calls are in flight together, and each survives a refusal that comes late", async () => {
  const { promise: allCame, resolve } = Promise.withResolvers<void>();
  const s = await service(async (body, _, index) => {
    if (index === 2) resolve();
    await allCame;
    return SERVICES[2][1](body) || "ok";
  });
  await Promise.all([s.ask(), s.ask(), s.ask()]);
  expect(s.bodies().at(-1).max_completion_tokens).toBe(16_384);
});

test("one model's lesson is not another's", async () => {
  const s = await service((b) => b.model === "other" && SERVICES[1][1](b), { TERCET_TESTER_MODEL: "other" });
  await s.ask({}, {}, "tester");
  await s.ask();
  expect(s.bodies().map(({ temperature }) => temperature)).toEqual([0.2, undefined, 0.2]);
});

test.each([
  ["Ollama", refuse("registry.ollama.ai/library/team-prod:latest does not support tools")],
  [
    "vLLM",
    json(400, {
      message: '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set',
    }),
  ],
  ["llama.cpp", refuse("tools param requires --jinja flag", {}, 500)],
  ["a gateway", refuse("Das geht hier nicht", { param: "tools" }, 422)],
  ["OpenRouter", refuse("No endpoints found that support tool use.", {}, 404)],
  ["Gemini", json(400, [{ error: { message: "Function calling is not enabled for models/gemma" } }])],
])("a model with no tools at %s is told so", async (_, refusal) => {
  const s = await service((body) => body.tools && refusal);
  const { reply } = await s.loop({ withoutTools: "No tools." });
  expect([reply.isBare, s.requests.length, s.bodies()[2].messages[0].content]).toEqual([
    true,
    3,
    "Be brief.\nNo tools.",
  ]);
});

describe("the Responses API", () => {
  const REFUSALS = [
    refuse(
      "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. Please use /v1/responses instead.",
      { param: "reasoning_effort" },
    ),
    refuse("This model is only supported in v1/responses and not in v1/chat/completions.", {}, 404),
    refuse("The chatCompletion operation does not work with the specified model."),
  ];
  const thought = { type: "reasoning", id: "r1", encrypted_content: "sealed" };
  const look = { type: "function_call", call_id: "1", name: "look", arguments: "{}" };

  test.each(REFUSALS)("is changed to when a refusal points there, %#", async (refusal) => {
    const s = await service((body, { url }) => {
      if (!url!.endsWith("/responses")) return refusal;
      if (unknown(body, "model input tools reasoning store include stream max_output_tokens"))
        return refuse("No.");
      if (body.reasoning.effort === "none")
        return refuse("'none' is not supported. Supported values are: 'low', 'medium'.", {
          param: "reasoning.effort",
        });
      return body.input.length > 2
        ? completed(says("ok"))
        : completed(thought, { ...says("Looking."), phase: "commentary" }, look);
    }, OFF);
    expect([(await s.loop()).reply.text, s.requests.length]).toEqual(["ok", 4]);
    expect(s.bodies()[3]).toMatchObject({
      reasoning: { effort: "low" },
      input: [{}, {}, thought, { phase: "commentary" }, look, { output: "seen" }],
    });
  });

  test.each([{ TERCET_API: "chat" }, {}])("is named if it is ruled out or missing: %j", async (env) => {
    const s = await service(
      (_, { url }) => (url!.endsWith("/responses") ? json(404, "Not Found") : REFUSALS[1]),
      env,
    );
    await expect(s.ask()).rejects.toThrow(/only supported in v1\/responses.*TERCET_API/);
  });
});

test.each([
  [
    "/openai/deployments/d/chat/completions?api-version=2025-04-01-preview",
    /\/d\/chat\/completions\?api-version=2025-04-01-preview$/,
  ],
  ["/openai/deployments/d/?api-version=1", /\/d\/chat\/completions\?api-version=1$/],
  ["/openai/responses?api-version=1", /\/openai\/responses\?api-version=1$/],
])("Azure's dated address %s works", async (path, url) => {
  const s = await service((body) => body.input && completed(says("ok")), {}, path);
  expect((await s.ask()).reply.text).toBe("ok");
  expect(s.requests).toMatchObject([{ url: expect.stringMatching(url), headers: { "api-key": KEY } }]);
});

describe("a refusal that cannot be mended", () => {
  const WHY = "The moon is in the wrong phase";
  test.each([
    [[{ error: { code: 400, message: WHY, status: "INVALID_ARGUMENT" } }]],
    [
      {
        error: {
          message: "Provider returned error",
          metadata: { raw: JSON.stringify({ error: { message: WHY } }) },
        },
      },
    ],
    [{ error: WHY }],
    [{ detail: [{ loc: ["body", "messages"], msg: WHY }] }],
    [{ fault: { reasons: [{ text: WHY }] } }],
    [`<html><style>p { color: red }</style><p>${WHY}</p></html>`],
    [`${WHY} for ${KEY}`],
  ])("shows the sentence in %j", async (body) => {
    const s = await service(() => json(400, body));
    const { message, code } = await s.ask().catch((error) => error);
    expect([code, s.requests.length]).toEqual(["rejected", 1]);
    expect(message).toContain(WHY);
    expect(message).not.toMatch(/[{<]|sk-test/);
  });

  test.each([
    [refuse("API key not valid. Please pass a valid API key."), "auth"],
    [refuse("Insufficient balance or no resource package.", { code: "1113" }, 429), "balance"],
    [refuse("You exceeded your current quota", { code: "insufficient_quota" }, 429), "balance"],
    [refuse("the request is too long", { type: "exceed_context_size_error" }, 500), "context"],
    [refuse("Range of input length should be [1, 30720]"), "context"],
    [refuse("Invalid schema for function 'look': anyOf is not supported"), "rejected"],
    [json(200, { code: 1002, msg: "Invalid API key" }), "auth"],
    [json(307, "", { location: "http://127.0.0.1:1/" }), "rejected"],
  ])("ends the call at once, %#", async (refusal, code) => {
    const s = await service(() => refusal);
    await expect(s.ask()).rejects.toMatchObject({ code });
    expect(s.requests).toHaveLength(1);
  });

  test("about a tool call does not take the tools away", async () => {
    const s = await service((body) =>
      said(body).length ? refuse("Function call is not signed") : looks(body),
    );
    await expect(s.loop()).rejects.toThrow("not signed");
    expect(s.requests).toHaveLength(2);
  });

  test("leaves no lesson behind", async () => {
    const s = await service((_, __, index) => index < 2 && refuse("The temperature of the room is too high"));
    await expect(s.ask()).rejects.toThrow("of the room");
    await s.ask();
    expect(s.bodies().map(({ temperature }) => temperature)).toEqual([0.2, undefined, 0.2]);
  });
});

describe("thinking", () => {
  const thinks = (body) =>
    body.max_tokens > 20_000
      ? "ok"
      : { finish: "length", usage: { prompt_tokens: 9, completion_tokens: body.max_tokens } };

  test.each(["deepseek-ai/DeepSeek-V4-Flash", "accounts/x/models/deepseek-v4p1-pro", "DeepSeekV4.1"])(
    "has room in %s",
    async (name) => {
      const s = await service(thinks, { TERCET_CODER_MODEL: name });
      expect((await s.ask()).reply.text).toBe("ok");
    },
  );

  test.each([
    [{}, "ok"],
    [{ TERCET_MAX_TOKENS: "9000" }, ""],
  ])("that fills a reply gets more room, unless the user set it: %j", async (env, text) => {
    const s = await service(thinks, env);
    expect([(await s.ask()).reply.finish, (await s.ask()).reply.text]).toEqual(["length", text]);
  });

  test.each([
    [{}, ["low", "low", "high", "high"]],
    [{ TERCET_EFFORT: "max", TERCET_TESTER_EFFORT: "high" }, ["max", "high", "max", "max"]],
    [{ TERCET_PLANNER_THINKING: "off", TERCET_REVIEWER_MODEL: "other" }, ["none", "low", "high", undefined]],
  ])("has an effort for each role: %j", async (env, efforts) => {
    const s = await service(() => "ok", { OPENAI_MODEL: "deepseek-flash", ...env });
    for (const role of ["planner", "tester", "coder", "reviewer"]) await s.ask({}, {}, role);
    expect(s.bodies().map((body) => body.reasoning_effort)).toEqual(efforts);
  });

  // No request is made here.
  test.each([
    ["api.deepseek.com", { switches: { thinking: { type: "disabled" } } }],
    ["api.moonshot.ai", { switches: { thinking: { type: "disabled" } } }],
    ["dashscope-intl.aliyuncs.com", { switches: { enable_thinking: false } }],
    ["openrouter.ai", { switches: { reasoning: { enabled: false } } }],
    ["team.openai.azure.com", { effort: "none", switches: {} }],
    [
      "127.0.0.1",
      { effort: "none", switches: { chat_template_kwargs: { enable_thinking: false, thinking: false } } },
    ],
  ])("is turned off by the switch of %s, whatever the model", (host, expected) => {
    const settings = settingsOf({
      OPENAI_BASE_URL: `https://${host}/v1`,
      OPENAI_MODEL: "deepseek-ai/DeepSeek-V4-Flash",
      OPENAI_API_KEY: KEY,
    });
    expect(thinkingFor(settings, { ...settings.defaults, thinking: false })).toEqual(expected);
  });
});
