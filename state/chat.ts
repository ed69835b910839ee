/** Fields that Tercet does not know, such as signed reasoning. They go back to the service as they came. */
export type Opaque = Record<string, unknown>;

export interface ToolCall {
  id: string;
  name: string;
  /** The raw JSON text, so that a cut-off call stays visibly cut off. */
  arguments: string;
  opaque?: Opaque;
}

export interface Reply {
  text: string;
  toolCalls: ToolCall[];
  finish: "stop" | "length";
  /** DeepSeek refuses a tool history that lacks this. */
  reasoning?: string;
  /** The Responses API's encrypted reasoning items, sent back as they came. */
  reasoningItems?: unknown[];
  opaque?: Opaque;
  /** The service's count of the request that this answers, which bounds the cost of the next. */
  promptTokens?: number;
  /** Set if the model has no tool calling, and so was not given the tools. */
  isBare?: boolean;
}

export type Message =
  | { role: "system" | "user"; text: string }
  | ({ role: "assistant" } & Omit<Reply, "finish">)
  | { role: "tool"; callId: string; text: string };

export interface ToolSpec {
  name: string;
  description: string;
  parameters: Record<string, unknown>;
}

export interface Tokens {
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
}

/** Replies that stand in for a model, in order, by speaker: a node's name, or `coder:2` for a parallel one. */
export type Script = Record<string, (string | Partial<Reply>)[]>;

/** Errs on the high side for English and code, and is about right for Chinese. */
export function estimateTokens(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / 3);
}
