import { isGraphBubbleUp, type LangGraphRunnableConfig, StateSchema } from "@langchain/langgraph";
import type { z } from "zod";
import type { Run } from "./run.ts";
import { createStandalone, standalone } from "./standalone.ts";
import { asTercetError, TercetError } from "../state/errors.ts";
import { State, type Update } from "../state/graph-state.ts";
import { upgrade } from "../state/upgrade.ts";
import type { Context } from "./context.ts";

type Shape = Record<string, z.ZodType>;
type Own<Fields extends Shape> = { [Key in keyof Fields]: z.output<Fields[Key]> };
type Output<Fields extends Shape> = Update & Partial<Own<Fields>>;

export interface NodeDefinition<
  Name extends string,
  Reads extends keyof (State & Own<Fields>),
  Fields extends Shape,
> {
  name: Name;
  /** The type of `run`'s input, and all that it is given. */
  reads: readonly Reads[];
  /** State of its own, which joins the state of any graph that the node is added to. */
  fields?: Fields;
  /** It is given `baseline` while that may still be pending, and does not wait for it. */
  isEager?: boolean;
  /** In a graph's first node: the graph's name. Under Studio it creates the run, and the last node ends it. */
  opens?: string;
  closes?: boolean;
  run(state: Pick<State & Own<Fields>, Reads>, context: Context): Output<Fields> | Promise<Output<Fields>>;
}

/** The arguments of LangGraph's `addNode`. */
export type Node<Name extends string> = [
  name: Name,
  action: (state: State, config: LangGraphRunnableConfig) => Promise<Update>,
  options: { input?: typeof State; defer?: boolean },
];

function contextFor(
  run: Run,
  name: string,
  lane: string | undefined,
  config: LangGraphRunnableConfig,
): Context {
  const speaker = lane ? `${name}:${lane}` : name;
  const counts = new Map<string, number>();
  return {
    run,
    speaker,
    note: (text) => run.record.add({ type: "note", node: speaker, text }),
    async ask({ prompt, escalate, series = "main", ...question }) {
      const count = counts.get(series) ?? 0;
      // The namespace holds LangGraph's id for this task, which a resume keeps.
      const key = `${config.configurable?.checkpoint_ns}/${series}/${count}`;
      const roles = [...(escalate ? ["escalation"] : []), name, ...(name === "builder" ? ["coder"] : [])];
      const answer = await run.calls.ask(
        name,
        key,
        { ...question, speaker: series === "main" ? speaker : `${speaker}/${series}`, roles },
        prompt,
      );
      counts.set(series, count + 1);
      return answer;
    },
  };
}

async function recorded(context: Context, work: () => Update | Promise<Update>): Promise<Update> {
  const { run, speaker: node } = context;
  const startedAt = Date.now();
  await run.record.add({ type: "node_start", node });
  try {
    const update = await work();
    await run.record.add({ type: "node_end", node, ms: Date.now() - startedAt });
    return update;
  } catch (thrown) {
    const error = isGraphBubbleUp(thrown) ? undefined : asTercetError(thrown);
    run.calls.failure ??= error;
    await run.record.add({ type: "node_end", node, ms: Date.now() - startedAt, error: error?.message });
    throw error ?? thrown;
  }
}

/** Makes a node that is given only what it reads, and whose calls are retried, budgeted, recorded and resumable. */
export function defineNode<
  Name extends string,
  const Reads extends keyof (State & Own<Fields>),
  Fields extends Shape = {},
>(definition: NodeDefinition<Name, Reads, Fields>): Node<Name> {
  const { name, reads, fields, opens, closes } = definition;

  const perform = async (run: Run, state: State, config: LangGraphRunnableConfig): Promise<Update> => {
    const current = upgrade(state);
    const context = contextFor(run, config.configurable?.tercetName ?? name, state.lane, config);
    const work = recorded(context, async () => {
      const waits = !definition.isEager && reads.some((key) => key === "checks" || key === "baseline");
      const known = waits && current.baseline?.isPending ? { ...current, ...(await run.survey()) } : current;
      const trimmed = Object.fromEntries(reads.map((key) => [key, known[key as keyof State]]));
      return definition.run(trimmed as Pick<State & Own<Fields>, Reads>, context);
    });
    run.active.add(work);
    return work.finally(() => run.active.delete(work));
  };

  const performAlone = async (state: State, config: LangGraphRunnableConfig): Promise<Update> => {
    const { requirement, dir, maxIterations, approve, out, data, against, noModel } = state;
    // Studio sends an empty field as null or as "".
    const given = Object.entries({ dir, maxIterations, approve, out, data, base: against }).filter(
      ([, value]) => value,
    );
    // Only a graph on a thread can pause for an answer.
    const request = {
      requirement,
      ask: Boolean(config.configurable?.thread_id),
      ...Object.fromEntries(given),
      ...(noModel && { model: false }),
    };
    const id = opens ? await createStandalone(opens, request) : state.runId;
    if (!id)
      throw new TercetError(
        "usage",
        `The node ${name} ran before any run began`,
        "Start the graph with prepare, or use runGraph.",
      );
    const { run, abort, release, hadEnded } = await standalone(id);
    const cancel = (): void => {
      if (!run.calls.failure) abort.abort();
    };
    config.signal?.addEventListener("abort", cancel);
    try {
      const update = await perform(run, state, config);
      const outcome = update.outcome ?? state.outcome;
      if (outcome && (closes || hadEnded)) await run.finish(outcome.status, outcome.message).finally(release);
      return update;
    } catch (error) {
      await (
        isGraphBubbleUp(error) ? run.finish("paused", "Waiting for an answer.") : run.abandon(error, false)
      ).finally(release);
      throw error;
    } finally {
      config.signal?.removeEventListener("abort", cancel);
    }
  };

  const action: Node<Name>[1] = (state, config) => {
    const run: Run | undefined = config.configurable?.tercetRun;
    return run ? perform(run, state, config) : performAlone(state, config);
  };
  return [
    name,
    action,
    fields
      ? { input: new StateSchema({ ...State.fields, ...(fields as Shape) }) as unknown as typeof State }
      : {},
  ];
}

/** The node waits until all other work under way has finished: the place where parallel branches meet. */
export function joining<Name extends string>([name, action, options]: Node<Name>): Node<Name> {
  return [name, action, { ...options, defer: true }];
}
