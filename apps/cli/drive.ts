import { graphNamed } from "../graphs.ts";
import { replayGraph } from "../../runtime/replay.ts";
import { type DriveOptions, type Graph, resumeGraph, runGraph } from "../../runtime/drive.ts";
import type { Host } from "../../runtime/open-run.ts";
import { readUserText } from "../../services/text-file.ts";
import { TercetError } from "../../state/errors.ts";
import { Limits, type RunRequest } from "../../state/options.ts";
import { EXIT_CODES, type RunResult } from "../../state/result.ts";
import { askUser, canAsk } from "./ask.ts";
import { interruptSignal } from "./interrupt.ts";
import { withKey } from "./key.ts";
import { print, printJson } from "./output.ts";
import type { Invocation } from "./program.ts";
import { showProgress } from "./progress.ts";
import { printSummary } from "./summary.ts";
import { withStore } from "./store.ts";

/** After an answer at the terminal, these would only repeat what is on the screen. */
const ECHOES = ["start", "answer"];

type Start = (options: DriveOptions & { host: Host }) => Promise<RunResult>;

/** Drives a run with progress, asks its questions if there is a terminal, and prints how it ended. */
export async function drive(graph: Graph, host: Host, json: boolean, start: Start): Promise<void> {
  const signal = interruptSignal();
  const step = (action: Start): Promise<RunResult> => {
    const { onEvent, stop } = showProgress();
    return action({ host, signal, onEvent }).finally(stop);
  };
  let result = await step(start);
  while (result.status === "paused" && canAsk() && !json) {
    const [id, answer] = [result.runId ?? "", await askUser(result.message.split(" Answer with: ")[0] ?? "")];
    if (!answer) break;
    result = await step(({ onEvent, ...options }) =>
      resumeGraph(graph, id, {
        ...options,
        answer,
        onEvent: (event) => ECHOES.includes(event.type) || onEvent?.(event),
      }),
    );
  }

  process.exitCode = EXIT_CODES[result.status];
  if (!json) return printSummary(result, result.runId ? await host.store.events(result.runId) : []);
  print(`${result.status.toUpperCase()}: ${result.message}`, process.stderr);
  printJson(result);
}

function requirementOf({ argument, flags }: Invocation, isOptional: boolean): string | undefined {
  if (argument && flags.file)
    throw new TercetError("usage", "Both a requirement and --file were given", "Give one of them.");
  if (!argument && !flags.file && isOptional) return undefined;
  if (!argument && !flags.file)
    throw new TercetError(
      "usage",
      "The requirement is empty",
      'Give it in quotes, as in: tercet run "add retries"',
    );
  return argument || readUserText(flags.file === "-" ? 0 : flags.file);
}

async function begin(
  name: string | undefined,
  invocation: Invocation,
  host: Host,
  extra: Partial<RunRequest>,
): Promise<void> {
  const { flags, script } = invocation;
  const requirement = requirementOf(invocation, name === "check" || Boolean(flags.from));
  const request = { ...flags, checks: flags.check, requirement, ...extra };
  const graph = !name && script ? script : await graphNamed(name ?? "code", script);
  if (flags.github) return (await import("./github.ts")).asGitHubStep(graph, request, host);
  const keyed = graph.name === "check" || flags.json ? host : await withKey(host);
  await drive(graph, keyed, flags.json, (options) => runGraph(graph, request, options));
}

export const run = withStore((invocation, host) => {
  const { flags, script } = invocation;
  return begin(flags.graph, invocation, host, { dir: flags.dir ?? (script || flags.from ? undefined : ".") });
});
export const check = withStore((invocation, host) => begin("check", invocation, host, {}));
export const write = withStore((invocation, host) => begin("write", invocation, host, {}));
export const analyze = withStore((invocation, host) => begin("analyze", invocation, host, {}));

export const resume = withStore(async ({ argument: id, flags, script }, host) => {
  const graph = await graphNamed((await host.store.get(id)).spec.graph, script);
  const limits = Object.fromEntries(Object.entries(flags).filter(([name]) => name in Limits.shape));
  await drive(graph, host, flags.json, (options) =>
    resumeGraph(graph, id, { ...options, limits, answer: flags.answer }),
  );
});

export const replay = withStore(async ({ argument: id, flags, script }, host) => {
  const graph = await graphNamed((await host.store.get(id)).spec.graph, script);
  await drive(graph, host, flags.json, (options) => replayGraph(graph, id, options));
});
