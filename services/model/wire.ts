import type { Message, Reply, Tokens, ToolSpec } from "../../state/chat.ts";
import type { RoleSettings } from "../../state/settings.ts";

export interface ModelRequest {
  role: RoleSettings;
  messages: Message[];
  tools: ToolSpec[];
  /** What the model is told in place of the tools, if it has no tool calling. */
  withoutTools?: string;
  temperature?: number;
  /** A JSON Schema that the service is asked to hold the reply to. */
  json?: object;
}

export type Body = Record<string, unknown>;

/** A request as one model at one service takes it. */
export interface WireRequest extends Pick<ModelRequest, "messages" | "tools" | "temperature"> {
  effort?: string;
  /** The host's fields that turn thinking on or off. */
  switches: Body;
  format?: object;
}

export interface WireReply extends Omit<Reply, "finish"> {
  /** The service's own word; absent if the stream just ended. */
  finish?: string;
  tokens?: Tokens;
}

export interface Api {
  path: string;
  /** All of the body but the model and the limit on the reply. */
  body(request: WireRequest): Body;
  /** Fills in `reply` as the events come, so that one which breaks off can be priced. */
  read(events: AsyncIterable<unknown>, reply: WireReply): Promise<void>;
}

/** A body, its messages and their tool calls: the places where a service may find a field that it does not take. */
export function partsOf(body: Body): Body[] {
  const messages = (body.messages ?? []) as Body[];
  return [body, ...messages, ...messages.flatMap((message) => (message.tool_calls ?? []) as Body[])];
}

export function fieldsOf(...parts: Body[]): string[] {
  return [...new Set(parts.flatMap((part) => Object.keys(part).filter((name) => part[name] !== undefined)))];
}
