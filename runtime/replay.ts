import { readHistory } from "./history.ts";
import { scriptFrom } from "../services/model/model.ts";
import { createRun, type Host } from "./open-run.ts";
import { eventsOf } from "../state/events.ts";
import type { RunResult } from "../state/result.ts";
import { type DriveOptions, type Graph, resumeGraph } from "./drive.ts";

/** A new run from an old one's snapshot, replies and answers. The checks really run again; the folder is not touched. */
export async function replayGraph(
  graph: Graph,
  id: string,
  options: DriveOptions & { host: Host },
): Promise<RunResult> {
  const { store } = options.host;
  const { spec, events } = await readHistory(store, id);
  const replayId = await createRun(options.host, spec.graph, {
    ...spec,
    deliver: false,
    branch: undefined,
    maxCost: undefined,
  });
  for (const snapshot of eventsOf(events, "snapshot"))
    await store.append(replayId, { ...snapshot, at: Date.now() });
  for (const { name, data } of await store.blobs(id, "pack/%")) await store.putBlob(replayId, name, data);

  let result = await resumeGraph(graph, replayId, { ...options, script: scriptFrom(events) });
  for (const { text } of eventsOf(events, "answer")) {
    if (result.status === "paused") result = await resumeGraph(graph, replayId, { ...options, answer: text });
  }
  return result;
}
