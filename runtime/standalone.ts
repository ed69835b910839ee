import type { RunRequest } from "../state/options.ts";
import { isFinal } from "../state/result.ts";
import { openHost } from "./drive.ts";
import { createRun, type Host, openRun, withModel } from "./open-run.ts";
import type { Run } from "./run.ts";

/** A run whose graph is driven by something other than `runGraph`: Studio, or a plain `graph.invoke`. */
export interface Standalone {
  run: Run;
  abort: AbortController;
  /** True for a node that an outer graph runs after `deliver`. */
  hadEnded: boolean;
  release: () => Promise<void>;
}

// Parallel nodes must share one budget, and have only the run's id to find it by.
const open = new Map<string, Promise<Standalone>>();

export async function createStandalone(graph: string, request: RunRequest): Promise<string> {
  const host = await openHost();
  try {
    return await createRun(host, graph, await withModel(host, graph, request));
  } finally {
    await host.store.db.close();
  }
}

async function reopen(host: Host, id: string): Promise<Standalone> {
  const abort = new AbortController();
  const run = await openRun(host, id, { signal: abort.signal });
  await run.record.add({ type: "start", runId: id, model: run.model.description });
  return {
    run,
    abort,
    hadEnded: isFinal((await host.store.get(id)).result),
    async release() {
      if (!open.delete(id)) return;
      await run.close();
      await host.store.db.close();
    },
  };
}

export function standalone(id: string): Promise<Standalone> {
  if (!open.has(id)) {
    const opening = openHost().then((host) => reopen(host, id));
    opening.catch(() => open.delete(id));
    open.set(id, opening);
  }
  return open.get(id)!;
}
