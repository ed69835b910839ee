import type { Message, Reply, Tokens, ToolSpec } from "../../state/chat.ts";
import type { ModelSettings, RoleSettings } from "../../state/settings.ts";

export interface ModelRequest {
  role: RoleSettings;
  messages: Message[];
  tools: ToolSpec[];
  temperature?: number;
  /** A JSON Schema that the service is asked to hold the reply to. */
  json?: object;
}

export interface WireReply extends Omit<Reply, "finish"> {
  /** The service's own word; absent if the stream just ended. */
  finish?: string;
  tokens?: Tokens;
}

/** One attempt at one call. `onChunk` is called for each real chunk, and not for keep-alives. */
export type Transport = (
  settings: ModelSettings,
  request: ModelRequest,
  signal: AbortSignal,
  onChunk: () => void,
) => Promise<WireReply>;

export function isOpenAiReasoner(model: string): boolean {
  return /^(openai\/)?(o\d|gpt-([5-9])(?!.*-chat)|codex)/.test(model);
}

export function maxTokensFor({ maxTokens, contextTokens }: ModelSettings): number {
  return maxTokens ?? (contextTokens >= 256_000 ? 65_536 : Math.min(16_384, Math.floor(contextTokens / 4)));
}

/** Some services answer a request for a stream with one JSON body. It becomes a stream of one event. */
const fetchAsStream: typeof fetch = async (url, init) => {
  const response = await fetch(url, { ...init, redirect: "error" });
  if (!response.ok || response.headers.get("content-type")?.includes("text/event-stream")) return response;
  const body = await response.text();
  return new Response(/^data:/m.test(body) ? body : `data: ${JSON.stringify(JSON.parse(body))}\n\n`);
};

export function clientFields({ apiKey, baseUrl }: ModelSettings, model: string): object {
  // Without explicit values, the library would send OPENAI_API_KEY and OPENAI_ORG_ID to any host.
  const configuration = { baseURL: baseUrl, organization: null, project: null, fetch: fetchAsStream };
  return { model, apiKey: apiKey ?? "none", maxRetries: 0, configuration };
}
