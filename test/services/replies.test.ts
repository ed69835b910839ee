import * as fc from "fast-check";
import { expect, test } from "vitest";
import { eventsIn } from "../../services/model/http.ts";
import { deltas, event, events, open, service } from "./service.ts";
import { Readable } from "node:stream";

const look = (more = {}) => ({
  id: "a",
  type: "function",
  function: { name: "look", arguments: "{}" },
  ...more,
});

/** The assistant's message in the request that follows a reply of these pieces. */
async function givenBack(...pieces: object[]) {
  const s = await service((_, __, index) => !index && deltas(...pieces));
  await s.loop();
  return s.bodies()[1].messages[2];
}

test("Gemini's signature goes back on the call that had it, though calls have no index or id", async () => {
  const extra_content = { google: { thought_signature: "c2ln" } };
  const { tool_calls } = await givenBack(
    { tool_calls: [look({ id: "", extra_content })] },
    { tool_calls: [look({ id: "" })] },
  );
  expect(tool_calls).toEqual([look({ id: "call_2_0", extra_content }), look({ id: "call_2_1" })]);
});

test("OpenRouter's reasoning_details go back in order, with nothing lost", async () => {
  const text = (words, more = {}) => ({
    type: "reasoning.text",
    index: 0,
    format: "f",
    text: words,
    ...more,
  });
  const sealed = (data) => ({ type: "reasoning.encrypted", index: 0, data });
  const pieces = [
    text("ha"),
    text("ha", { signature: null }),
    text("", { signature: "s1" }),
    text("more"),
    sealed("A"),
    sealed("B"),
  ];
  const message = await givenBack(...pieces.map((piece) => ({ reasoning_details: [piece] })), {
    reasoning: null,
    reasoning_details: [],
    tool_calls: [look()],
  });
  expect(message).toEqual({
    role: "assistant",
    content: "",
    tool_calls: [look()],
    reasoning_details: [text("haha", { signature: "s1" }), text("more"), sealed("A"), sealed("B")],
  });
});

test("state under any other name goes back too", async () => {
  const message = await givenBack(
    { reasoning: "so ", seal: "ab", vendor: { turn: "t1" } },
    { reasoning: "so ", seal: "cd", vendor: { turn: "t1", n: 2 }, tool_calls: [look({ index: 0 })] },
    { tool_calls: [{ index: 0, proof: "p" }] },
  );
  expect(message).toMatchObject({
    reasoning: "so so ",
    seal: "abcd",
    vendor: { turn: "t1", n: 2 },
    tool_calls: [{ proof: "p" }],
  });
});

test("Kimi's usage is read from inside the choice", async () => {
  const usage = { prompt_tokens: 9, completion_tokens: 2, cached_tokens: 4 };
  const s = await service(() =>
    events({ choices: [{ delta: { content: "ok" }, finish_reason: "stop", usage }] }),
  );
  expect((await s.ask()).tokens).toEqual({ inputTokens: 9, outputTokens: 2, cachedTokens: 4 });
});

test("a reply ends at [DONE], though its connection stays open", async () => {
  const whole = `${event({ choices: [{ delta: { content: "ok" }, finish_reason: "stop" }] })}data: [DONE]\n\n`;
  const s = await service(() => ({ raw: (response) => open(response).write(whole) }));
  expect((await s.ask()).reply.text).toBe("ok");
});

test("events are the same wherever the bytes are split", () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.record({ text: fc.string({ unit: "grapheme" }) }), { minLength: 1 }),
      fc.integer({ min: 1, max: 40 }),
      fc.constantFrom("\n", "\r\n"),
      async (sent, size, end) => {
        const bytes = Buffer.from(
          `: keep-alive\n\n${sent.map(event).join("")}`.trimEnd().replaceAll("\n", end),
        );
        const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) =>
          bytes.subarray(n * size, (n + 1) * size),
        );
        expect(
          await Array.fromAsync(eventsIn(Readable.from(chunks, { objectMode: false }) as any, () => {})),
        ).toEqual(sent);
      },
    ),
    { seed: 19, numRuns: 50 },
  ));
