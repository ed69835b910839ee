import { ChatOpenAICompletions, type OpenAIClient } from "@langchain/openai";
import { z } from "zod";
import type { Message, ToolCall } from "../../state/chat.ts";
import type { ModelSettings } from "../../state/settings.ts";
import {
  clientFields,
  isOpenAiReasoner,
  maxTokensFor,
  type ModelRequest,
  type Transport,
  type WireReply,
} from "./wire.ts";

const text = z.string().nullish();
const Delta = z.object({
  // Mistral sends a list of typed parts.
  content: z.union([text, z.array(z.object({ text }))]).optional(),
  reasoning_content: text,
  tool_calls: z
    .array(
      z.object({
        index: z.number().nullish(),
        id: text,
        function: z.object({ name: text, arguments: text }).nullish(),
      }),
    )
    .nullish(),
});
const Chunk = z.object({
  choices: z
    .array(z.object({ delta: Delta.nullish(), message: Delta.nullish(), finish_reason: text }))
    .nullish(),
  usage: z
    .object({
      prompt_tokens: z.number(),
      completion_tokens: z.number(),
      total_tokens: z.number().nullish(),
      prompt_cache_hit_tokens: z.number().nullish(),
      prompt_tokens_details: z.object({ cached_tokens: z.number().nullish() }).nullish(),
    })
    .nullish()
    .catch(null),
});

function toWire(message: Message, isDeepSeek: boolean): object {
  if (message.role === "tool") return { role: "tool", tool_call_id: message.callId, content: message.text };
  if (message.role !== "assistant") return { role: message.role, content: message.text };
  const calls = message.toolCalls.map(({ id, ...call }) => ({ id, type: "function", function: call }));
  return {
    role: "assistant",
    content: message.text,
    reasoning_content: message.reasoning ?? (isDeepSeek ? "" : undefined),
    tool_calls: calls.length ? calls : undefined,
  };
}

function requestBody(settings: ModelSettings, request: ModelRequest): object {
  const { model, thinking, effort } = request.role;
  const isDeepSeek = settings.service === "DeepSeek" || model.startsWith("deepseek-");
  const isReasoner = isOpenAiReasoner(model);
  const toggle = isDeepSeek
    ? { thinking: { type: thinking ? "enabled" : "disabled" } }
    : isReasoner
      ? !thinking && { reasoning_effort: "none" }
      : { chat_template_kwargs: { enable_thinking: thinking } };
  const format = isDeepSeek
    ? { type: "json_object" }
    : { type: "json_schema", json_schema: { name: "reply", schema: request.json } };
  return {
    model,
    messages: request.messages.map((message) => toWire(message, isDeepSeek)),
    tools: request.tools.length
      ? request.tools.map((tool) => ({ type: "function", function: tool }))
      : undefined,
    response_format: request.json && format,
    stream: true,
    stream_options: { include_usage: true },
    [isReasoner ? "max_completion_tokens" : "max_tokens"]: maxTokensFor(settings),
    temperature: isReasoner ? undefined : (request.temperature ?? settings.temperature),
    reasoning_effort: thinking === false ? undefined : effort,
    ...(thinking === undefined ? {} : toggle),
  };
}

/**
 * Reads the raw chunks, because the library's message layer drops `reasoning_content` on the way out and
 * completes half a tool call into a valid-looking one on the way in.
 */
export const chatCompletions: Transport = async (settings, request, signal, onChunk) => {
  const client = new ChatOpenAICompletions(clientFields(settings, request.role.model));
  const body = requestBody(settings, request) as OpenAIClient.Chat.ChatCompletionCreateParamsStreaming;
  const reply: WireReply = { text: "", toolCalls: [] };
  const callAt = new Map<number, ToolCall>();

  for await (const raw of await client.completionWithRetry(body, { signal })) {
    onChunk();
    const { choices, usage } = Chunk.parse(raw);
    if (usage) {
      const cachedTokens = usage.prompt_cache_hit_tokens ?? usage.prompt_tokens_details?.cached_tokens ?? 0;
      // xAI bills reasoning as output, but counts it only in the total.
      const outputTokens = Math.max(usage.completion_tokens, (usage.total_tokens ?? 0) - usage.prompt_tokens);
      reply.tokens = { inputTokens: usage.prompt_tokens, cachedTokens, outputTokens };
    }
    const choice = choices?.[0];
    reply.finish = choice?.finish_reason || reply.finish;
    const { content, reasoning_content, tool_calls } = choice?.delta ?? choice?.message ?? {};
    reply.text += Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : (content ?? "");
    if (reasoning_content) reply.reasoning = (reply.reasoning ?? "") + reasoning_content;

    for (const [position, part] of (tool_calls ?? []).entries()) {
      let call = callAt.get(part.index ?? position);
      // Some services give every call index 0, and only the id tells them apart.
      if (!call || (part.id && part.id !== call.id && part.function?.name)) {
        call = {
          id: part.id || `call_${request.messages.length}_${reply.toolCalls.length}`,
          name: "",
          arguments: "",
        };
        callAt.set(part.index ?? position, call);
        reply.toolCalls.push(call);
      }
      call.name ||= part.function?.name ?? "";
      call.arguments += part.function?.arguments ?? "";
    }
  }
  return reply;
};
