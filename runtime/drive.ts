import {
  type BaseCheckpointSaver,
  Command,
  type LangGraphRunnableConfig,
  type StateSnapshot,
} from "@langchain/langgraph";
import { loadEnvironment } from "../services/environment.ts";
import { createRun, type Host, openRun, withModel } from "./open-run.ts";
import type { Run, RunHooks } from "./run.ts";
import { Store } from "../services/store/store.ts";
import { asTercetError, TercetError } from "../state/errors.ts";
import type { RunEvent } from "../state/events.ts";
import type { State } from "../state/graph-state.ts";
import { type Limits, parseOptions, RECURSION_LIMIT, type RunRequest } from "../state/options.ts";
import { isFinal, resultWithoutRun, type RunResult } from "../state/result.ts";

/** Any compiled LangGraph graph that takes a `requirement`. */
export interface Graph {
  name?: string;
  checkpointer?: BaseCheckpointSaver | boolean;
  withConfig(config: LangGraphRunnableConfig): Graph;
  // Each graph has an input type of its own.
  invoke(input: any, config?: LangGraphRunnableConfig): Promise<unknown>;
  getState(config: LangGraphRunnableConfig): Promise<StateSnapshot>;
}

export interface DriveOptions extends RunHooks {
  /** The answer to a paused run's question. */
  answer?: string;
  limits?: Partial<Limits>;
  /** An open store and settings to share. By default they come from the environment, for this run alone. */
  host?: Host;
}

export async function openHost(env?: NodeJS.ProcessEnv, cwd?: string): Promise<Host> {
  const environment = await loadEnvironment(env, cwd);
  return { environment, store: await Store.open(environment) };
}

async function advance(compiled: Graph, run: Run, answer: string | undefined): Promise<RunResult> {
  const graph = compiled.withConfig({});
  graph.checkpointer = await run.store.db.checkpointer();
  const config = {
    configurable: { thread_id: run.id, tercetRun: run },
    recursionLimit: RECURSION_LIMIT,
    durability: "sync" as const,
  };
  const questionOf = ({ tasks }: StateSnapshot): unknown =>
    tasks.flatMap((task) => task.interrupts)[0]?.value;

  const before = await graph.getState(config);
  if (answer !== undefined && !questionOf(before))
    throw new TercetError("usage", "This run is not waiting for an answer", "Resume it without --answer.");
  const input = answer
    ? new Command({ resume: await run.secrets.mask(answer) })
    : before.createdAt
      ? null
      : { requirement: run.spec.requirement };
  if (answer) await run.record.add({ type: "answer", text: answer });
  await graph.invoke(input, config);

  const after = await graph.getState(config);
  const question = questionOf(after);
  if (question) {
    const text = (question as { question?: string }).question ?? JSON.stringify(question);
    return run.finish("paused", `${text} Answer with: tercet resume ${run.id} --answer TEXT`);
  }
  const { outcome } = after.values as Partial<State>;
  return run.finish(
    outcome?.status ?? "unverified",
    outcome?.message ?? "The graph ended without a verdict.",
  );
}

async function withHost(
  given: Host | undefined,
  action: (host: Host) => Promise<RunResult>,
): Promise<RunResult> {
  let own: Host | undefined;
  try {
    return await action(given ?? (own = await openHost()));
  } catch (thrown) {
    const { status, message } = asTercetError(thrown);
    return resultWithoutRun(status, message);
  } finally {
    await own?.store.db.close();
  }
}

/** Takes a stored run as far as it will go, from its last checkpoint. A run that has ended just gives its result. */
export async function resumeGraph(
  graph: Graph,
  runId: string,
  options: DriveOptions = {},
): Promise<RunResult> {
  const { host: given, answer, limits, ...hooks } = options;
  const result = await withHost(given, async (host) => {
    const stored = await host.store.get(runId);
    if (isFinal(stored.result)) return stored.result;
    const run = await openRun(host, runId, hooks, parseOptions({ ...stored.spec, ...limits }));
    try {
      if (limits) await host.store.update(runId, "spec", run.spec);
      await run.record.add({ type: "start", runId, model: run.model.description });
      return await advance(graph, run, answer).catch((error: unknown) => run.abandon(error));
    } finally {
      await run.close();
    }
  });
  return { ...result, runId };
}

/** Runs a graph with Tercet's store, budgets and record. It does not throw: every ending is a result. */
export function runGraph(graph: Graph, request: RunRequest, options: DriveOptions = {}): Promise<RunResult> {
  return withHost(options.host, async (host) => {
    const name = graph.name ?? "custom";
    const checked = options.script ? request : await withModel(host, name, request);
    return resumeGraph(graph, await createRun(host, name, checked), { ...options, host });
  });
}

/** `runGraph` as a stream of the run's events. The last one has the type "end" and holds the result. */
export async function* streamGraph(
  graph: Graph,
  request: RunRequest,
  options: DriveOptions = {},
): AsyncGenerator<RunEvent> {
  const { PassThrough } = await import("node:stream");
  const events = new PassThrough({ objectMode: true });
  const stop = new AbortController();
  const signal = AbortSignal.any([stop.signal, options.signal ?? []].flat());
  const onEvent = (event: RunEvent): void => {
    if (event.type !== "end" && events.writable) events.write(event);
  };
  const running = runGraph(graph, request, { ...options, onEvent, signal }).then((result) => {
    if (events.writable) events.end({ type: "end", result, at: Date.now() } satisfies RunEvent);
  });
  try {
    yield* events;
  } finally {
    // A reader that leaves early stops the run, which stays resumable.
    stop.abort();
    await running;
  }
}
