import { createHmac, randomBytes, randomUUID } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import type { Store } from "../store/store.ts";

/** A value, and whether it is open: see `Secrets.learn`. */
export type Entry = [value: string, isOpen: boolean];

/** The values behind a run's placeholders, kept beside its snapshots for `resume`, `replay` and the report. */
export class Vault {
  private readonly store: Store;
  private readonly runId: string;
  private readonly dir: string;
  private salt?: Promise<string>;

  constructor(store: Store, runId: string, dir: string) {
    this.store = store;
    this.runId = runId;
    this.dir = dir;
  }

  /** The same in every run of this store. Without the store's salt, not even a weak password can be guessed from it. */
  async digest(value: string): Promise<string> {
    const salt = await (this.salt ??= this.readSalt());
    return createHmac("sha256", salt).update(value).digest("hex");
  }

  private async readSalt(): Promise<string> {
    const fresh = Buffer.from(JSON.stringify(randomBytes(32).toString("hex")));
    await this.store.db.query("INSERT INTO blobs VALUES ('', 'salt', ?) ON CONFLICT DO NOTHING", [fresh]);
    return (await this.store.getJson<string>("", "salt"))!;
  }

  save(entries: Entry[]): Promise<void> {
    return this.store.putBlob(this.runId, `masked/${randomUUID()}`, gzipSync(JSON.stringify(entries)));
  }

  /** A replay or a follow-up meets the placeholders of an earlier run on its folder, but never another folder's. */
  async load(scope: "run" | "folder"): Promise<Entry[]> {
    const [runs, key] = scope === "run" ? ["?", this.runId] : ["SELECT id FROM runs WHERE dir = ?", this.dir];
    const sql = `SELECT data FROM blobs WHERE run IN (${runs}) AND name LIKE 'masked/%'`;
    const rows = await this.store.db.query<{ data: Uint8Array }>(sql, [key]);
    return rows.flatMap(({ data }): Entry[] => JSON.parse(gunzipSync(data).toString()));
  }
}
