import { randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import type { EventBody, RunEvent } from "../../state/events.ts";
import type { Secrets } from "../secrets/secrets.ts";
import type { Store } from "./store.ts";

export interface RecordParts {
  id: string;
  store: Store;
  secrets: Secrets;
  /** The record so far, if the run is being resumed. */
  past: RunEvent[];
  onEvent?: (event: RunEvent) => unknown;
  /** Aborted if another process has taken the run over. From then on, this one may record nothing. */
  lost: AbortSignal;
}

/** What one run writes to the store: its events, its logs and its named values. */
export class RunRecord {
  /** Every event but the model calls, which are large. */
  readonly milestones: RunEvent[];
  private readonly parts: RecordParts;

  constructor(parts: RecordParts) {
    this.parts = parts;
    this.milestones = parts.past.filter((event) => event.type !== "call");
  }

  async add(body: EventBody): Promise<void> {
    const { id, store, secrets, lost, onEvent } = this.parts;
    lost.throwIfAborted();
    const event: RunEvent = await secrets.maskAll({ ...body, at: Date.now() });
    await store.append(id, event);
    if (event.type !== "call") this.milestones.push(event);
    await onEvent?.(event);
  }

  /** For whoever watches the run, and not for the record. */
  tell(body: EventBody): void {
    Promise.try(() => this.parts.onEvent?.({ ...body, at: Date.now() })).catch(() => {});
  }

  /** Models see excerpts; `tercet show --logs` prints the whole. */
  async log(command: string, output: string): Promise<void> {
    const name = `log/${Date.now()}-${randomBytes(2).toString("hex")}`;
    const { id, store, secrets } = this.parts;
    const text = `$ ${await secrets.mask(command)}\n${await secrets.mask(output)}`;
    await store.putBlob(id, name, gzipSync(text, { level: 1 }));
  }

  put(name: string, value: unknown): Promise<void> {
    return this.parts.store.putJson(this.parts.id, name, value);
  }

  get<T>(name: string): Promise<T | undefined> {
    return this.parts.store.getJson<T>(this.parts.id, name);
  }
}
