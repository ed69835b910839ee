import { EMPTY_TREE, Snapshots } from "../workspace/snapshots.ts";
import type { Store } from "./store.ts";

/** A run's snapshots. With a shared store each new tree is also kept there, as a git pack, for other machines. */
export async function openSnapshots(store: Store, runId: string, dir: string): Promise<Snapshots> {
  if (!store.db.shared) return new Snapshots(store.home, dir);
  const packs = await store.blobs(runId, "pack/%");
  const trees = packs.map(({ name }) => name.slice(-EMPTY_TREE.length));
  const snapshots: Snapshots = new Snapshots(store.home, dir, async (tree) => {
    if (trees.includes(tree)) return;
    // The first pack holds the whole project, and each later one only what differs from it.
    await store.putBlob(runId, `pack/${Date.now()}-${tree}`, await snapshots.pack(tree, trees[0]));
    trees.push(tree);
  });
  for (const { data } of packs) await snapshots.unpack(data);
  return snapshots;
}
