// This runs twice in each turn of an agent, so until there is a change to judge it loads no library, not even zod.
import { readFileSync } from "node:fs";
import { loadEnvironment } from "../../services/environment.ts";
import { checkProjectDir } from "../../services/workspace/places.ts";
import { messageOf, TercetError } from "../../state/errors.ts";
import type { RunRequest } from "../../state/options.ts";
import { look, readTurn, saveTurn, type Turn, turnFile } from "./turn.ts";

const MAX_EARLIER = 4;
const MAX_EARLIER_CHARS = 4000;

/** `reason` goes to the agent, which then works on. `systemMessage` is shown to the user. */
type Answer = { decision: "block"; reason: string } | { systemMessage: string } | undefined;

function readEvent(): Record<"name" | "session" | "cwd" | "prompt" | "reply", string> {
  const given = JSON.parse(readFileSync(0, "utf8")) ?? {};
  const text = (name: string): string => (typeof given[name] === "string" ? given[name] : "");
  if (!text("session_id") || !text("cwd"))
    throw new TercetError("input", "The event has no session_id or no cwd", "See docs/hooks.md.");
  return {
    name: text("hook_event_name"),
    session: text("session_id"),
    cwd: text("cwd"),
    prompt: text("prompt").trim(),
    reply: text("last_assistant_message").trim(),
  };
}

function ended({ start, prompts, earlier }: Turn, reply?: string): Turn {
  const said = [...prompts.map((prompt) => `User: ${prompt}`), ...(reply ? [`Agent: ${reply}`] : [])];
  const recent = [...earlier, ...said.map((words) => words.slice(0, MAX_EARLIER_CHARS))].slice(-MAX_EARLIER);
  return { start, prompts: [], earlier: recent, sentBack: [] };
}

async function answer(loadFlags: () => Promise<RunRequest>): Promise<Answer> {
  const { name, session, cwd, prompt, reply } = readEvent();
  // Claude Code's `cwd` follows its shell.
  const folder = process.env.CLAUDE_PROJECT_DIR || cwd;
  const environment = await loadEnvironment(process.env, folder);
  const dir = checkProjectDir(folder, environment.home);
  const file = turnFile(environment.home, dir, session);
  const turn = readTurn(file);

  if (name === "UserPromptSubmit") {
    // A client may hand our own findings back as a prompt.
    if (turn?.sentBack.some(({ reason }) => prompt.includes(reason))) return undefined;
    // A turn that was interrupted, or steered by a second prompt, goes on: its change is not judged yet.
    const start = turn?.prompts.length ? turn.start : await look(environment.home, dir, turn?.start);
    const { prompts = [], earlier = [] } = turn ?? {};
    saveTurn(file, { start, prompts: [...prompts, prompt], earlier, sentBack: [] });
  }
  if (name !== "Stop" || !turn?.prompts.length) return undefined;

  const now = await look(environment.home, dir, turn.start);
  const isUnchanged = now.tree === turn.start.tree;
  // Saved first, so that an error or a kill ends the turn too.
  // The reply is kept only if it is a plan or a question. One about a change would show the tester that change.
  saveTurn(file, ended({ ...turn, start: now }, isUnchanged ? reply : undefined));
  if (isUnchanged) return undefined;

  const { judgeTurn } = await import("./judge.ts");
  const judged = await judgeTurn(environment, turn, now.tree, { ...(await loadFlags()), dir });
  if ("forUser" in judged) return { systemMessage: judged.forUser };
  saveTurn(file, { ...turn, sentBack: [...turn.sentBack, judged] });
  return { decision: "block", reason: judged.reason };
}

/** Answers one event of Claude Code or Codex. It always exits 0, since they read 2 as "block" and would drop a prompt. */
export async function runHook(loadFlags: () => Promise<RunRequest>): Promise<void> {
  const given = await answer(loadFlags).catch((error: unknown) => ({
    systemMessage: `Tercet cannot check this turn: ${messageOf(error)}`,
  }));
  if (given) process.stdout.write(`${JSON.stringify(given)}\n`);
}
