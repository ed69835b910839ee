import type { ServerResponse } from "node:http";
import { onTestFinished } from "vitest";
import { complete } from "../../services/model/client.ts";
import { roleOf } from "../../services/model/model.ts";
import { readModelSettings } from "../../services/model/settings.ts";
import { KEY, type Reply, type Request, startModelServer } from "../support/model-server.ts";

export const json = (status: number, body: unknown, headers = {}): Reply => ({
  raw: (response) =>
    response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body)),
});
export const refuse = (message: string, more = {}, status = 400) =>
  json(status, { error: { message, ...more } });
export const open = (response: ServerResponse) =>
  response.writeHead(200, { "content-type": "text/event-stream" });
export const event = (data: unknown) => `data: ${JSON.stringify(data)}\n\n`;
export const events = (...all: unknown[]): Reply => ({
  raw: (response) => open(response).end(all.map(event).join("")),
});
export const deltas = (...all: object[]) =>
  events(...all.map((delta) => ({ choices: [{ delta }] })), {
    choices: [{ delta: {}, finish_reason: "stop" }],
  });
export const completed = (...output: object[]) =>
  events({ type: "response.completed", response: { status: "completed", output } });
export const says = (text: string) => ({ type: "message", content: [{ type: "output_text", text }] });

const TOOLS = [{ name: "look", description: "Look", parameters: { type: "object", properties: {} } }];
const OPENING = [
  { role: "system", text: "Be brief." },
  { role: "user", text: "Look." },
];

export const settingsOf = (values: object) =>
  readModelSettings([{ source: "the test", values: { ...values } }]);

/** A client and its loopback service. Waits between attempts are noted, and take no time. */
export async function service(
  answer: (body: any, request: Request, index: number) => any,
  env = {},
  path = "",
) {
  const server = await startModelServer((request, index) => answer(request.body, request, index) || "ok");
  onTestFinished(() => server.close());
  // What is learned goes by the address, and a port may come round again.
  const OPENAI_BASE_URL = `${server.url}/${crypto.randomUUID()}${path}`;
  const settings = settingsOf({ OPENAI_BASE_URL, OPENAI_MODEL: "team-prod", OPENAI_API_KEY: KEY, ...env });
  const waits: number[] = [];
  const ask = (request = {}, options = {}, role = "coder") =>
    complete(
      settings,
      { role: roleOf(settings, [role]), messages: OPENING as any, tools: TOOLS, ...request },
      { silenceSeconds: 60, wait: async (ms) => void waits.push(ms), ...options },
    );
  return {
    ...server,
    settings,
    waits,
    ask,
    bodies: () => server.requests.map(({ body }) => body),
    /** A call, and then another with its tool calls answered. */
    async loop(request = {}) {
      const { reply } = await ask(request);
      const results = reply.toolCalls.map(({ id }) => ({ role: "tool", callId: id, text: "seen" }));
      const next = results.length ? results : [{ role: "user", text: "Go on." }];
      return ask({ ...request, messages: [...OPENING, { role: "assistant", ...reply }, ...next] });
    },
  };
}
