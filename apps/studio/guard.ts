// CORS only hides the answer from another page, and not even that if the page's name resolves to this machine.
import { Auth, HTTPException } from "@langchain/langgraph-sdk/auth";
import { Hono } from "hono";
import config from "../../langgraph.json" with { type: "json" };

// The server puts its `--host` in LANGGRAPH_API_URL.
const NAMES = [
  "localhost",
  "127.0.0.1",
  "[::1]",
  URL.parse(process.env.LANGGRAPH_API_URL ?? "")?.hostname ?? "localhost",
];
const REFUSAL = "This server answers only to localhost, and to the origins in langgraph.json.";

function isWelcome({ headers, url }: Request): boolean {
  // The server's calls to itself have no Host.
  const host = headers.get("host") ?? new URL(url).host;
  const [, name = "", port = ""] = /^(.*?)(:\d+)?$/.exec(host.toLowerCase()) ?? [];
  const origin = headers.get("origin");
  const origins = [...config.http.cors.allow_origins, ...NAMES.map((known) => `http://${known}${port}`)];
  return NAMES.includes(name) && (origin === null || origins.includes(origin));
}

// It takes both hooks: the server skips `auth` for /info and /ui, and mounts `app` after /internal/truncate.
export const app: Hono = new Hono().use(async (context, next) =>
  isWelcome(context.req.raw) ? next() : context.text(REFUSAL, 403),
);

export const auth: Auth = new Auth().authenticate((request) => {
  if (!isWelcome(request)) throw new HTTPException(403, { message: REFUSAL });
  return "local";
});
