import { once } from "node:events";
import type { Agent, IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { text } from "node:stream/consumers";
import { createParser } from "eventsource-parser";
import type { ModelSettings } from "../../state/settings.ts";
import { ServiceError } from "./failures.ts";

const agents = new Map<string, Agent>();

function agentFor(Base: typeof Agent, proxy: string | undefined): Agent {
  // This timeout ends only idle connections, and tunnels that a proxy does not open.
  const agent = new Base({
    keepAlive: true,
    timeout: 15_000,
    proxyEnv: { http_proxy: proxy, https_proxy: proxy },
  });
  const connect = agent.createConnection.bind(agent);
  // Node cannot abort such a tunnel, which would keep the process alive after Ctrl-C.
  agent.createConnection = (...given) => (connect(...given) as Socket).unref();
  return agent;
}

/** Gives the response once the service has accepted the request. `fetch` would end any silence of 300 s. */
export async function post(
  { baseUrl, apiKey, proxy }: ModelSettings,
  path: string,
  body: object,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const url = new URL(baseUrl);
  url.pathname = url.pathname.replace(/\/?$/, path);
  const { Agent, request } = await (url.protocol === "https:" ? import("node:https") : import("node:http"));
  const agent = agents.getOrInsertComputed(`${url.protocol}${proxy}`, () => agentFor(Agent, proxy));
  const headers = {
    "content-type": "application/json",
    "accept-encoding": "identity",
    "user-agent": "tercet",
    authorization: `Bearer ${apiKey ?? "none"}`,
    // Azure's dated addresses take a key only in this header.
    ...(apiKey && url.searchParams.has("api-version") ? { "api-key": apiKey } : {}),
  };
  const sent = request(url, { method: "POST", agent, headers, signal }).on("error", () => {});
  const [response] = (await once(sent.end(JSON.stringify(body)), "response", { signal })) as [
    IncomingMessage,
  ];
  const { statusCode = 0, statusMessage, headers: given } = response;
  if (statusCode < 300) return response;
  // A redirect is not followed, since the key would go with it.
  const said = (await text(response)).trim();
  throw new ServiceError(
    given.location ? `It redirects to ${given.location}` : said || statusMessage,
    statusCode,
    given,
  );
}

function parse(data: string): unknown {
  const event = JSON.parse(data) as Record<string, unknown> | null;
  if (event?.error || event?.type === "error") throw new ServiceError(event);
  if (!event?.choices && !event?.type && (event?.message || event?.msg)) throw new ServiceError(event, 400);
  return event;
}

/** The JSON events of a response. Some services answer a request for a stream with one body, which is one event. */
export async function* eventsIn(response: IncomingMessage, onBytes: () => void): AsyncGenerator<unknown> {
  const pending: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => data && pending.push(data) });
  let plain: string | undefined = "";
  try {
    for await (const chunk of response.setEncoding("utf8").iterator({ destroyOnReturn: false })) {
      onBytes();
      parser.feed(chunk);
      plain = pending.length || plain === undefined ? undefined : plain + chunk;
      for (const data of pending.splice(0)) {
        if (data.trim() === "[DONE]") return;
        yield parse(data);
      }
    }
    parser.feed("\n\n");
    const rest = (pending[0] ?? plain?.replace(/^:.*/gm, ""))?.trim();
    if (rest && rest !== "[DONE]") yield parse(rest);
  } finally {
    // A response that is read to its end leaves its connection for the next call.
    setTimeout(() => response.destroy(), 500).unref();
    response.resume();
  }
}
