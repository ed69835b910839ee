import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Ceiling, tokensWithin } from "../../runtime/budget.ts";
import type { Hold, Quote } from "../../services/model/attempt.ts";
import type { Store } from "../../services/store/store.ts";
import type { TercetError } from "../../state/errors.ts";

const ROUNDING_USD = 1e-9;

/**
 * A batch's ceiling, kept across workers. What a call sets aside is a row beside the batch's own, under a lock that
 * dies with the worker. A dead worker's row stays, since its call may have been billed, but nobody waits for it.
 */
export class SharedCeiling extends Ceiling {
  private readonly store: Store;
  private readonly batch: string;

  constructor(store: Store, batch: string, limit: number, refusal: TercetError) {
    super(limit, 0, refusal);
    this.store = store;
    this.batch = batch;
  }

  private async read(): Promise<{ free: number; holds: string[] }> {
    const sql = "SELECT id, cost FROM batches WHERE id = ? OR id LIKE ?";
    const rows = await this.store.db.query<{ id: string; cost: number }>(sql, [
      this.batch,
      `${this.batch}/%`,
    ]);
    return {
      free: rows.reduce((left, { cost }) => left - cost, this.limit),
      holds: rows.map(({ id }) => id).filter((id) => id !== this.batch),
    };
  }

  /** Sets a sum aside, unless another worker was quicker. Gives the function that puts the real cost in its place. */
  private async hold(most: number): Promise<((usd: number) => Promise<void>) | undefined> {
    const { store, batch } = this;
    const id = `${batch}/${randomUUID()}`;
    const unlock = await store.db.tryLock(id);
    const settle = async (usd: number): Promise<void> => {
      try {
        await store.spendInBatch(batch, usd);
        await store.db.query("DELETE FROM batches WHERE id = ?", [id]);
      } finally {
        await unlock?.();
      }
    };
    await store.spendInBatch(id, most);
    if ((await this.read()).free > -ROUNDING_USD) return settle;
    await settle(0);
    return undefined;
  }

  override async reserve(quote: Quote): Promise<Hold> {
    const dead = new Set<string>();
    for (; ; await sleep(100 + Math.random() * 400)) {
      const { free, holds } = await this.read();
      const live = holds.filter((id) => !dead.has(id));
      if (live.length && tokensWithin(free, quote) < quote.tokens) {
        for (const id of live) {
          const unlock = await this.store.db.tryLock(id);
          if (unlock) dead.add(id);
          await unlock?.();
        }
        continue;
      }
      const tokens = this.grant(free, quote);
      const settle = await this.hold(quote.promptUsd + tokens * quote.tokenUsd);
      // If the database is lost, the row stays and counts in full.
      if (settle) return { tokens, settle: (usd) => void settle(usd).catch(() => {}) };
    }
  }
}
