import { ChatOpenAIResponses, type OpenAIClient } from "@langchain/openai";
import type { Message } from "../../state/chat.ts";
import { clientFields, maxTokensFor, type Transport, type WireReply } from "./wire.ts";

function toItems(message: Message): unknown[] {
  if (message.role === "tool")
    return [{ type: "function_call_output", call_id: message.callId, output: message.text }];
  if (message.role !== "assistant") return [{ role: message.role, content: message.text }];
  return [
    ...(message.reasoningItems ?? []),
    ...(message.text ? [{ role: "assistant", content: message.text }] : []),
    ...message.toolCalls.map(({ id, ...call }) => ({ type: "function_call", call_id: id, ...call })),
  ];
}

function toReply({ output, status, incomplete_details, usage }: OpenAIClient.Responses.Response): WireReply {
  const parts = output.flatMap((item) => (item.type === "message" ? item.content : []));
  return {
    text: parts.map((part) => (part.type === "output_text" ? part.text : "")).join(""),
    toolCalls: output.flatMap((item) =>
      item.type === "function_call" ? { id: item.call_id, name: item.name, arguments: item.arguments } : [],
    ),
    reasoningItems: output.filter((item) => item.type === "reasoning"),
    finish:
      status === "completed" ? "stop" : incomplete_details?.reason?.replace("max_output_tokens", "length"),
    tokens: usage && {
      inputTokens: usage.input_tokens,
      cachedTokens: usage.input_tokens_details?.cached_tokens ?? 0,
      outputTokens: usage.output_tokens,
    },
  };
}

/** OpenAI's newer reasoning models take tools only on the Responses API. */
export const responses: Transport = async (settings, { role, messages, tools }, signal, onChunk) => {
  const client = new ChatOpenAIResponses(clientFields(settings, role.model));
  const body = {
    model: role.model,
    input: messages.flatMap(toItems),
    tools: tools.map((tool) => ({ type: "function", strict: false, ...tool })),
    max_output_tokens: maxTokensFor(settings),
    reasoning: { effort: role.thinking === false ? "none" : role.effort },
    store: false,
    include: ["reasoning.encrypted_content"],
    stream: true,
  } as OpenAIClient.Responses.ResponseCreateParamsStreaming;

  for await (const event of await client.completionWithRetry(body, { signal })) {
    onChunk();
    if (event.type === "response.failed") throw new Error(event.response.error?.message);
    if (event.type === "response.completed" || event.type === "response.incomplete")
      return toReply(event.response);
  }
  return { text: "", toolCalls: [] };
};
