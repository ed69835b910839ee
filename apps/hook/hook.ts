// This runs twice in each turn of an agent, so until there is a change to judge it loads no library, not even zod.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { loadEnvironment } from "../../services/environment.ts";
import { checkProjectDir } from "../../services/workspace/places.ts";
import { messageOf, TercetError } from "../../state/errors.ts";
import type * as judge from "./judge.ts";
import { claimStop, look, readTurn, saveTurn, type Turn, turnFile } from "./turn.ts";

const MAX_EARLIER = 4;
const MAX_EARLIER_CHARS = 4000;

/** `reason` goes to the agent, which then works on. `systemMessage` is shown to the user. */
type Answer = { decision: "block"; reason: string } | { systemMessage: string } | undefined;

type LoadJudge = () => Promise<typeof judge>;

function readEvent(): Record<"name" | "session" | "cwd" | "prompt" | "reply" | "subagent", string> {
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
    subagent: text("agent_id"),
  };
}

/** What was said up to the end of `turn`. */
function saidIn({ prompts, earlier, reply }: Turn): string[] {
  const said = [...prompts.map((prompt) => `User: ${prompt}`), ...(reply ? [`Agent: ${reply}`] : [])];
  return [...earlier, ...said.map((words) => words.slice(0, MAX_EARLIER_CHARS))].slice(-MAX_EARLIER);
}

async function answer(loadJudge: LoadJudge): Promise<Answer> {
  const { name, session, cwd, prompt, reply, subagent } = readEvent();
  // Codex reports what its agent tells a subagent as a prompt too.
  if (subagent) return undefined;
  // Claude Code's `cwd` follows its shell, and its project stays the same when it moves into a worktree.
  const folder = /^.*\/\.claude\/worktrees\/[^/]+/.exec(cwd)?.[0] ?? (process.env.CLAUDE_PROJECT_DIR || cwd);
  const environment = await loadEnvironment(process.env, folder);
  const file = turnFile(environment.home, folder, session);
  const turn = readTurn(file);
  /** It exists while a check runs, and so also after one that was killed. */
  const checking = `${file}.checking`;
  const here = (): string =>
    checkProjectDir(folder, environment.home, "Start the agent in a project's folder.");

  if (name === "UserPromptSubmit") {
    // Not every prompt is the user's: a client may hand back our findings, or say that a background task has ended.
    const isOurs = turn?.sentBack.some(({ reason }) => prompt.includes(reason));
    if (isOurs || prompt.startsWith("<task-notification>")) return undefined;
    // A turn that was interrupted, or steered by a second prompt, goes on: its change is not judged yet.
    if (turn && !turn.end)
      saveTurn(file, { ...turn, prompts: [...new Set([...turn.prompts, prompt])], sentBack: [] });
    else {
      // If the folder cannot be read now, the last turn's start must not stand in for this one's.
      rmSync(file, { force: true });
      const start = await look(environment.home, here(), turn?.end);
      saveTurn(file, { start, prompts: [prompt], earlier: turn ? saidIn(turn) : [], sentBack: [] });
    }
    if (!existsSync(checking)) return undefined;
    rmSync(checking, { force: true });
    return {
      systemMessage: "Tercet: the last turn's check was cut short. Judge its change with: tercet check",
    };
  }
  if (name !== "Stop" || !turn) return undefined;

  // An agent can stop twice after one prompt: another hook sends it back, or a task in the background wakes it.
  const last = turn.end ?? turn.start;
  const end = await look(environment.home, here(), last);
  const isUnchanged = end.tree === turn.start.tree;
  const isNew = !isUnchanged && end.tree !== last.tree;
  if (isNew && !claimStop(file, turn, end)) return undefined;
  // Saved first, so that an error or a kill ends the turn too.
  // The reply is kept only if it is a plan or a question. One about a change would show the tester that change.
  saveTurn(file, { ...turn, end, reply: isUnchanged ? reply : undefined });
  if (!isNew) return undefined;

  writeFileSync(checking, "");
  const judged = await loadJudge()
    .then(({ judgeTurn }) => judgeTurn(environment, turn, here(), end.tree))
    .finally(() => rmSync(checking, { force: true }));
  if (!judged || "forUser" in judged) return judged && { systemMessage: judged.forUser };
  saveTurn(file, { ...turn, end: undefined, reply: undefined, sentBack: [...turn.sentBack, judged] });
  return { decision: "block", reason: judged.reason };
}

/** Answers one event of Claude Code or Codex. It always exits 0, since they read 2 as "block" and would drop a prompt. */
export async function runHook(loadJudge: LoadJudge): Promise<void> {
  const given = await answer(loadJudge).catch((error: unknown) => ({
    systemMessage: `Tercet cannot check this turn: ${messageOf(error)}`,
  }));
  if (given) process.stdout.write(`${JSON.stringify(given)}\n`);
}
