import { rmSync } from "node:fs";
import { join } from "node:path";
import { asTercetError, TercetError } from "../state/errors.ts";
import { deliveryOf, type RunEvent } from "../state/events.ts";
import { openSnapshots } from "../services/store/snapshots.ts";
import type { Store, StoredRun } from "../services/store/store.ts";
import { isForBranch, makeBranch, removeBranch } from "../services/workspace/branch.ts";
import { removeFolder } from "../services/workspace/copy.ts";
import { deliverChange } from "../services/workspace/delivery.ts";
import { workFolder } from "../services/workspace/places.ts";
import { sweepShelves } from "../services/workspace/shelf.ts";
import { projectKey, type Snapshots } from "../services/workspace/snapshots.ts";
import type { RunResult } from "../state/result.ts";
import type { FullResults } from "../verify/gather.ts";
import type { Host } from "./open-run.ts";
import type { Run } from "./run.ts";

/** A stored run, opened for reading. */
export interface History extends StoredRun {
  events: RunEvent[];
  snapshots: Snapshots;
}

export async function readHistory(store: Store, id: string): Promise<History> {
  const run = await store.get(id);
  return { ...run, events: await store.events(id), snapshots: await openSnapshots(store, id, run.spec.dir) };
}

export function requireChange({ id, events, spec }: History): { base: string; tree: string } {
  const change = deliveryOf(events);
  if (change && change.base !== change.tree) return change;
  const what = spec.graph === "check" ? "new tests" : "change";
  throw new TercetError("usage", `Run ${id} holds no ${what}`, `See why with: tercet show ${id}`);
}

/** The run's change, as a patch that `git apply` takes. */
export async function patchOf(history: History): Promise<Buffer> {
  const change = deliveryOf(history.events);
  return change ? history.snapshots.diff(change.base, change.tree, "--binary") : Buffer.alloc(0);
}

/** The checks need a whole run, which is slow to load and to open, so that waits until they must run. */
async function confirmStored(store: Store, history: History): Promise<void> {
  const [{ confirmChange }, { openRun }] = await Promise.all([
    import("./recheck.ts"),
    import("./open-run.ts"),
  ]);
  const host = { store, environment: { home: store.home, layers: [] } };
  let run: Run | undefined;
  const open = async (): Promise<Run> => (run ??= await openRun(host, history.id, { withoutModel: true }));
  await confirmChange({ ...history, store }, requireChange(history), open).finally(() => run?.close());
}

/**
 * Puts a run's change into its folder, or takes it out. Later edits stay, unless they overlap it.
 * Without `merge` it is the delivery of a PASS, which must still hold beside those edits.
 */
export async function moveChange(
  store: Store,
  id: string,
  direction: "apply" | "undo",
  merge: boolean = true,
): Promise<string[]> {
  const history = await readHistory(store, id);
  const { base, tree } = requireChange(history);
  const [from, to] = direction === "apply" ? [base, tree] : [tree, base];
  const confirm = merge ? undefined : (): Promise<void> => confirmStored(store, history);
  const { spec, snapshots, result } = history;
  if (!isForBranch(spec))
    await deliverChange(snapshots, { home: store.home, dir: spec.dir, from, to, merge, confirm });
  else if (direction === "apply") await makeBranch(snapshots, spec, tree, `${id} (${result.status})`);
  else await removeBranch(snapshots, spec, tree);
  return snapshots.changedPaths(from, to);
}

/** After `apply`: runs the recorded checks, if the folder now holds something other than the tree that was tested. */
export async function recheckApplied(host: Host, id: string): Promise<RunResult | undefined> {
  const history = await readHistory(host.store, id);
  const { spec, result, snapshots } = history;
  // A FAIL, and the tests that a check wrote, are known to be red.
  if (result.status === "fail" || spec.graph === "check" || isForBranch(spec)) return undefined;
  const { tree } = requireChange(history);
  const recorded = await host.store.getJson<FullResults>(id, `evidence/${tree}`);
  if (!recorded?.jobs.length || (await snapshots.capture(spec.dir)) === tree) return undefined;
  const checked = await (await import("./recheck.ts")).recheck(host, id).catch((error: unknown) => ({
    ...result,
    status: "error" as const,
    message: asTercetError(error).message,
  }));
  const remedy =
    checked.status === "fail" ? ` Mend that, or take the change out with: tercet undo ${id}` : "";
  return {
    ...checked,
    message: `The folder had changed, so the checks ran again. ${checked.message}${remedy}`,
  };
}

/** Removes the runs begun before `time` that no process is driving, and the snapshots of folders with no run left. */
export async function prune(store: Store, time: number): Promise<string[]> {
  const removed: string[] = [];
  const dirs = new Set<string>();
  for (const { created, dir, result } of await store.list()) {
    const id = result.runId ?? "";
    const unlock = created < time && (await store.db.tryLock(`run-${id}`));
    if (!unlock) continue;
    await store.remove(id);
    for (const folder of [workFolder(store.home, id), join(store.home, "packages", id)])
      await removeFolder(folder);
    rmSync(join(store.home, "locks", `run-${id}`), { force: true });
    await unlock();
    removed.push(id);
    dirs.add(dir);
  }
  for (const { dir } of await store.list()) dirs.delete(dir);
  for (const dir of dirs) await removeFolder(join(store.home, "projects", projectKey(dir)));
  await sweepShelves(store.home, time);
  if (removed.length) await store.db.compact();
  return removed;
}
