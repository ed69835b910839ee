import type { BaseCheckpointSaver } from "@langchain/langgraph";
import pLimit from "p-limit";
import pRetry from "p-retry";
import pg from "pg";
import { type Database, schema, type SqlValue } from "./database.ts";

const TRY_LOCK = "SELECT pg_try_advisory_lock(hashtextextended($1, 0)) AS answer";

/** Connection errors and "the server is starting or stopping": worth waiting for. */
function isOutage(error: Error & { code?: string }): boolean {
  return !(error instanceof pg.DatabaseError) || /^(08|57P)/.test(error.code ?? "");
}

/** Rides out a database restart of up to about a minute. */
export function patiently<T>(action: () => Promise<T>): Promise<T> {
  return pRetry(action, {
    retries: 30,
    minTimeout: 200,
    maxTimeout: 2000,
    shouldRetry: ({ error }) => isOutage(error),
  });
}

/** A process's locks, on one connection that they die with. After a restart of the database they are taken again. */
class AdvisoryLocks {
  private readonly held = new Map<string, () => void>();
  private connection?: Promise<pg.Client>;
  // A connection takes one query at a time.
  private readonly inTurn = pLimit(1);
  private readonly connectionString: string;

  constructor(connectionString: string) {
    this.connectionString = connectionString;
  }

  private async connect(): Promise<pg.Client> {
    const client = new pg.Client({ connectionString: this.connectionString, keepAlive: true }).on(
      "error",
      () => {},
    );
    client.on("end", () => {
      this.connection = undefined;
      if (this.held.size)
        this.ask("SELECT $1::text", "").catch(() => this.held.forEach((onLost) => onLost()));
    });
    await client.connect();
    for (const [name, onLost] of this.held)
      if (!(await client.query(TRY_LOCK, [name])).rows[0].answer) onLost();
    return client;
  }

  private ask(sql: string, name: string): Promise<boolean> {
    const once = async (): Promise<boolean> =>
      (await (await (this.connection ??= this.connect())).query(sql, [name])).rows[0].answer;
    return this.inTurn(() => patiently(once));
  }

  async take(name: string, onLost: () => void = () => {}): Promise<(() => Promise<void>) | undefined> {
    if (this.held.has(name) || !(await this.ask(TRY_LOCK, name))) return undefined;
    this.held.set(name, onLost);
    return async () => {
      this.held.delete(name);
      await this.ask("SELECT pg_advisory_unlock(hashtextextended($1, 0)) AS answer", name);
    };
  }

  async close(): Promise<void> {
    this.held.clear();
    await (await this.connection?.catch(() => undefined))?.end();
  }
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

  const locks = new AdvisoryLocks(connectionString);
  return {
    shared: true,
    async query<Row>(sql: string, values: SqlValue[] = []): Promise<Row[]> {
      let index = 0;
      const numbered = sql.replaceAll("?", () => `$${++index}`);
      return (await patiently(() => pool.query(numbered, values))).rows;
    },
    checkpointer: async () => checkpointer,
    tryLock: (name, onLost) => locks.take(name, onLost),
    compact: () => pool.query("VACUUM events, blobs"),
    close: () => locks.close().finally(() => pool.end()),
  };
}
