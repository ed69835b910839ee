import { setTimeout as sleep } from "node:timers/promises";
import type { ModelSettings } from "../../state/settings.ts";
import { attempt, type AttemptOptions, type Completion } from "./attempt.ts";
import { Dialect } from "./dialect.ts";
import { CallFailure, isRetired, retired, WANTS_RESPONSES } from "./failures.ts";
import type { ModelRequest } from "./wire.ts";

/** Enough for five minutes. */
const OUTAGE_RETRIES = 11;
/** For a service that has never answered, where the address is the likelier fault. */
const FAULT_RETRIES = 4;
const MAX_MENDS = 16;
const MAX_BACKOFF_MS = 60_000;
const MAX_RETRY_AFTER_MS = 600_000;

export interface CallOptions extends AttemptOptions {
  /** Called before each wait. */
  onRetry?: (failure: CallFailure, waitMs: number) => Promise<void>;
  /** Wraps each attempt, so that a batch can share one limit on calls in flight. */
  gate?: <T>(attempt: () => Promise<T>) => Promise<T>;
  /** Stands in for the clock. */
  wait?: (ms: number) => Promise<void>;
}

/** Refused requests count against a rate limit, so the more calls wait on one, the less often each asks. */
function waitAfter({ rateLimited, retryAfterMs }: CallFailure, retries: number, limited: number): number {
  const first = rateLimited && !retryAfterMs ? 2000 * Math.min(limited, 4) : 500;
  return Math.round(
    Math.max(retryAfterMs, Math.min(MAX_BACKOFF_MS, first * 2 ** retries) * (1 + Math.random() / 5)),
  );
}

/** One whole reply, after as many attempts as the failure deserves. */
export async function complete(
  settings: ModelSettings,
  request: ModelRequest,
  options: CallOptions,
): Promise<Completion> {
  const {
    signal,
    onRetry,
    gate = (action) => action(),
    wait = (ms) => sleep(ms, undefined, { signal }),
  } = options;
  const { model } = request.role;
  if (new URL(settings.baseUrl).host === "api.deepseek.com" && isRetired(model)) throw retired(model);
  const dialect = new Dialect(settings, model);
  const { known } = dialect;
  let [retries, timeouts, mends] = [0, 0, 0];
  let mended: CallFailure | undefined;
  for (;;) {
    try {
      return await gate(() => attempt(settings, dialect, request, options));
    } catch (failure) {
      if (!(failure instanceof CallFailure)) throw failure;
      if (failure.isMended && mends++ < MAX_MENDS) {
        mended = failure;
        continue;
      }
      const { code, isOutage, rateLimited, retryAfterMs } = failure;
      if (mended && (code === "rejected" || code === "model")) {
        dialect.forget();
        // A gateway that lacks the API which the model needs would only say "not found".
        throw code === "model" && WANTS_RESPONSES.test(mended.message) ? mended : failure;
      }
      // A silence has already cost its full wait, so it gets one more try only.
      const isPassing = code === "timeout" ? isOutage && !timeouts++ : code === "unavailable";
      const allowed =
        settings.retries ??
        (isOutage || (known.hasAnswered && !failure.lostUsd) ? OUTAGE_RETRIES : FAULT_RETRIES);
      if (!isPassing || retries >= allowed || retryAfterMs > MAX_RETRY_AFTER_MS) throw failure;
      known.limited += Number(rateLimited);
      try {
        const waitMs = waitAfter(failure, retries++, known.limited);
        await onRetry?.(failure, waitMs);
        await wait(waitMs);
      } finally {
        known.limited -= Number(rateLimited);
      }
    }
  }
}
