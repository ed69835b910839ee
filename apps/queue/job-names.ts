import { hash } from "node:crypto";
import type { Store, StoredRun } from "../../services/store/store.ts";
import type { JobLine } from "../cli/batch-file.ts";

/** How far a line may have moved since 0.1.0 stored its job, which it named by a hash of the line's number. */
const MAX_MOVE = 1000;

export const digest = (...parts: unknown[]): string => hash("sha256", JSON.stringify(parts)).slice(0, 24);

/** Names a batch's jobs by what their lines say: an edited line is a new job, and a moved one is not. */
export class JobNames {
  private readonly repeats = new Map<string, number>();
  private oldNames?: Promise<Set<string>>;
  private readonly store: Store;
  private readonly batch: string;
  private readonly graph: string;

  constructor(store: Store, batch: string, graph: string) {
    this.store = store;
    this.batch = batch;
    this.graph = graph;
  }

  private nameOf(id: JobLine["id"] | null, { requirement, dir, checks }: JobLine): string {
    return digest(this.batch, id, requirement, dir, checks, this.graph);
  }

  /** A line's name, and its run if it has one. Ask once a line: identical lines are counted. */
  async next(job: JobLine): Promise<{ name: string; stored?: StoredRun }> {
    let name = this.nameOf(job.hasId ? job.id : null, job);
    if (!job.hasId) {
      const count = (this.repeats.get(name) ?? 0) + 1;
      this.repeats.set(name, count);
      name += `#${count}`;
    }
    const stored = await this.store.find("job", name);
    return { name, stored: stored ?? (job.hasId ? undefined : await this.adopt(job, name)) };
  }

  private async adopt(job: JobLine, name: string): Promise<StoredRun | undefined> {
    const old = await (this.oldNames ??= this.store.jobsUnlike("%#%").then((names) => new Set(names)));
    for (let move = 0; old.size && move <= MAX_MOVE; move++) {
      for (const line of [job.line - move, job.line + move]) {
        const oldName = this.nameOf(`line-${line}`, job);
        if (!old.delete(oldName)) continue;
        await this.store.renameJob(oldName, name);
        return this.store.find("job", name);
      }
    }
    return undefined;
  }
}
