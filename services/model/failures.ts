import { type ErrorCode, TercetError } from "../../state/errors.ts";
import type { ModelSettings } from "../../state/settings.ts";

interface ServiceError extends Error {
  status?: number;
  code?: string | number;
  type?: string;
  headers?: Headers;
}

/** A failed attempt, with what the retry policy needs to know. */
export class CallFailure extends TercetError {
  retryAfterMs = 0;
  rateLimited = false;
}

const OVERFLOW = /context[_ ](length|size|window)|maximum context|prompt is too long|too many tokens/i;
const NO_BALANCE = /insufficient[_ ](balance|quota)|billing|credits/i;
const NO_MODEL =
  /model[_ ]not[_ ](found|exist)|model.*(not exist|not found|discontinued)|(unknown|invalid|supported api) model/i;

export function isRetired(model: string): boolean {
  return model === "deepseek-chat" || model === "deepseek-reasoner";
}

export function unknownModel(model: string, said: string): CallFailure {
  return isRetired(model)
    ? new CallFailure(
        "model",
        `DeepSeek has retired the model ${model}`,
        "Set DEEPSEEK_MODEL=deepseek-flash.",
      )
    : new CallFailure(
        "model",
        `The model ${model} was not found: ${said}`,
        "Check its name and the base URL with: tercet doctor",
      );
}

function rootCause(error: ServiceError): ServiceError {
  return error.cause instanceof Error ? rootCause(error.cause) : error;
}

function retryAfterMs(headers: Headers | undefined): number {
  const value = headers?.get("retry-after") ?? "";
  return Math.max(
    0,
    (Number.isNaN(Number(value)) ? Date.parse(value) - Date.now() : Number(value) * 1000) || 0,
  );
}

/** Services agree on neither codes nor words, so this is the one place that reads their messages. */
export function explainFailure(thrown: unknown, settings: ModelSettings, model: string): CallFailure {
  if (thrown instanceof CallFailure) return thrown;
  const error = rootCause(thrown as ServiceError);
  const status = error.status ?? (typeof error.code === "number" ? error.code : undefined);
  const { host } = new URL(settings.baseUrl);
  const message = (error.message || String(error.code)).split("\n\nTroubleshooting")[0] ?? "";
  const said = (settings.apiKey ? message.replaceAll(settings.apiKey, "[key]") : message).slice(0, 300);
  const clues = `${error.code} ${error.type} ${message}`;
  const failure = (code: ErrorCode, cause: string, remedy: string): CallFailure =>
    new CallFailure(code, `${cause}: ${said}`, remedy);

  if (status === 401 || status === 403) {
    return failure(
      "auth",
      `${host} refused the API key`,
      `Check ${settings.keyVariable} (${settings.keySource}).`,
    );
  }
  if (status === 402 || (status === 429 && NO_BALANCE.test(`${error.code} ${error.type}`))) {
    return failure("balance", `The account at ${host} has no balance`, "Top it up.");
  }
  if (status !== 429 && OVERFLOW.test(clues)) {
    const remedy = "Use a model with a larger context, or set TERCET_CONTEXT_TOKENS to its real size.";
    return failure("context", `The request does not fit the context of ${model}`, remedy);
  }
  if (status === 404 || NO_MODEL.test(clues) || (status === 400 && isRetired(model)))
    return unknownModel(model, said);
  if (error instanceof SyntaxError || error.name === "ZodError") {
    return failure(
      "unavailable",
      `${host} sent a reply that is not valid JSON for this API`,
      "Check the base URL.",
    );
  }
  // Groq reports a model's own malformed tool call as a 400; another sample usually works.
  if (status && status < 500 && ![408, 409, 429].includes(status) && error.code !== "tool_use_failed") {
    return failure(
      "rejected",
      `${host} rejected the request`,
      "Check the model settings with: tercet doctor",
    );
  }
  const cause =
    status === 429 ? `${host} is limiting the request rate` : `${host} failed or cannot be reached`;
  return Object.assign(failure("unavailable", cause, "Check the base URL and the network, or try later."), {
    retryAfterMs: retryAfterMs(error.headers),
    rateLimited: status === 429,
  });
}
