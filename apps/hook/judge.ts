import { graph as check } from "../../graphs/check.ts";
import { runGraph } from "../../runtime/drive.ts";
import type { Environment } from "../../services/environment.ts";
import { Store } from "../../services/store/store.ts";
import { Snapshots } from "../../services/workspace/snapshots.ts";
import { describeFinding } from "../../state/findings.ts";
import { MAX_REQUIREMENT_CHARS } from "../../state/options.ts";
import { isFinal, type RunResult } from "../../state/result.ts";
import { interruptSignal } from "../cli/interrupt.ts";
import { harmless } from "../cli/output.ts";
import { hookFlags } from "../cli/program.ts";
import { STOP_TIMEOUT_S } from "./install.ts";
import type { Round, Turn } from "./turn.ts";

const MAX_ROUNDS = 3;
/** A client writes here by itself: a permission that the user has given, or another agent's worktree. */
const CLIENTS_OWN = /^\.(claude|codex)\//;
/** Claude Code takes 10,000 characters in all. */
const [MAX_FINDINGS, MAX_FINDING_CHARS] = [6, 1400];

function requirementOf({ prompts, earlier }: Turn): string {
  const context = earlier.length ? ["What was said before, only to make the above clear:", ...earlier] : [];
  return [...prompts, ...context].join("\n\n").slice(0, MAX_REQUIREMENT_CHARS);
}

/** Nothing if there is nothing that the agent could mend. It cannot give a test a server or a variable. */
function reasonFor({ runId, status, findings = [], newTests = [] }: RunResult): string | undefined {
  const open = findings.filter(({ level, kind }) => level !== "notice" && kind !== "not-run");
  if (!open.length) return undefined;
  const cut = (text: string): string =>
    text.length > MAX_FINDING_CHARS
      ? `${text.slice(0, MAX_FINDING_CHARS / 2)}\n[…]\n${text.slice(-MAX_FINDING_CHARS / 2)}`
      : text;
  const parts = [
    `Tercet ran this turn's change (check ${runId}): ${status.toUpperCase()}.`,
    ...open.slice(0, MAX_FINDINGS).map((finding) => `- ${cut(describeFinding(finding))}`),
    open.length > MAX_FINDINGS && `\`tercet show ${runId}\` lists the other ${open.length - MAX_FINDINGS}.`,
    newTests.length > 0 &&
      `Its new tests are not in the folder: \`tercet diff ${runId}\` shows them, and \`tercet apply ${runId}\` adds them.`,
    status === "fail"
      ? "Mend these without weakening a test. If one is mistaken, or against what the user asked for, leave it and tell the user why."
      : "Add tests that show the change to work. If none would make sense, or the user wants none, leave it and say so.",
  ];
  return harmless(parts.filter(Boolean).join("\n\n"));
}

/** Checks the turn's change, now at `tree`. A FAIL sends the agent back, and so does the first `unverified`. */
export async function judgeTurn(
  environment: Environment,
  turn: Turn,
  dir: string,
  tree: string,
): Promise<Round | { forUser: string } | undefined> {
  const tell = (words: string): { forUser: string } => ({ forUser: harmless(`Tercet: ${words}`) });
  const same = turn.sentBack.find((round) => round.tree === tree);
  if (same)
    return tell(
      `still ${same.status.toUpperCase()}; the agent left its change as it was. See why with: tercet show ${same.runId}`,
    );

  const snapshots = new Snapshots(environment.home, dir);
  const changed = await snapshots.changedPaths(turn.start.tree, tree);
  const clientsOwn = changed.filter((path) => CLIENTS_OWN.test(path));
  if (clientsOwn.length === changed.length) return undefined;
  const baseTree = await snapshots.graft(turn.start.tree, tree, clientsOwn);

  const flags = hookFlags(process.argv.slice(4));
  const store = await Store.open(environment);
  const signal = AbortSignal.any([interruptSignal(), AbortSignal.timeout((STOP_TIMEOUT_S - 30) * 1000)]);
  const request = { ...flags, dir, requirement: requirementOf(turn), baseTree };
  const result = await runGraph(check, request, { host: { environment, store }, signal }).finally(() =>
    store.db.close(),
  );
  const { runId, status, message } = result;
  if (!runId || !isFinal(result)) return tell(`this turn is not checked. ${message}`);

  const reason = reasonFor(result);
  const isNew = status === "fail" || turn.sentBack.every((round) => round.status !== status);
  const isOver = turn.sentBack.length >= MAX_ROUNDS;
  if (reason && isNew && !isOver) return { tree, runId, status, reason };
  return tell(
    `${status.toUpperCase()}${reason && isOver ? `, after ${MAX_ROUNDS} repairs` : ""}. ${message}`,
  );
}
