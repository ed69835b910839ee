import { estimateTokens, type Reply, type Tokens } from "../../state/chat.ts";
import type { ModelSettings } from "../../state/settings.ts";
import type { Dialect } from "./dialect.ts";
import { CallFailure, explainFailure } from "./failures.ts";
import { eventsIn, post } from "./http.ts";
import { type Tariff, tariffOf } from "./prices.ts";
import type { Body, ModelRequest, WireReply } from "./wire.ts";

const INTERRUPTIONS = ["insufficient_system_resource", "aborted", "error", "network_error"];
const FILTERS = ["content_filter", "sensitive"];
const LIMITS = ["length", "max_tokens", "model_context_window_exceeded"];

/** The most that a request can cost: its prompt, and each of up to `tokens` of reply. */
export interface Quote {
  promptUsd: number;
  tokenUsd: number;
  tokens: number;
}

/** Money set aside for one request, which may ask for `tokens` of reply. */
export interface Hold {
  tokens: number;
  settle(usd: number): void;
}

export interface AttemptOptions {
  silenceSeconds: number;
  signal?: AbortSignal;
  onNote?: (text: string) => Promise<void>;
  reserve?: (quote: Quote) => Promise<Hold>;
}

export interface Completion {
  reply: Reply;
  tokens: Tokens;
  costUsd: number | null;
  /** Whether the reply was cut off because no more of it could be paid for. */
  isUnaffordable: boolean;
}

/** No token is shorter than a byte, and the service has already counted all that came before its last reply. */
function mostPromptTokens({ messages, tools, json }: ModelRequest): number {
  const bytes = (data: unknown): number => Buffer.byteLength(JSON.stringify(data));
  const last = messages.findLast((message) => message.role === "assistant");
  const counted = last?.promptTokens
    ? last.promptTokens + bytes([messages.slice(messages.indexOf(last)), json])
    : Infinity;
  return Math.min(counted, bytes([messages, tools, json]));
}

/** A service that reports no usage must not look free to a budget. */
function tokensOf(
  { messages, tools }: ModelRequest,
  { tokens, ...said }: WireReply,
  maxTokens: number,
): Tokens {
  if (tokens) return { ...tokens, cachedTokens: Math.min(tokens.cachedTokens, tokens.inputTokens) };
  const outputTokens = Math.min(maxTokens, estimateTokens(JSON.stringify(said)));
  return { inputTokens: estimateTokens(JSON.stringify([messages, tools])), cachedTokens: 0, outputTokens };
}

function toReply({ messages }: ModelRequest, wire: WireReply, maxTokens: number): Reply {
  const { finish, tokens, text, toolCalls, ...rest } = wire;
  if (!finish || INTERRUPTIONS.includes(finish)) {
    const cause = `The reply broke off (${finish ?? "no finish reason"})`;
    throw Object.assign(new CallFailure("unavailable", cause, "Try again later."), {
      isOutage: Boolean(finish),
    });
  }
  if (FILTERS.includes(finish))
    throw new CallFailure(
      "rejected",
      "The service's content filter stopped the reply",
      "Reword the requirement.",
    );
  return {
    ...rest,
    // Only a leading block is thinking; anywhere else the tag may be the user's own code.
    text: text.replace(/^\s*<think>[\s\S]*?(<\/think>\s*|$)/, ""),
    toolCalls: toolCalls.map((call, index) => ({
      ...call,
      id: call.id || `call_${messages.length}_${index}`,
      arguments: call.arguments || "{}",
    })),
    // Some local servers say "stop" at the limit too.
    finish: LIMITS.includes(finish) || tokens?.outputTokens === maxTokens ? "length" : "stop",
    promptTokens: tokens?.inputTokens,
  };
}

