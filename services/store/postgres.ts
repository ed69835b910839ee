import type { BaseCheckpointSaver } from "@langchain/langgraph";
import pRetry from "p-retry";
import pg from "pg";
import { type Database, schema, type SqlValue } from "./database.ts";

/** Connection errors and "the server is starting or stopping": worth waiting for. */
function isOutage(error: Error & { code?: string }): boolean {
  return !(error instanceof pg.DatabaseError) || /^(08|57P)/.test(error.code ?? "");
}

/** Rides out a database restart of up to about a minute. */
export function patiently<T>(action: () => Promise<T>): Promise<T> {
  return pRetry(action, { retries: 30, minTimeout: 200, maxTimeout: 2000, shouldRetry: ({ error }) => isOutage(error) });
}

export async function openPostgres(connectionString: string): Promise<Database> {
  const pool = new pg.Pool({ connectionString, max: 5, connectionTimeoutMillis: 10_000 });
  // A lost connection fails its next query, which is retried; unheard, the event would end the process.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  const { PostgresSaver } = await import("@langchain/langgraph-checkpoint-postgres");
  const saver = new PostgresSaver(pool);

  const setup = await pool.connect();
  try {
    await setup.query("SELECT pg_advisory_lock(hashtext('tercet'))");
    await setup.query(schema("BIGSERIAL PRIMARY KEY", "BYTEA"));
    await saver.setup();
  } finally {
    setup.release(true);
  }

  const checkpointer: BaseCheckpointSaver = Object.assign(Object.create(saver), {
    getTuple: (...args) => patiently(() => saver.getTuple(...args)),
    put: (...args) => patiently(() => saver.put(...args)),
    putWrites: (...args) => patiently(() => saver.putWrites(...args)),
  } satisfies Partial<typeof saver>);

  return {
    shared: true,
    async query<Row>(sql: string, values: SqlValue[] = []): Promise<Row[]> {
      let index = 0;
      const numbered = sql.replaceAll("?", () => `$${++index}`);
      return (await patiently(() => pool.query(numbered, values))).rows;
    },
    checkpointer: async () => checkpointer,
    async tryLock(name) {
      // The lock lives as long as this connection, which must therefore not be shared.
      const holder = await patiently(async () => {
        const client = new pg.Client({ connectionString, keepAlive: true }).on("error", () => {});
        await client.connect();
        return client;
      });
      const { rows } = await holder.query("SELECT pg_try_advisory_lock(hashtextextended($1, 0)) AS taken", [name]);
      if (rows[0].taken) return () => holder.end();
      await holder.end();
      return undefined;
    },
    compact: async () => void (await pool.query("VACUUM events, blobs")),
    close: () => pool.end(),
  };
}
