import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

// A loopback chat-completions server that refuses what DeepSeek refuses. Only its replies are scripted.

export const KEY = "sk-test-0123456789abcdef";

export interface Reply {
  text?: string;
  calls?: [name: string, input: unknown][];
  /** Null ends the stream with no finish reason. */
  finish?: string | null;
  usage?: object;
  raw?: (response: ServerResponse) => unknown;
}

export interface Request {
  role: string;
  raw: string;
  body: any;
  url?: string;
  headers: object;
  at: number;
  text: string;
  reply?: Reply;
}

type Answer = (
  request: Request,
  index: number,
) => Reply | string | undefined | Promise<Reply | string | undefined>;

export const file = (path: string, content: string) => `${path}\n\`\`\`\n${content}\`\`\`\n`;
export const call = (name: string, input: unknown): Reply => ({ calls: [[name, input]] });
export const plan = (extra = {}) =>
  JSON.stringify({ task_list: [{ id: 1, task: "do it", priority: "high" }], ...extra });
export const PASS = '{"verdict":"PASS"}';
export const fail = (message: string, extra = {}) =>
  JSON.stringify({ verdict: "FAIL", findings: [{ message }], ...extra });

function violation(body: any) {
  const thinking = body.thinking?.type !== "disabled" && body.reasoning_effort !== "none";
  const said = body.messages.filter((message: any) => message.role === "assistant");
  const answered = new Set(body.messages.map((message: any) => message.tool_call_id));
  if (["deepseek-chat", "deepseek-reasoner"].includes(body.model)) return "Model Not Exist";
  if (thinking && body.tools && said.some((message: any) => message.reasoning_content === undefined)) {
    return "The `reasoning_content` in the thinking mode must be passed back to the API.";
  }
  if (thinking && body.tool_choice && !["auto", "none"].includes(body.tool_choice))
    return "Thinking mode does not support this tool_choice";
  if (body.response_format?.type === "json_schema") return "This response_format type is unavailable now";
  if (body.response_format && !/json/i.test(JSON.stringify(body.messages)))
    return "Prompt must contain the word 'json'";
  if (body.stream_options && !body.stream) return "stream_options should be set along with stream = true";
  if (body.n > 1) return "Invalid n value";
  if (said.some((message: any) => message.tool_calls?.some(({ id }: any) => !answered.has(id))))
    return "tool_calls must be followed by tool messages";
  return undefined;
}

export function sendError(response: ServerResponse, status: number, message: string, headers = {}) {
  response
    .writeHead(status, { "content-type": "application/json", ...headers })
    .end(JSON.stringify({ error: { message } }));
}

export function sendStream(response: ServerResponse, given: Reply, id = 0) {
  const { text = "", calls = [], usage, ...reply } = given;
  const finish = "finish" in reply ? reply.finish : calls.length ? "tool_calls" : "stop";
  const send = (delta: object, rest = {}, choice = {}) =>
    response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, ...choice }], ...rest })}\n\n`);
  const halves = (whole: string) => [whole.slice(0, whole.length >> 1), whole.slice(whole.length >> 1)];
  response.writeHead(200, { "content-type": "text/event-stream" });
  send({ role: "assistant", reasoning_content: `thought ${id}` });
  for (const content of halves(text)) send({ content });
  calls.forEach(([name, input], index) => {
    send({
      tool_calls: [{ index, id: `call_${id}_${index}`, type: "function", function: { name, arguments: "" } }],
    });
    for (const part of halves(typeof input === "string" ? input : JSON.stringify(input)))
      send({ tool_calls: [{ index, function: { arguments: part } }] });
  });
  if (finish)
    send(
      {},
      { usage: usage ?? { prompt_tokens: 100, completion_tokens: 10, prompt_cache_hit_tokens: 40 } },
      { finish_reason: finish },
    );
  response.end(finish ? "data: [DONE]\n\n" : "");
}

/** What a tester with no reply left says when it is asked for more tests. */
const nothingToAdd = ({ text }: Request) => (text.includes("\n# Add tests for") ? "None." : undefined);

/** `replies` is one function for all, or by role a function or a list to give in order. An unexpected call is a 400. */
export async function startModelServer(replies: Answer | Record<string, Answer | (Reply | string)[]>) {
  const requests: Request[] = [];
  const refused: string[] = [];
  const of = (role: string) => requests.filter((request) => request.role === role);
  const server = createServer(async (incoming, response) => {
    let raw = "";
    try {
      for await (const chunk of incoming.setEncoding("utf8")) raw += chunk;
    } catch {
      return;
    }
    const body = JSON.parse(raw);
    const messages = body.messages ?? body.input;
    const role = /^You are the ([\w ]+)[.,]/.exec(messages[0].content)?.[1] ?? "other";
    const request: Request = {
      role,
      raw,
      body,
      url: incoming.url,
      headers: incoming.headers,
      at: Date.now(),
      text: messages.map(({ content }: any) => content).join("\n"),
    };
    const index = typeof replies === "function" ? requests.length : of(role).length;
    const id = requests.push(request);
    const problem = body.model.startsWith("deepseek") && violation(body);
    const script = typeof replies === "function" ? replies : replies[role];
    const given = problem
      ? undefined
      : await (typeof script === "function"
          ? script(request, index)
          : (script?.[index] ?? nothingToAdd(request)));
    const reply = (request.reply = typeof given === "string" ? { text: given } : given);
    if (reply === undefined) {
      refused.push(problem || `unexpected call ${index + 1} from the ${role}`);
      return sendError(response, 400, refused.at(-1)!);
    }
    if (reply.raw) reply.raw(response);
    else sendStream(response, reply, id);
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    refused,
    of,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}

export async function freePort() {
  const server = await startModelServer({});
  server.close();
  return Number(new URL(server.url).port);
}