/** Only silence, the deadline and the user end a request. Any byte is a sign of life, a keep-alive too. */
function watch(
  { deadline }: ModelSettings,
  model: string,
  { silenceSeconds, signal, onNote }: AttemptOptions,
  hasBegun: () => boolean,
): Disposable & { signal: AbortSignal; alive: () => void } {
  const watchdog = new AbortController();
  const after = (seconds: number, cause: string, remedy: string, isOutage: boolean): NodeJS.Timeout => {
    const failure = Object.assign(new CallFailure("timeout", `${model} timed out: ${cause}`, remedy), {
      isOutage,
    });
    return setTimeout(() => watchdog.abort(failure), seconds * 1000);
  };
  const silence = after(
    silenceSeconds,
    `it was silent for ${silenceSeconds} s`,
    "Raise --timeout, or try later.",
    true,
  );
  const whole = after(deadline, `one reply took over ${deadline} s`, "Raise TERCET_CALL_DEADLINE.", false);
  let minutes = 0;
  const queued = setInterval(() => {
    if (!hasBegun()) onNote?.(`${model} has not begun to reply after ${++minutes} min`).catch(() => {});
  }, 60_000);
  return {
    signal: AbortSignal.any([watchdog.signal, ...(signal ? [signal] : [])]),
    alive: () => void silence.refresh(),
    [Symbol.dispose]: () => [silence, whole, queued].forEach(clearTimeout),
  };
}

function quoteFor(tariff: Tariff | undefined, request: ModelRequest, tokens: number): Quote {
  const inputTokens = mostPromptTokens(request);
  const [promptUsd = 0, wholeUsd = 0] = [0, tokens].map((outputTokens) =>
    tariff?.({ inputTokens, cachedTokens: 0, outputTokens }),
  );
  return { promptUsd, tokenUsd: (wholeUsd - promptUsd) / tokens, tokens };
}

/** One request, within the money that can be set aside for it. A refusal is learned from before it is thrown. */
export async function attempt(
  settings: ModelSettings,
  dialect: Dialect,
  request: ModelRequest,
  options: AttemptOptions,
): Promise<Completion> {
  const { model } = request.role;
  const { known } = dialect;
  // The price list is slow to load, so only a ceiling makes the request wait for it.
  const tariff = options.reserve && (await tariffOf(settings, model));
  const hold = await options.reserve?.(quoteFor(tariff, request, dialect.maxTokens));
  let costUsd: number | null = 0;

  const send = async (body: Body, onAccepted: () => void): Promise<Completion> => {
    const [{ api, maxTokens: wanted }, { rules }] = [dialect, known];
    const maxTokens = Math.min(wanted, hold?.tokens ?? Infinity);
    const wire: WireReply = { text: "", toolCalls: [] };
    const hasBegun = (): boolean =>
      Boolean(wire.text || wire.reasoning || wire.opaque || wire.toolCalls.length || wire.tokens);
    const bill = async (): Promise<number | null> =>
      (tariff ?? (await tariffOf(settings, model)))?.(tokensOf(request, wire, maxTokens)) ?? null;
    using watchdog = watch(settings, model, options, hasBegun);
    try {
      const response = await post(settings, api.path, body, watchdog.signal);
      onAccepted();
      watchdog.alive();
      await api.read(eventsIn(response, watchdog.alive), wire);
      const reply = toReply(request, wire, maxTokens);
      known.hasAnswered = true;
      if (request.tools.length && !rules.hasTools) reply.isBare = true;
      const isCut = reply.finish === "length";
      // The whole reply went on thinking.
      if (isCut && !reply.text && !reply.toolCalls.length) known.room = Math.max(known.room, maxTokens * 4);
      costUsd = await bill();
      return {
        reply,
        tokens: tokensOf(request, wire, maxTokens),
        costUsd,
        isUnaffordable: isCut && maxTokens < wanted,
      };
    } catch (error) {
      if (hasBegun()) costUsd = await bill();
      options.signal?.throwIfAborted();
      const failure = explainFailure(watchdog.signal.reason ?? error, settings, model);
      // If a parallel call has changed the rules, this refusal may be out of date.
      const lesson = rules === known.rules && dialect.learn(failure, body);
      const isMended = Boolean(failure.refusal) && rules !== known.rules;
      if (lesson) await options.onNote?.(`${model} ${lesson}`);
      throw Object.assign(failure, { lostUsd: costUsd || undefined, isMended });
    }
  };
  return dialect
    .inTurn(() => dialect.body(request, hold?.tokens), send)
    .finally(() => hold?.settle(costUsd ?? 0));
}
