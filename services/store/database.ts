import type { BaseCheckpointSaver } from "@langchain/langgraph";

export type SqlValue = string | number | Buffer | null;

/** The little that the store needs from SQLite or PostgreSQL. */
export interface Database {
  /** True if other machines read it, so that snapshots must travel through it too. */
  shared: boolean;
  query<Row>(sql: string, values?: SqlValue[]): Promise<Row[]>;
  checkpointer(): Promise<BaseCheckpointSaver>;
  /**
   * Takes a lock that dies with its process. Gives the function that frees it, or nothing if it is held.
   * `onLost` is called if another process took it while the database was away.
   */
  tryLock(name: string, onLost?: () => void): Promise<(() => Promise<void>) | undefined>;
  compact(): Promise<unknown>;
  close(): Promise<void>;
}

export const FORMAT_VERSION = 1;

export function schema(serial: string, bytes: string): string {
  return `
    CREATE TABLE IF NOT EXISTS tercet_format (version INTEGER PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS runs (
      id TEXT PRIMARY KEY, created BIGINT NOT NULL, dir TEXT NOT NULL, title TEXT NOT NULL,
      job TEXT, result TEXT NOT NULL, spec TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS runs_by_job ON runs (job);
    CREATE TABLE IF NOT EXISTS events (seq ${serial}, run TEXT NOT NULL, spend TEXT, event TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS events_by_run ON events (run, seq);
    CREATE INDEX IF NOT EXISTS events_with_spend ON events (spend) WHERE spend IS NOT NULL;
    CREATE TABLE IF NOT EXISTS blobs (run TEXT NOT NULL, name TEXT NOT NULL, data ${bytes} NOT NULL, PRIMARY KEY (run, name));
    CREATE TABLE IF NOT EXISTS batches (id TEXT PRIMARY KEY, cost DOUBLE PRECISION NOT NULL);
    INSERT INTO tercet_format SELECT ${FORMAT_VERSION} WHERE NOT EXISTS (SELECT 1 FROM tercet_format);`;
}
