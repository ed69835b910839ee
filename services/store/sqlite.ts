import { chmodSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync as Sqlite, type StatementSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import type { BaseCheckpointSaver } from "@langchain/langgraph";
import { type Database, schema, type SqlValue } from "./database.ts";

const SQLITE_BUSY = 5;

function isBusy(error: unknown): boolean {
  return (((error as { errcode?: number }).errcode ?? 0) & 255) === SQLITE_BUSY;
}

/** LangGraph's saver is written for better-sqlite3, of which it uses these four methods. */
async function openSaver(db: Sqlite, prepare: (sql: string) => StatementSync): Promise<BaseCheckpointSaver> {
  const { SqliteSaver } = await import("@langchain/langgraph-checkpoint-sqlite");
  const transaction =
    (work: (rows: unknown) => void) =>
    (rows: unknown): void => {
      db.exec("BEGIN IMMEDIATE");
      try {
        work(rows);
        db.exec("COMMIT");
      } finally {
        if (db.isTransaction) db.exec("ROLLBACK");
      }
    };
  const exec = (sql: string): void => db.exec(sql);
  const saver = new SqliteSaver({
    exec,
    prepare,
    transaction,
    pragma: (text: string) => exec(`PRAGMA ${text}`),
  });
  // The first read creates its tables, which `deleteThread` takes for granted.
  await saver.getTuple({ configurable: { thread_id: "" } });
  return saver;
}

/** SQLite's file lock, which the system frees even after `kill -9`. */
export function tryFileLock(home: string, name: string): (() => Promise<void>) | undefined {
  mkdirSync(join(home, "locks"), { recursive: true, mode: 0o700 });
  const lock = new Sqlite(join(home, "locks", name), { timeout: 0 });
  try {
    lock.exec("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE");
  } catch (error) {
    lock.close();
    if (isBusy(error)) return undefined;
    throw error;
  }
  return async () => {
    lock.exec("COMMIT");
    lock.close();
  };
}

export async function openSqlite(home: string): Promise<Database> {
  const path = join(home, "tercet.db");
  const db = new Sqlite(path, { timeout: 60_000 });
  // SQLite gives its side files this mode too. The file must never be opened here: closing it again would drop
  // the locks of this process's other connections, and let another process corrupt the store.
  chmodSync(path, 0o600);
  for (let attempt = 1; ; attempt++) {
    try {
      db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
      if (db.prepare("SELECT 1 FROM sqlite_master WHERE name = 'tercet_format'").all().length) break;
      db.exec(`BEGIN IMMEDIATE; ${schema("INTEGER PRIMARY KEY", "BLOB")} COMMIT`);
    } catch (error) {
      // The switch to WAL ignores the busy timeout when several processes create the store at once.
      if (!isBusy(error) || attempt > 100) throw error;
      await sleep(50);
    }
  }

  const statements = new Map<string, StatementSync>();
  const prepare = (sql: string): StatementSync => statements.getOrInsertComputed(sql, () => db.prepare(sql));
  let saver: Promise<BaseCheckpointSaver> | undefined;
  return {
    shared: false,
    query: async <Row>(sql: string, values: SqlValue[] = []) => prepare(sql).all(...values) as Row[],
    checkpointer: () => (saver ??= openSaver(db, prepare)),
    tryLock: async (name) => tryFileLock(home, name),
    compact: async () => db.exec("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"),
    close: async () => db.close(),
  };
}
