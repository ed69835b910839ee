import { estimateTokens, type Message } from "../state/chat.ts";
import type { Context } from "../runtime/context.ts";

const DROPPED = "[old output dropped; call again if needed]";
const SUMMARY_PROMPT =
  "You summarise a coding agent's work so that it can go on without its transcript. " +
  "In under 200 words, give the files read and changed, what was learned, and what remains. Never invent results.";

export function sizeOf(messages: Message[]): number {
  return estimateTokens(JSON.stringify(messages));
}

const readable = (key: string, value: unknown): unknown =>
  key === "opaque" || key === "reasoningItems" ? undefined : value;

function lastTurn(messages: Message[]): number {
  return Math.max(
    2,
    messages.findLastIndex((message) => message.role === "assistant"),
  );
}

function cutMiddle(message: Message, share: number): Message {
  const half = Math.floor((message.text.length * share) / 2);
  if (share >= 1 || message.text.length < 500) return message;
  return {
    ...message,
    text: `${message.text.slice(0, half)}\n[… cut to fit the context …]\n${message.text.slice(-half)}`,
  };
}

/**
 * Shrinks a conversation to `limit` tokens: first old tool output goes, then the older turns become a summary.
 * It goes well below the limit, since each compaction costs the provider's prompt cache.
 */
export async function compact(context: Context, messages: Message[], limit: number): Promise<Message[]> {
  const recent = lastTurn(messages);
  const dropped = messages.map((message, index) =>
    message.role === "tool" && index < recent ? { ...message, text: DROPPED } : message,
  );
  if (sizeOf(dropped) <= limit * 0.75) return dropped;

  const [system, task, ...turns] = dropped as [Message, Message, ...Message[]];
  let opening = task;
  if (recent > 2) {
    const transcript = cutMiddle(
      { role: "user", text: JSON.stringify(messages.slice(2, recent), readable) },
      (limit * 0.6) / sizeOf(messages.slice(2, recent)),
    );
    const prompt: Message[] = [{ role: "system", text: SUMMARY_PROMPT }, transcript];
    const { reply } = await context.ask({ messages: prompt, prompt: [], tools: [], series: "summary" });
    opening = {
      role: "user",
      text: `${task.text}\n\nYour work so far:\n${reply.finish === "stop" ? reply.text : "(not summarised)"}`,
    };
  }
  // The task itself is never cut: if it does not fit, the service's error tells the user so.
  const latest = turns.slice(recent - 2);
  const share = Math.max(0.05, (limit * 0.9 - sizeOf([system, opening])) / sizeOf(latest));
  return [system, opening, ...latest.map((message) => cutMiddle(message, share))];
}
