import { join } from "node:path";
import { Copy } from "./copy.ts";
import type { Snapshots } from "./snapshots.ts";

/** A copy that is the holder's alone until it is disposed of, or the run ends. */
export type Lease = Copy & Disposable;

/** Lends working copies. Checking out a large tree is slow, so one that comes back is used again. */
export class Copies {
  private readonly snapshots: Snapshots;
  private readonly folder: string;
  private readonly idle = new Map<Copy, string>();
  private count = 0;

  constructor(snapshots: Snapshots, folder: string) {
    this.snapshots = snapshots;
    this.folder = folder;
  }

  /** A copy in which a command has run goes only to the same `user` again, since it keeps that command's build cache. */
  async lease(user: string, tree: string): Promise<Lease> {
    const idle = [...this.idle.keys()];
    const purpose = `${user} ${tree}`;
    const copy =
      idle.find((other) => other.hasRun && other.purpose === purpose) ??
      idle.find((other) => other.hasRun && this.idle.get(other) === user) ??
      idle.find((other) => !other.hasRun) ??
      new Copy(this.snapshots, join(this.folder, String(this.count++)));
    this.idle.delete(copy);
    await copy.reset(tree, purpose);
    return Object.assign(copy, { [Symbol.dispose]: () => void this.idle.set(copy, user) });
  }
}
