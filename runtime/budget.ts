import { TercetError } from "../state/errors.ts";
import { activeMs, eventsOf, type RunEvent } from "../state/events.ts";
import type { Limits } from "../state/options.ts";
import { addUsage, NO_USAGE, type Usage } from "../state/result.ts";

/** A run's spending, taken up from its record so that it survives a resume. */
export class Budget {
  usage: Usage;
  private inFlight = 0;
  private readonly startedAt: number;
  private readonly limits: Limits;

  constructor(limits: Limits, past: RunEvent[]) {
    this.limits = limits;
    this.usage = eventsOf(past, "call").reduce((total, call) => addUsage(total, call.usage), NO_USAGE);
    this.startedAt = Date.now() - activeMs(past);
  }

  private check(): void {
    const { maxCalls, maxCost, maxTime } = this.limits;
    const reached = (limit: string, flag: string): TercetError =>
      new TercetError("budget", `The limit of ${limit} is reached`, `Raise it with ${flag}.`);
    if (this.usage.calls + this.inFlight >= maxCalls) throw reached(`${maxCalls} model calls`, "--max-calls");
    if (maxCost && (this.usage.costUsd ?? 0) >= maxCost) throw reached(`$${maxCost}`, "--max-cost");
    if (maxTime && Date.now() - this.startedAt >= maxTime * 1000) throw reached(`${maxTime} s`, "--max-time");
  }

  /** Makes a call if the limits allow. A call in flight counts, so parallel nodes cannot both take the last one. */
  async spend<T extends { usage: Usage }>(call: () => Promise<T>): Promise<T> {
    this.check();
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
