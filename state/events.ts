import type { Message, Reply } from "./chat.ts";
import type { Evidence } from "./evidence.ts";
import type { Finding } from "./findings.ts";
import type { Plan } from "./plan.ts";
import type { RunResult, Usage } from "./result.ts";
import type { Review } from "./review.ts";

export interface CallEvent {
  type: "call";
  node: string;
  speaker: string;
  /** The same after a resume, so that the reply is reused and not bought again. */
  key: string;
  model: string;
  ms: number;
  usage: Usage;
  /** The messages added since this conversation's last call. */
  prompt: Message[];
  reply: Reply;
}

export interface RetryEvent {
  type: "retry";
  node: string;
  error: string;
  rateLimited: boolean;
  waitMs?: number;
  /** What the reply that broke off may have cost. It counts against `--max-cost`. */
  lostUsd?: number;
}

export type EventBody =
  | { type: "start"; runId: string; model: string }
  | { type: "node_start"; node: string }
  | { type: "node_end"; node: string; ms: number; error?: string }
  | CallEvent
  | RetryEvent
  | { type: "note"; node: string; text: string }
  /** From a check that is still running. It is not stored. */
  | { type: "progress"; label: string; done?: number; total?: number; leftMs?: number }
  | { type: "snapshot"; tree: string; given?: string }
  | { type: "plan"; plan: Plan }
  | { type: "answer"; text: string }
  | { type: "draft"; node: string; files: string[]; preview: string }
  | { type: "evidence"; evidence: Evidence }
  | { type: "review"; node: string; review: Review }
  | { type: "verdict"; iteration: number; tree: string; pass: boolean; reasons: string[]; waived: string[] }
  | { type: "findings"; findings: Finding[] }
  | { type: "kept"; tree: string }
  | { type: "end"; result: RunResult };

/** One entry of a run's append-only record, which feeds progress, `show`, the report, costs and replay. */
export type RunEvent = EventBody & { at: number };
export type EventOf<T extends EventBody["type"]> = Extract<RunEvent, { type: T }>;

export function eventsOf<T extends EventBody["type"]>(events: RunEvent[], type: T): EventOf<T>[] {
  return events.filter((event): event is EventOf<T> => event.type === type);
}

/** The run's change: from the starting tree to the one kept, or to the last one judged if it has not ended. */
export function changeOf(events: RunEvent[]): { base: string; tree: string } | undefined {
  const base = eventsOf(events, "snapshot").at(-1)?.tree;
  const tree = (eventsOf(events, "kept").at(-1) ?? eventsOf(events, "verdict").at(-1))?.tree;
  return base && tree ? { base, tree } : undefined;
}

/** What the run adds to the user's own tree. For a check, that is only its new tests. */
export function deliveryOf(events: RunEvent[]): ReturnType<typeof changeOf> {
  const change = changeOf(events);
  return change && { ...change, base: eventsOf(events, "snapshot").at(-1)?.given ?? change.base };
}

/** The time that processes spent on a run, without the gaps between a stop and its resume. */
export function activeMs(events: RunEvent[]): number {
  const gap = (event: RunEvent, index: number): number => event.at - (events[index - 1] ?? event).at;
  return events.reduce((total, event, index) => total + (event.type === "start" ? 0 : gap(event, index)), 0);
}
