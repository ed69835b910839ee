import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import { estimateTokens, type Reply, type Tokens } from "../../state/chat.ts";
import type { ModelSettings } from "../../state/settings.ts";
import { chatCompletions } from "./chat-completions.ts";
import { CallFailure, explainFailure, isRetired, unknownModel } from "./failures.ts";
import { responses } from "./responses.ts";
import { isOpenAiReasoner, maxTokensFor, type ModelRequest, type Transport, type WireReply } from "./wire.ts";

const MAX_RETRY_AFTER_MS = 300_000;
const INTERRUPTIONS = ["insufficient_system_resource", "aborted", "error"];

export interface CallOptions {
  silenceSeconds: number;
  signal?: AbortSignal;
  onRetry?: (failure: CallFailure) => Promise<void>;
  /** Wraps each attempt, so that a batch can share one limit on calls in flight. */
  gate?: <T>(attempt: () => Promise<T>) => Promise<T>;
}

export interface Completion {
  reply: Reply;
  tokens: Tokens;
}

function transportFor({ api, baseUrl }: ModelSettings, model: string): Transport {
  const needsResponses = new URL(baseUrl).host === "api.openai.com" && isOpenAiReasoner(model);
  return api === "responses" || (!api && needsResponses) ? responses : chatCompletions;
}

function toCompletion(
  request: ModelRequest,
  { finish, tokens, text, ...rest }: WireReply,
  maxTokens: number,
): Completion {
  if (!finish || INTERRUPTIONS.includes(finish)) {
    throw new CallFailure(
      "unavailable",
      `The reply broke off (${finish ?? "no finish reason"})`,
      "Try again later.",
    );
  }
  if (finish === "content_filter") {
    throw new CallFailure(
      "rejected",
      "The service's content filter stopped the reply",
      "Reword the requirement.",
    );
  }
  // Some local servers say "stop" at the limit too.
  const isCutOff = finish === "length" || finish === "max_tokens" || tokens?.outputTokens === maxTokens;
  // Only a leading block is thinking; anywhere else the tag may be the user's own code.
  const answer = text.replace(/^\s*<think>[\s\S]*?(<\/think>\s*|$)/, "");
  return {
    reply: {
      ...rest,
      text: answer,
      finish: isCutOff ? "length" : "stop",
    },
    // A service that reports no usage must not look free to a budget.
    tokens: tokens ?? {
      inputTokens: estimateTokens(JSON.stringify([request.messages, request.tools])),
      cachedTokens: 0,
      outputTokens: estimateTokens(text + JSON.stringify(rest)),
    },
  };
}

async function attempt(
  settings: ModelSettings,
  request: ModelRequest,
  options: CallOptions,
): Promise<Completion> {
  const { model } = request.role;
  const watchdog = new AbortController();
  const abortAfter = (seconds: number, cause: string, remedy: string): NodeJS.Timeout =>
    setTimeout(
      () => watchdog.abort(new CallFailure("timeout", `${model} timed out: ${cause}`, remedy)),
      seconds * 1000,
    );
  const silence = abortAfter(
    options.silenceSeconds,
    `it was silent for ${options.silenceSeconds} s`,
    "Raise --timeout, or try later.",
  );
  const deadline = abortAfter(
    settings.deadline,
    `one reply took over ${settings.deadline} s`,
    "Raise TERCET_CALL_DEADLINE.",
  );
  const forward = (): void => watchdog.abort(options.signal?.reason);
  options.signal?.throwIfAborted();
  options.signal?.addEventListener("abort", forward);
  try {
    const reply = await transportFor(settings, model)(settings, request, watchdog.signal, () =>
      silence.refresh(),
    );
    return toCompletion(request, reply, maxTokensFor(settings));
  } catch (error) {
    watchdog.signal.throwIfAborted();
    clearTimeout(silence);
    const failure = explainFailure(error, settings, model);
    // JSON mode is only a help, and some services refuse it.
    if (request.json && failure.code === "rejected")
      return await attempt(settings, { ...request, json: undefined }, options);
    throw failure;
  } finally {
    clearTimeout(silence);
    clearTimeout(deadline);
    options.signal?.removeEventListener("abort", forward);
  }
}

/** One whole reply, after as many attempts as the failure deserves. */
export async function complete(
  settings: ModelSettings,
  request: ModelRequest,
  options: CallOptions,
): Promise<Completion> {
  const { signal, onRetry, gate = (action) => action() } = options;
  if (new URL(settings.baseUrl).host === "api.deepseek.com" && isRetired(request.role.model)) {
    throw unknownModel(request.role.model, "");
  }
  let timeouts = 0;
  return pRetry(() => gate(() => attempt(settings, request, options)), {
    retries: settings.retries,
    minTimeout: 400,
    maxTimeout: 30_000,
    randomize: true,
    signal,
    async shouldRetry({ error }) {
      if (!(error instanceof CallFailure) || error.retryAfterMs > MAX_RETRY_AFTER_MS) return false;
      // A timeout has already cost its full wait, so it gets one more try only.
      if (error.code === "timeout" ? ++timeouts > 1 : error.code !== "unavailable") return false;
      await onRetry?.(error);
      await sleep(error.retryAfterMs, undefined, { signal });
      return true;
    },
  });
}
