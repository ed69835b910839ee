import { mkdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, TercetError } from "../../state/errors.ts";
import type { RunEvent } from "../../state/events.ts";
import type { RunSpec } from "../../state/options.ts";
import { resultWithoutRun, type RunResult, type Usage } from "../../state/result.ts";
import type { StoreSettings } from "../../state/settings.ts";
import { type Database, FORMAT_VERSION } from "./database.ts";
import { openSqlite } from "./sqlite.ts";

export interface StoredRun {
  id: string;
  spec: RunSpec;
  result: RunResult;
}

export interface ListedRun {
  created: number;
  dir: string;
  title: string;
  result: RunResult;
}

export interface Spend {
  month: string;
  model: string;
  role: string;
  usage: Usage;
}

/** Runs, their records and their blobs. */
export class Store {
  readonly home: string;
  readonly db: Database;

  private constructor(home: string, db: Database) {
    this.home = home;
    this.db = db;
  }

  static async open({ home, databaseUrl }: StoreSettings): Promise<Store> {
    let db: Database;
    try {
      mkdirSync(home, { recursive: true, mode: 0o700 });
      db = await (databaseUrl ? (await import("./postgres.ts")).openPostgres(databaseUrl) : openSqlite(home));
    } catch (error) {
      const remedy = databaseUrl
        ? "Check TERCET_DATABASE_URL."
        : `Check ${home}, or set TERCET_HOME to another folder.`;
      throw new TercetError("store", `The store cannot be opened (${messageOf(error)})`, remedy);
    }
    const [format] = await db.query<{ version: number }>("SELECT version FROM tercet_format");
    if (format?.version !== FORMAT_VERSION) {
      await db.close();
      const cause = `The store has format ${format?.version}, and this Tercet reads format ${FORMAT_VERSION}`;
      throw new TercetError("store", cause, "Upgrade Tercet, or set TERCET_HOME to another folder.");
    }
    return new Store(home, db);
  }

  /** Until it ends, a run is stored as interrupted: that is what it is if its process dies. */
  async create(id: string, spec: RunSpec, job: string | null): Promise<void> {
    const message = `Still running, or stopped without warning. Go on with: tercet resume ${id}`;
    const result = JSON.stringify({ ...resultWithoutRun("interrupted", message), runId: id });
    const title = spec.requirement.slice(0, 100).replace(/[\s\0]+/g, " ");
    const values = [id, Date.now(), spec.dir, title, job, result, JSON.stringify(spec)];
    await this.db.query("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", values);
  }

  async update(id: string, column: "spec" | "result", value: RunSpec | RunResult): Promise<void> {
    await this.db.query(`UPDATE runs SET ${column} = ? WHERE id = ?`, [JSON.stringify(value), id]);
  }

  async find(column: "id" | "job", value: string): Promise<StoredRun | undefined> {
    const sql = `SELECT id, spec, result FROM runs WHERE ${column} = ?`;
    const [row] = await this.db.query<Record<keyof StoredRun, string>>(sql, [value]);
    return row && { id: row.id, spec: JSON.parse(row.spec), result: JSON.parse(row.result) };
  }

  async get(id: string): Promise<StoredRun> {
    const run = await this.find("id", id);
    if (!run) throw new TercetError("usage", `There is no run "${id}"`, "List them with: tercet runs");
    return run;
  }

  /** The job names that do not match an SQL `LIKE` pattern. */
  async jobsUnlike(pattern: string): Promise<string[]> {
    const rows = await this.db.query<{ job: string }>("SELECT job FROM runs WHERE job NOT LIKE ?", [pattern]);
    return rows.map(({ job }) => job);
  }

  async renameJob(from: string, to: string): Promise<void> {
    await this.db.query("UPDATE runs SET job = ? WHERE job = ?", [to, from]);
  }

  /** Waits for a lock, and gives the function that frees it, or nothing if `signal` ends the wait. */
  async lock(name: string, signal?: AbortSignal): ReturnType<Database["tryLock"]> {
    for (;;) {
      const unlock = await this.db.tryLock(name);
      if (unlock || signal?.aborted) return unlock;
      await sleep(500);
    }
  }

  /** Newest first. */
  async list(limit: number = Number.MAX_SAFE_INTEGER): Promise<ListedRun[]> {
    const sql = "SELECT created, dir, title, result FROM runs ORDER BY created DESC, id DESC LIMIT ?";
    const rows = await this.db.query<Record<keyof ListedRun, string>>(sql, [limit]);
    return rows.map((row) => ({ ...row, created: Number(row.created), result: JSON.parse(row.result) }));
  }

  async append(id: string, event: RunEvent): Promise<void> {
    // A call's cost is indexed apart from its text, so that `costs` need not read every transcript.
    const month = new Date(event.at).toISOString().slice(0, 7);
    const spend = event.type === "call" && {
      month,
      model: event.model,
      role: event.node,
      usage: event.usage,
    };
    const values = [id, spend ? JSON.stringify(spend) : null, JSON.stringify(event)];
    await this.db.query("INSERT INTO events (run, spend, event) VALUES (?, ?, ?)", values);
  }

  async events(id: string): Promise<RunEvent[]> {
    const rows = await this.db.query<{ event: string }>(
      "SELECT event FROM events WHERE run = ? ORDER BY seq",
      [id],
    );
    return rows.map((row) => JSON.parse(row.event));
  }

  async spending(): Promise<Spend[]> {
    const rows = await this.db.query<{ spend: string }>("SELECT spend FROM events WHERE spend IS NOT NULL");
    return rows.map((row) => JSON.parse(row.spend));
  }

  /** Adds to what a batch has spent, and gives the total. */
  async spendInBatch(batch: string, cost: number): Promise<number> {
    const sql =
      "INSERT INTO batches VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET cost = batches.cost + excluded.cost";
    if (cost) await this.db.query(sql, [batch, cost]);
    return (
      (await this.db.query<{ cost: number }>("SELECT cost FROM batches WHERE id = ?", [batch]))[0]?.cost ?? 0
    );
  }

  async putBlob(id: string, name: string, data: Buffer): Promise<void> {
    const sql =
      "INSERT INTO blobs VALUES (?, ?, ?) ON CONFLICT (run, name) DO UPDATE SET data = excluded.data";
    await this.db.query(sql, [id, name, data]);
  }

  /** The blobs whose names match an SQL `LIKE` pattern. */
  async blobs(id: string, pattern: string): Promise<{ name: string; data: Buffer }[]> {
    const sql = "SELECT name, data FROM blobs WHERE run = ? AND name LIKE ? ORDER BY name";
    const rows = await this.db.query<{ name: string; data: Uint8Array }>(sql, [id, pattern]);
    return rows.map(({ name, data }) => ({ name, data: Buffer.from(data) }));
  }

  async putJson(id: string, name: string, value: unknown): Promise<void> {
    await this.putBlob(id, name, Buffer.from(JSON.stringify(value)));
  }

  async getJson<T>(id: string, name: string): Promise<T | undefined> {
    const [blob] = await this.blobs(id, name);
    return blob && JSON.parse(blob.data.toString());
  }

  async remove(id: string): Promise<void> {
    await (await this.db.checkpointer()).deleteThread(id);
    await this.db.query("DELETE FROM events WHERE run = ?", [id]);
    await this.db.query("DELETE FROM blobs WHERE run = ?", [id]);
    await this.db.query("DELETE FROM runs WHERE id = ?", [id]);
  }
}
