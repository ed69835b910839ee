import type { Hold, Quote } from "../services/model/attempt.ts";
import { TercetError } from "../state/errors.ts";
import { activeMs, eventsOf, type RunEvent } from "../state/events.ts";
import type { Limits } from "../state/options.ts";
import { addUsage, NO_USAGE, type Usage } from "../state/result.ts";

/** The least that some services let a reply be limited to. */
const SHORTEST_REPLY = 16;

function reached(limit: string, flag: string): TercetError {
  return new TercetError("budget", `The limit of ${limit} is reached`, `Raise it with ${flag}.`);
}

export function tokensWithin(usd: number, { promptUsd, tokenUsd, tokens }: Quote): number {
  return usd <= promptUsd ? 0 : Math.min(tokens, Math.floor((usd - promptUsd) / tokenUsd));
}

/** A sum that calls cannot pass, since each sets aside the most that it can cost before it begins. */
export class Ceiling {
  spent: number;
  readonly refusal: TercetError;
  protected readonly limit: number;
  private readonly holds = new Map<Promise<void>, number>();

  constructor(limit: number, spent: number, refusal: TercetError) {
    this.limit = limit;
    this.spent = spent;
    this.refusal = refusal;
  }

  /** The longest reply that `free` dollars pay for. Throws if that is too short to be of use. */
  protected grant(free: number, quote: Quote): number {
    const tokens = tokensWithin(free, quote);
    if (tokens < Math.min(quote.tokens, SHORTEST_REPLY)) throw this.refusal;
    return tokens;
  }

  /** Calls under way seldom cost what they hold, so a call waits for them before it makes do with a shorter reply. */
  async reserve(quote: Quote): Promise<Hold> {
    const free = (): number => this.holds.values().reduce((left, usd) => left - usd, this.limit - this.spent);
    while (this.holds.size && tokensWithin(free(), quote) < quote.tokens)
      await Promise.race(this.holds.keys());
    const tokens = this.grant(free(), quote);
    const { promise, resolve } = Promise.withResolvers<void>();
    this.holds.set(promise, quote.promptUsd + tokens * quote.tokenUsd);
    const settle = (usd: number): void => {
      this.spent += usd;
      this.holds.delete(promise);
      resolve();
    };
    return { tokens, settle };
  }
}

/** A run's spending, taken up from its record so that it survives a resume. */
export class Budget {
  usage: Usage;
  readonly ceiling?: Ceiling;
  private inFlight = 0;
  private readonly startedAt: number;
  private readonly limits: Limits;

  /** `shared` is the ceiling of a whole batch. */
  constructor(limits: Limits, past: RunEvent[], shared?: Ceiling) {
    const { maxCost } = (this.limits = limits);
    const calls = eventsOf(past, "call").map(({ usage }) => usage);
    this.usage = calls.reduce(addUsage, NO_USAGE);
    this.startedAt = Date.now() - activeMs(past);
    const costs = [
      ...calls.map(({ costUsd }) => costUsd),
      ...eventsOf(past, "retry").map(({ lostUsd }) => lostUsd),
    ];
    const spent = costs.reduce<number>((sum, usd) => sum + (usd ?? 0), 0);
    const refusal = reached(`$${maxCost}`, "--max-cost");
    this.ceiling = shared ?? (maxCost ? new Ceiling(maxCost, spent, refusal) : undefined);
  }

  /** Throws if the time is up, or will be after `waitMs`. */
  checkTime(waitMs: number = 0): void {
    const { maxTime } = this.limits;
    if (maxTime && Date.now() + waitMs - this.startedAt >= maxTime * 1000)
      throw reached(`${maxTime} s`, "--max-time");
  }

  /** Makes a call if the limits allow. A call in flight counts, so parallel nodes cannot both take the last one. */
  async spend<T extends { usage: Usage }>(call: () => Promise<T>): Promise<T> {
    const { maxCalls } = this.limits;
    if (this.usage.calls + this.inFlight >= maxCalls)
      throw reached(`${maxCalls} model ${maxCalls === 1 ? "call" : "calls"}`, "--max-calls");
    this.checkTime();
    this.inFlight++;
    try {
      const result = await call();
      this.usage = addUsage(this.usage, result.usage);
      return result;
    } finally {
      this.inFlight--;
    }
  }
}
