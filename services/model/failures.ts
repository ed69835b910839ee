import type { IncomingHttpHeaders } from "node:http";
import { type ErrorCode, TercetError } from "../../state/errors.ts";
import type { ModelSettings } from "../../state/settings.ts";

type Leaf = [key: string, text: string];

/** Every value in an error body, with its key. Gateways wrap the real error, often as JSON in a string. */
function leavesOf(data: unknown, key: string = "message"): Leaf[] {
  // These quote the request or the model, not the service.
  if (data === null || data === undefined || /^(input|failed_generation|choices)$/.test(key)) return [];
  if (Array.isArray(data))
    return key === "loc" ? [["param", data.join(".")]] : data.flatMap((item) => leavesOf(item, key));
  if (typeof data === "object") return Object.entries(data).flatMap(([name, value]) => leavesOf(value, name));
  const text = typeof data === "string" ? data : JSON.stringify(data);
  try {
    if (/^\s*[[{]/.test(text)) return leavesOf(JSON.parse(text));
  } catch {
    // It is prose after all.
  }
  return [
    [
      key,
      /^\s*</.test(text) && text.includes("</")
        ? text.replace(/<(style|script)[^]*?<\/\1>|<[^>]*>/g, " ")
        : text,
    ],
  ];
}

/** An error that a service sent, by status or inside a reply. Its message is the service's own sentence. */
export class ServiceError extends Error {
  readonly status: number;
  /** The field that the service blames. */
  readonly param: string;
  /** Its codes and types. */
  readonly labels: string;
  readonly retryAfterMs: number;

  constructor(body: unknown, status?: number, headers: IncomingHttpHeaders = {}) {
    const leaves = leavesOf(body);
    const at = (keys: RegExp): string[] => leaves.flatMap(([key, text]) => (keys.test(key) ? text : []));
    const prose = leaves.filter(([key, text]) => /^(message|msg)$/.test(key) || /\S\s+\S|[^\0-~]/.test(text));
    const sentence = [...new Set((prose.length ? prose : leaves).map(([, text]) => text.trim()))].join(": ");
    const param = at(/^(param|parameter|field)$/)[0] ?? "";
    // Some servers go on to quote the whole request.
    super((sentence.includes(param) ? sentence : `${param}: ${sentence}`).slice(0, 2000));
    this.param = param;
    this.labels = at(/^(code|type|status|status_code)$/).join(" ");
    const inner = /\b[45]\d\d\b/.exec(this.labels)?.[0];
    this.status = status ?? Number(inner ?? (/invalid/i.test(this.labels) ? 400 : 503));

    const header = headers["retry-after"] ?? "";
    const [, minutes = 0, seconds = 0] =
      /(?:retry|try again) (?:in|after) (?:(\d+)m)?([\d.]+) ?s/i.exec(
        `${sentence} retry in ${at(/^retryDelay$/)[0]}`,
      ) ?? [];
    this.retryAfterMs = Math.max(
      0,
      Number(headers["retry-after-ms"]) ||
        Number(header) * 1000 ||
        (Number.isNaN(Number(header)) && Date.parse(header) - Date.now()) ||
        (Number(minutes) * 60 + Number(seconds)) * 1000 ||
        0,
    );
  }
}

/** A failed attempt, with what the retry policy needs to know. */
export class CallFailure extends TercetError {
  retryAfterMs = 0;
  rateLimited = false;
  /** The service is there, and says that it cannot serve now. */
  isOutage = false;
  /** What the service said against the request, from which it may be mended. */
  refusal?: ServiceError;
  /** Something has been learned since the request was made, so another is worth making at once. */
  isMended = false;
  /** What the attempt may have cost. */
  lostUsd?: number;
}

const OVERFLOW =
  /context[_ ](length|size|window|limit)|maximum context|max_model_len|(prompt|input) (is too long|exceeds)|too many tokens|range of input length|input token count|exceeded model token limit/i;
const NO_BALANCE = /insufficient[_ ](balance|credit|funds)|balance is too low|余额不足/i;
const NO_QUOTA = /insufficient_quota|billing|credits|arrearage/i;
const BAD_KEY = /(invalid|incorrect|valid) api.?key|api.?key (is )?(not valid|invalid|expired)/i;
const NO_MODEL =
  /model[_ ]not[_ ](found|exist)|model.*(not exist|not found|discontinued)|(unknown|invalid|supported api) model/i;
export const WANTS_RESPONSES =
  /\/responses\b|responses\W{1,2}(api|endpoint)|chat.?completions?\W.{0,30}not (work|support|available)|not (supported|available|accessible) (in|on|via|by|with|for).{0,12}chat.?completion/i;

export function isRetired(model: string): boolean {
  return model === "deepseek-chat" || model === "deepseek-reasoner";
}

export function retired(model: string): CallFailure {
  return new CallFailure(
    "model",
    `DeepSeek has retired the model ${model}`,
    "Set DEEPSEEK_MODEL=deepseek-flash.",
  );
}

/** Services agree on neither codes nor words, so this is the one place that names the cause of a failure. */
export function explainFailure(thrown: unknown, settings: ModelSettings, model: string): CallFailure {
  if (thrown instanceof CallFailure) return thrown;
  const error = thrown as NodeJS.ErrnoException & { statusCode?: number };
  const { baseUrl, apiKey, proxy, keyVariable, keySource } = settings;
  const { host } = new URL(baseUrl);
  const message = error.message || String(error.code);
  const said = (apiKey && apiKey.length > 7 ? message.replaceAll(apiKey, "[key]") : message)
    .replace(/\s+/g, " ")
    .slice(0, 600);
  const failure = (
    code: ErrorCode,
    cause: string,
    remedy: string,
    more: Partial<CallFailure> = {},
  ): CallFailure => Object.assign(new CallFailure(code, `${cause}: ${said}`, remedy), more);
  const down = `${host} failed or cannot be reached${proxy ? ` through the proxy ${new URL(proxy).host}` : ""}`;
  const later = "Check the base URL and the network, or try later.";

  const proxyStatus = error instanceof ServiceError ? error.status === 407 && 407 : error.statusCode;
  if (proxyStatus && proxyStatus < 500) {
    const remedy = "Check HTTPS_PROXY and HTTP_PROXY, where a login goes as http://user:password@host:port.";
    return failure("rejected", `The proxy refused to reach ${host}`, remedy);
  }
  if (error instanceof SyntaxError || error.name === "ZodError")
    return failure(
      "unavailable",
      `${host} sent a reply that is not valid JSON for this API`,
      "Check the base URL.",
    );
  if (/CERT|SIGNATURE/.test(error.code ?? "")) {
    const remedy = "For a company's certificates, set NODE_USE_SYSTEM_CA=1 or NODE_EXTRA_CA_CERTS.";
    return failure("rejected", `The certificate of ${host} is not trusted`, remedy);
  }
  if (!(error instanceof ServiceError)) return failure("unavailable", down, later);

  const { status, labels, retryAfterMs } = error;
  const clues = `${labels} ${message}`;
  const refused = (code: ErrorCode, cause: string, remedy: string): CallFailure =>
    failure(code, cause, remedy, { refusal: error });
  // Alibaba gives its limit of tokens a minute the code of an empty account.
  if (
    status === 402 ||
    NO_BALANCE.test(clues) ||
    (NO_QUOTA.test(labels) && !/token-limit|allocated/i.test(message))
  )
    return failure("balance", `The account at ${host} has no balance`, "Top it up.");
  if (status !== 429 && OVERFLOW.test(clues)) {
    const remedy = "Use a model with a larger context, or set TERCET_CONTEXT_TOKENS to its real size.";
    return refused("context", `The request does not fit the context of ${model}`, remedy);
  }
  if (status === 401 || status === 403 || (status === 400 && BAD_KEY.test(message)))
    return failure("auth", `${host} refused the API key`, `Check ${keyVariable} (${keySource}).`);
  if (status < 400)
    return failure("rejected", `${host} is not the service's address`, "Correct the base URL.");
  // Groq reports a model's own malformed tool call as a 400; another sample usually works.
  if (labels.includes("tool_use_failed"))
    return failure("unavailable", `${model} made a faulty tool call`, "Try again.");
  // Local servers refuse what they lack with a 500.
  const isRefusal =
    status < 500
      ? ![408, 409, 429].includes(status)
      : status <= 501 && /(not |un)support|not implemented|requires --/i.test(message);
  if (!isRefusal) {
    const rateLimited = status === 429;
    const remedy =
      retryAfterMs > 60_000
        ? `It asks for a wait of ${Math.ceil(retryAfterMs / 60_000)} minutes.`
        : rateLimited
          ? "Try later."
          : later;
    const cause = rateLimited ? `${host} is limiting the request rate` : down;
    return failure("unavailable", cause, remedy, { retryAfterMs, rateLimited, isOutage: true });
  }
  if (WANTS_RESPONSES.test(message))
    return refused(
      "rejected",
      `${host} rejected the request`,
      "Set TERCET_API=responses, at a base URL that has that API.",
    );
  if (isRetired(model) && (status === 400 || status === 404)) return retired(model);
  if (status === 404 || NO_MODEL.test(clues)) {
    const azure =
      host.endsWith("azure.com") || baseUrl.includes("api-version=")
        ? "At Azure, end the base URL in /openai/v1. "
        : "";
    return refused(
      "model",
      `The model ${model} was not found`,
      `${azure}Check its name and the base URL with: tercet doctor`,
    );
  }
  return refused("rejected", `${host} rejected the request`, "Check the model settings with: tercet doctor");
}
