import { z } from "zod";
import type { Message } from "../../state/chat.ts";
import { ServiceError } from "./failures.ts";
import type { Api, WireReply } from "./wire.ts";

const Event = z.object({
  type: z.string().optional(),
  delta: z.unknown().optional(),
  response: z.unknown().optional(),
});
const Response = z.object({
  status: z.string(),
  error: z.unknown().optional(),
  output: z.array(z.looseObject({ type: z.string() })).default([]),
  incomplete_details: z.object({ reason: z.string().nullish() }).nullish(),
  usage: z
    .object({
      input_tokens: z.number(),
      output_tokens: z.number(),
      input_tokens_details: z.object({ cached_tokens: z.number().nullish() }).nullish(),
    })
    .nullish(),
});
const Said = z.object({
  content: z.array(z.object({ text: z.string().optional(), refusal: z.string().optional() })),
  phase: z.string().nullish(),
});
const Call = z.object({ call_id: z.string(), name: z.string(), arguments: z.string() });

function toItems(message: Message): unknown[] {
  if (message.role === "tool")
    return [{ type: "function_call_output", call_id: message.callId, output: message.text }];
  if (message.role !== "assistant") return [{ role: message.role, content: message.text }];
  return [
    ...(message.reasoningItems ?? []),
    ...(message.text ? [{ role: "assistant", content: message.text, phase: message.opaque?.phase }] : []),
    ...message.toolCalls.map(({ id, opaque: _opaque, ...call }) => ({
      type: "function_call",
      call_id: id,
      ...call,
    })),
  ];
}

function toReply({ output, status, error, incomplete_details, usage }: z.output<typeof Response>): WireReply {
  if (error) throw new ServiceError(error);
  const { message = [], function_call: calls = [], ...rest } = Object.groupBy(output, ({ type }) => type);
  const said = message.map((item) => Said.parse(item));
  const phase = said.at(-1)?.phase;
  return {
    text: said.flatMap(({ content }) => content.map(({ text, refusal }) => text ?? refusal)).join(""),
    toolCalls: calls.map((item) => Call.parse(item)).map(({ call_id: id, ...call }) => ({ id, ...call })),
    reasoningItems: output.filter(({ type }) => type in rest),
    opaque: phase ? { phase } : undefined,
    finish:
      status === "completed" ? "stop" : incomplete_details?.reason?.replace("max_output_tokens", "length"),
    tokens: usage
      ? {
          inputTokens: usage.input_tokens,
          cachedTokens: usage.input_tokens_details?.cached_tokens ?? 0,
          outputTokens: usage.output_tokens,
        }
      : undefined,
  };
}

/** OpenAI's newer reasoning models take tools only on the Responses API. */
export const responses: Api = {
  path: "/responses",
  body: ({ messages, tools, effort }) => ({
    input: messages.flatMap(toItems),
    tools: tools.length ? tools.map((tool) => ({ type: "function", strict: false, ...tool })) : undefined,
    reasoning: effort && { effort },
    store: false,
    include: ["reasoning.encrypted_content"],
    stream: true,
  }),

  async read(events, reply) {
    for await (const event of events) {
      // A reply that is not streamed has no type, and is the response itself.
      const { type = "response.completed", delta, response = event } = Event.parse(event);
      if (typeof delta === "string") reply.text += delta;
      if (/^response\.(completed|incomplete|failed)$/.test(type))
        return void Object.assign(reply, toReply(Response.parse(response)));
    }
  },
};
