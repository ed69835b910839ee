import { chmodSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { BaseCheckpointSaver } from "@langchain/langgraph";
import Sqlite from "libsql";
import { type Database, schema, type SqlValue } from "./database.ts";

function isBusy(error: unknown): boolean {
  return (error as { code?: string }).code?.startsWith("SQLITE_BUSY") ?? false;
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

  // libsql frees a statement only when it is collected, so each is prepared once.
  const prepare = db.prepare.bind(db);
  const statements = new Map<string, ReturnType<typeof prepare>>();
  db.prepare = ((sql: string) =>
    statements.get(sql) ?? statements.set(sql, prepare(sql)).get(sql)) as typeof prepare;

  let saver: Promise<BaseCheckpointSaver> | undefined;
  return {
    shared: false,
    async query<Row>(sql: string, values: SqlValue[] = []): Promise<Row[]> {
      const statement = db.prepare(sql);
      if (sql.startsWith("SELECT")) return statement.all(values) as Row[];
      statement.run(values);
      return [];
    },
    checkpointer: () =>
      (saver ??= import("@langchain/langgraph-checkpoint-sqlite").then(async ({ SqliteSaver }) => {
        const opened = new SqliteSaver(db);
        // The first read creates its tables, which `deleteThread` takes for granted.
        await opened.getTuple({ configurable: { thread_id: "" } });
        return opened;
      })),
    tryLock: async (name) => tryFileLock(home, name),
    compact: async () => void db.exec("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"),
    close: async () => void db.close(),
  };
}
