import type { Status } from "./result.ts";

const STATUS_OF = {
  usage: "error",
  settings: "error",
  input: "error",
  sandbox: "error",
  toolchain: "error",
  conflict: "error",
  store: "error",
  internal: "error",
  budget: "budget",
  auth: "provider",
  balance: "provider",
  model: "provider",
  context: "provider",
  timeout: "provider",
  unavailable: "provider",
  rejected: "provider",
  reply: "provider",
  interrupted: "interrupted",
} as const satisfies Record<string, Status>;

export type ErrorCode = keyof typeof STATUS_OF;

/** Everything that is not an outcome. The message is one line: the cause, then the remedy. */
export class TercetError extends Error {
  override readonly name = "TercetError";
  readonly status: Status;
  readonly code: ErrorCode;

  constructor(code: ErrorCode, cause: string, remedy: string) {
    super(`${cause.replace(/\s+/g, " ").replace(/[. ]+$/, "")}. ${remedy}`);

    this.code = code;
    this.status = STATUS_OF[code];
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function asTercetError(error: unknown): TercetError {
  if (error instanceof TercetError) return error;
  // LangGraph bundles the errors of nodes that failed side by side.
  if (error instanceof AggregateError) return asTercetError(error.errors[0]);
  if (/^ENOSPC|^database or disk is full/.test(messageOf(error)))
    return new TercetError("store", "The disk is full", "Free some space; `tercet prune` removes old runs.");
  if (process.env.TERCET_DEBUG) console.error(error);
  return new TercetError("internal", messageOf(error), "Set TERCET_DEBUG=1 to see where this came from.");
}
