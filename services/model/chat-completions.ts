import { z } from "zod";
import type { Message, Opaque, ToolCall } from "../../state/chat.ts";
import { ServiceError } from "./failures.ts";
import type { Api } from "./wire.ts";

const text = z.string().nullish();
const count = z.number().nullish();
const CallPart = z.looseObject({
  index: count,
  id: text,
  function: z
    .object({
      name: text,
      arguments: z.union([text, z.looseObject({}).transform((input) => JSON.stringify(input))]).optional(),
    })
    .nullish(),
});
const Delta = z.looseObject({
  // Mistral sends a list of typed parts.
  content: z.union([text, z.array(z.object({ text }))]).optional(),
  reasoning_content: text,
  refusal: text,
  tool_calls: z.array(CallPart).nullish(),
});
const Usage = z
  .object({
    prompt_tokens: z.number(),
    completion_tokens: z.number(),
    total_tokens: count,
    prompt_cache_hit_tokens: count,
    cached_tokens: count,
    prompt_tokens_details: z.object({ cached_tokens: count }).nullish(),
  })
  .transform((usage) => ({
    inputTokens: usage.prompt_tokens,
    cachedTokens:
      usage.prompt_cache_hit_tokens ?? usage.prompt_tokens_details?.cached_tokens ?? usage.cached_tokens ?? 0,
    // xAI and Gemini bill reasoning as output, but count it only in the total.
    outputTokens: Math.max(usage.completion_tokens, (usage.total_tokens ?? 0) - usage.prompt_tokens),
  }))
  .nullish()
  .catch(null);
const Chunk = z.object({
  choices: z
    .array(
      z.object({
        delta: Delta.nullish(),
        message: Delta.nullish(),
        finish_reason: text,
        usage: Usage,
        error: z.unknown().optional(),
      }),
    )
    .nullish(),
  usage: Usage,
});

/** The fields whose pieces are prose. Other values may be repeated whole in each chunk. */
const PROSE = /(^|_)(text|summary|thinking|reasoning|thoughts?)$/;

const isRecord = (value: unknown): value is Opaque =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Whether a piece of a list goes on with the block before it. A signed or encrypted block is whole. */
function continues(block: unknown, piece: unknown): boolean {
  if (!isRecord(block) || !isRecord(piece)) return false;
  const isSame = ["type", "index", "id", "format"].every(
    (key) => (block[key] ?? piece[key]) === (piece[key] ?? block[key]),
  );
  const prose = Object.keys(block).find((key) => PROSE.test(key));
  return isSame && prose !== undefined && !(block.signature && piece[prose]);
}

/** A value that arrives in pieces, with one more. */
function joined(whole: unknown, piece: unknown, key: string = ""): unknown {
  if (typeof whole === "string" && typeof piece === "string")
    return whole === piece && !PROSE.test(key) ? whole : whole + piece;
  if (Array.isArray(whole) && Array.isArray(piece)) {
    for (const item of piece) whole.push(continues(whole.at(-1), item) ? joined(whole.pop(), item) : item);
    return whole;
  }
  if (!isRecord(whole) || !isRecord(piece)) return piece ?? whole ?? null;
  for (const [name, value] of Object.entries(piece))
    whole[name] = joined(Object.hasOwn(whole, name) ? whole[name] : undefined, value, name);
  return whole;
}

function keep(holder: { opaque?: Opaque }, fields: Opaque): void {
  const filled = Object.entries(fields).filter(
    ([, value]) => value !== null && (value as unknown[]).length !== 0,
  );
  if (filled.length) holder.opaque = joined(holder.opaque, Object.fromEntries(filled)) as Opaque;
}

function toWire(message: Message): object {
  if (message.role === "tool")
    return { role: "tool", tool_call_id: message.callId, content: message.text || "(empty)" };
  if (message.role !== "assistant") return { role: message.role, content: message.text };
  const calls = message.toolCalls.map(({ id, opaque, ...call }) => ({
    ...opaque,
    id,
    type: "function",
    function: call,
  }));
  return {
    ...message.opaque,
    role: "assistant",
    content: message.text,
    reasoning_content: message.reasoning,
    tool_calls: calls.length ? calls : undefined,
  };
}

export const chatCompletions: Api = {
  path: "/chat/completions",
  body: ({ messages, tools, format, temperature, effort, switches }) => ({
    messages: messages.map(toWire),
    tools: tools.length ? tools.map((tool) => ({ type: "function", function: tool })) : undefined,
    response_format: format,
    stream: true,
    stream_options: { include_usage: true },
    temperature,
    reasoning_effort: effort,
    ...switches,
  }),

  async read(events, reply) {
    const callAt = new Map<number, ToolCall>();
    for await (const event of events) {
      const { choices, usage } = Chunk.parse(event);
      const choice = choices?.[0];
      if (choice?.error) throw new ServiceError(choice.error);
      reply.tokens = usage ?? choice?.usage ?? reply.tokens;
      reply.finish = choice?.finish_reason || reply.finish;
      const {
        role: _role,
        annotations: _sources,
        content,
        refusal,
        reasoning_content,
        tool_calls,
        ...rest
      } = choice?.delta ?? choice?.message ?? {};
      reply.text += Array.isArray(content)
        ? content.map((part) => part.text ?? "").join("")
        : content || refusal || "";
      if (reasoning_content) reply.reasoning = (reply.reasoning ?? "") + reasoning_content;
      keep(reply, rest);

      for (const [position, { index, id, type: _type, function: part, ...more }] of (
        tool_calls ?? []
      ).entries()) {
        let call = callAt.get(index ?? position);
        // Some services give every call the same index, or none, and some give no id either.
        const isAnother = id
          ? id !== call?.id
          : call?.arguments.endsWith("}") && part?.arguments?.startsWith("{");
        if (!call || (part?.name && isAnother)) {
          call = { id: id ?? "", name: "", arguments: "" };
          callAt.set(index ?? position, call);
          reply.toolCalls.push(call);
        }
        call.name ||= part?.name ?? "";
        call.arguments += part?.arguments ?? "";
        keep(call, more);
      }
    }
  },
};
