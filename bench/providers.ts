import { complete } from "../services/model/client.ts";
import { readModelSettings } from "../services/model/settings.ts";
import { asTercetError } from "../state/errors.ts";
import { startModelServer } from "../test/support/model-server.ts";
import { markdownTable, readRows } from "./harness.ts";
import type { Flags } from "./main.ts";

type Recording = { id: string; status: number | null; framing: string; body: string; has: string[] };

/** Serves each recorded HTTP body to the model client, and shows what it makes of it beside the recording's labels. */
export default async function providers(flags: Flags): Promise<void> {
  const lines = [["Recording", "Labels", "Read as"]];
  for (const { id, status, framing, body, has } of readRows<Recording>(flags, "http_responses")) {
    const headers = { "content-type": framing.startsWith("sse") ? "text/event-stream" : "application/json" };
    const mock = await startModelServer(() => ({
      raw: (response) => response.writeHead(status ?? 200, headers).end(body),
    }));
    const settings = readModelSettings([
      {
        source: "the benchmark",
        values: { OPENAI_BASE_URL: mock.url, OPENAI_MODEL: `mock-${lines.length}`, TERCET_RETRIES: "0" },
      },
    ]);
    const read = await complete(
      settings,
      { role: settings.defaults, messages: [{ role: "user", text: "-" }], tools: [] },
      { silenceSeconds: 5 },
    ).then(
      ({ reply, tokens }) =>
        `${reply.finish}: ${reply.text.length} characters, ${reply.toolCalls.length} tool calls, ${tokens.outputTokens} tokens`,
      (error: unknown) =>
        `error ${asTercetError(error).code}: ${asTercetError(error).message.replaceAll(new URL(mock.url).host, "HOST")}`,
    );
    mock.close();
    lines.push([id, [status ?? 200, ...has].join(" "), read]);
  }
  console.log(markdownTable(lines));
}
