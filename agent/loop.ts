import { z } from "zod";
import type { Message, Reply, ToolCall } from "../state/chat.ts";
import { messageOf, TercetError } from "../state/errors.ts";
import { bareInstructions, readsIn } from "./bare.ts";
import { compact, sizeOf } from "./compact.ts";
import type { Context } from "../runtime/context.ts";
import { parseJsonReply } from "./json-reply.ts";
import { fenced } from "./outline.ts";
import type { ToolContext, Tool } from "./tools/tool.ts";

const MAX_STEPS = 60;
const MAX_STRIKES = 3;
const NUDGE_AT = 3;
const STOP_AT = 5;
const MAX_RESULT_CHARS = 24_000;
const PLAIN_CALL = "A tool call arrived as plain text and was not run.";
const TOOL_MARKUP =
  /<tool_call>|<｜+(DSML|tool▁call)|<function[=_]|<invoke name=|\[TOOL_CALLS\]|^\s*\{\s*"name":\s*"\w+",\s*"(arguments|parameters)"/m;

export interface Conversation<T> {
  system: string;
  user: string;
  /** The last words of each request to answer again: what to reply with. */
  reminder?: string;
  /** The reply's shape, if it is JSON. Once a reply has been unusable, the service is asked to enforce it. */
  shape?: z.ZodType;
  tools?: Tool[];
  desk?: ToolContext;
  temperature?: number;
  escalate?: boolean;
  /** What has become known meanwhile. It is added to the next tool result. */
  news?(): Promise<string>;
  /** Turns the final reply into the result. If it throws, the model is shown why and asked again. */
  conclude(text: string): T | Promise<T>;
  /** The result if the model loops, runs out of steps or keeps being refused. Without it, that is an error. */
  giveUp?(reason: "looped" | "steps" | "refused"): T | Promise<T>;
}

function argumentsOf(call: ToolCall): unknown {
  try {
    return JSON.parse(call.arguments);
  } catch {
    return undefined;
  }
}

/** Why no part of a reply may be acted on. */
function flawOf(reply: Reply): string | undefined {
  if (reply.finish === "length")
    return "Your last reply was cut off at the length limit and discarded. Send less at a time.";
  if (reply.toolCalls.some((call) => argumentsOf(call) === undefined))
    return "Your last tool call was cut off or not valid JSON, and was not run.";
  if (reply.toolCalls.length) return undefined;
  if (!reply.text.trim()) return "Your last reply was empty.";
  // Inside a fenced file or a JSON string, such markup is content.
  const outside = reply.text.replace(
    /^(`{3,})(?!json\s*\{\s*"name"|xml\s*<tool_call)[^]*?^\1|"[^"\n]*<[^"\n]*"/gm,
    "",
  );
  return TOOL_MARKUP.test(outside) ? PLAIN_CALL : undefined;
}

async function callTool(
  context: Context,
  call: ToolCall,
  { tools = [], desk }: Conversation<unknown>,
): Promise<{ text: string; wrote: boolean }> {
  const input = argumentsOf(call);
  await context.note(
    `${call.name} ${String(Object.values(input ?? {})[0] ?? "")
      .replace(/\s+/g, " ")
      .slice(0, 200)}`,
  );
  try {
    const tool = tools.find(({ name }) => name === call.name);
    if (!tool || !desk) throw new Error(`You have no tool named ${call.name}.`);
    const { secrets } = context.run;
    // Masked before it is cut, here or in compaction, since a rule knows only a whole secret.
    const text = await secrets.mask(await tool.call(await secrets.restore(input), desk));
    return {
      text: text.length > MAX_RESULT_CHARS ? `${text.slice(0, MAX_RESULT_CHARS)}\n[cut]` : text,
      wrote: tool.writes,
    };
  } catch (error) {
    if (error instanceof TercetError || context.run.signal?.aborted) throw error;
    return { text: `Error: ${messageOf(error).replaceAll(`${desk?.copy.dir}/`, "")}`, wrote: false };
  }
}

/** A flawed reply is left out of the history, and some chat templates refuse two user messages in a row. */
function appended(messages: Message[], added: Message[]): Message[] {
  const [last, first] = [messages.at(-1), added[0]];
  if (last?.role !== "user" || first?.role !== "user") return [...messages, ...added];
  return [...messages.slice(0, -1), { role: "user", text: `${last.text}\n\n${first.text}` }];
}

/** A model's turn: calls and tools until a reply can be concluded. The prompt only grows, so that it stays cached. */
export async function converse<T>(context: Context, conversation: Conversation<T>): Promise<T> {
  const { system, user, reminder, escalate, temperature } = conversation;
  const offered = conversation.tools ?? [];
  const withoutTools = bareInstructions(offered);
  let tools = offered.map(({ name, description, parameters }) => ({
    name,
    description,
    parameters,
  }));
  let messages: Message[] = [];
  let prompt: Message[] = [
    { role: "system", text: system },
    { role: "user", text: user },
  ];
  let limit = context.run.model.inputTokens;
  const repeats = new Map<string, number>();
  let strikes = 0;
  let refusals = 0;
  let plainCalls = 0;
  let json: object | undefined;

  const ask = async (): ReturnType<Context["ask"]> => {
    if (sizeOf(messages) > limit) messages = await compact(context, messages, limit);
    try {
      return await context.ask({ messages, prompt, tools, withoutTools, temperature, escalate, json });
    } catch (error) {
      // The service knows its context better than our estimate does.
      const size = sizeOf(messages);
      if (!(error instanceof TercetError) || error.code !== "context" || messages.length <= 2 || size > limit)
        throw error;
      limit = size * 0.7;
      return ask();
    }
  };

  for (let step = 1; ; step++) {
    messages = appended(messages, prompt);
    const { reply, isFresh } = await ask();
    const { finish: _finish, ...said } = reply;
    const flaw = flawOf(reply);
    // A server may accept tools, and yet never read a call out of what the model writes.
    if (flaw === PLAIN_CALL && ++plainCalls >= 2 && !repeats.size) tools = [];
    const isBare = reply.isBare || tools.length < offered.length;
    // Replies from the record do not count, or a resumed run would fail again without asking the model.
    const strike = async (problem: string): Promise<void> => {
      if (isFresh && ++strikes >= MAX_STRIKES) {
        throw new TercetError(
          "reply",
          `The ${context.speaker} gave no usable reply: ${problem}`,
          "Try a stronger model or a higher TERCET_MAX_TOKENS.",
        );
      }
      await context.note(`asked again: ${problem.replace(/\s+/g, " ").slice(0, 200)}`);
      if (conversation.shape && !tools.length)
        json = z.toJSONSchema(conversation.shape, { io: "input", unrepresentable: "any" });
      prompt.push({
        role: "user",
        text: `${problem}\n${isBare ? `${withoutTools}\n` : ""}${reminder ?? "Reply again, in the format asked for."}`,
      });
    };

    prompt = [];
    if (flaw) {
      await strike(
        flaw === PLAIN_CALL && !isBare ? `${flaw} Make a real tool call, or answer without one.` : flaw,
      );
      continue;
    }
    messages.push({ role: "assistant", ...said });

    const reads = isBare ? readsIn(reply.text, offered) : [];
    const calls = reads.length ? reads : reply.toolCalls;
    let mostRepeats = 0;
    let onlyWrote = true;
    for (const call of calls) {
      const { text, wrote } = await callTool(context, call, conversation);
      const signature = `${call.name} ${JSON.stringify(argumentsOf(call))}`;
      // After a new edit, reading or running the same thing again is progress.
      if (wrote && !repeats.has(signature)) repeats.forEach((_, key) => repeats.set(key, 0));
      const count = (repeats.get(signature) ?? 0) + 1;
      repeats.set(signature, count);
      mostRepeats = Math.max(mostRepeats, count);
      onlyWrote &&= wrote;
      const nudge = count >= NUDGE_AT ? "You keep making this same call. Do something else, or finish." : "";
      const after = [nudge, call === calls.at(-1) && (await conversation.news?.())].filter(Boolean);
      const added = ["", ...after].join("\n");
      prompt = appended(prompt, [
        reads.length
          ? { role: "user", text: `${call.id}\n${fenced(text)}${added}` }
          : { role: "tool", callId: call.id, text: text + added },
      ]);
    }

    if (!calls.length || (onlyWrote && /\bDONE\W*$/.test(reply.text))) {
      try {
        // JSON goes into the graph's state, and so stays masked. Other replies hold files.
        return await conversation.conclude(
          conversation.shape ? reply.text : await context.run.secrets.restore(reply.text),
        );
      } catch (error) {
        if (error instanceof TercetError) throw error;
        if (conversation.giveUp && ++refusals >= 2) return conversation.giveUp("refused");
        await strike(messageOf(error));
      }
    } else if (mostRepeats >= STOP_AT || step >= MAX_STEPS) {
      if (conversation.giveUp) return conversation.giveUp(mostRepeats >= STOP_AT ? "looped" : "steps");
      await strike("Too many tool calls, and no answer.");
    } else strikes = 0;
  }
}

/** Asks for JSON that fits a schema, and asks again with the error until it does. */
export function askJson<T extends z.ZodType>(
  context: Context,
  schema: T,
  conversation: Omit<Conversation<z.output<T>>, "conclude">,
): Promise<z.output<T>> {
  return converse(context, {
    shape: schema,
    ...conversation,
    conclude: (text) => parseJsonReply(text, schema),
  });
}
