import { readHistory } from "../../runtime/history.ts";
import type { Run } from "../../runtime/run.ts";
import { EMPTY_TREE } from "../../services/workspace/snapshots.ts";
import { changeOf } from "../../state/events.ts";

/** Those of `paths` that hold the user's work: neither empty nor, byte for byte, what an analysis in the store wrote. */
export async function handWritten(run: Run, paths: string[]): Promise<string[]> {
  const { snapshots, store } = run;
  const unknown = new Map<string, string>();
  for (const { path, after } of await snapshots.changes(EMPTY_TREE, await run.base()))
    if (after && paths.includes(path) && (await snapshots.text(after)).trim()) unknown.set(path, after.hash);

  for (const { result } of unknown.size ? await store.list() : []) {
    if (!result.runId || !result.files.some((path) => unknown.has(path))) continue;
    const earlier = await readHistory(store, result.runId);
    const change = earlier.spec.data.length ? changeOf(earlier.events) : undefined;
    for (const { path, after } of change ? await earlier.snapshots.changes(change.base, change.tree) : [])
      if (unknown.get(path) === after?.hash) unknown.delete(path);
  }
  return [...unknown.keys()];
}
