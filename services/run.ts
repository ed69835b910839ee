import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import type { Message, Reply, Script } from "../state/chat.ts";
import { asTercetError, TercetError } from "../state/errors.ts";
import { type CallEvent, changeOf, type EventBody, eventsOf, type RunEvent } from "../state/events.ts";
import type { RunSpec } from "../state/options.ts";
import type { RunResult, Status } from "../state/result.ts";
import { Checker } from "./checks/checker.ts";
import { Budget } from "./model/budget.ts";
import type { CallOptions } from "./model/client.ts";
import type { Model, Question } from "./model/model.ts";
import { chooseBackend, type Command, type Outcome, Sandbox } from "./sandbox/sandbox.ts";
import type { Store } from "./store/store.ts";
import { Copy, removeFolder } from "./workspace/copy.ts";
import { listInstalled, repositoryOf } from "./workspace/listing.ts";
import type { Snapshots } from "./workspace/snapshots.ts";

/** Limits shared by the runs of a batch. */
export type Gates = Record<"model" | "sandbox", NonNullable<CallOptions["gate"]>>;

/** What the caller of a run may add. None of it is stored. */
export interface RunHooks {
  signal?: AbortSignal;
  onEvent?: (event: RunEvent) => unknown;
  /** Stored replies to use in place of a model. */
  script?: Script;
  /** For work that asks no model, and so needs no model settings. */
  withoutModel?: boolean;
  gates?: Gates;
}

export interface RunParts {
  id: string;
  spec: RunSpec;
  store: Store;
  snapshots: Snapshots;
  model: Model;
  /** The record so far, if the run is being resumed. */
  past: RunEvent[];
  hooks: RunHooks;
  apiKey?: string;
  unlock: () => Promise<void>;
  /** Aborted if another process has taken the run over. From then on, this one may record nothing. */
  lost: AbortSignal;
}

export function newRunId(): string {
  return `${new Date().toISOString().slice(2, 10).replaceAll("-", "")}-${randomBytes(4).toString("hex")}`;
}

/** The services of one run in this process. Everything here can be rebuilt from the store and the run's id. */
export class Run {
  readonly id: string;
  readonly spec: RunSpec;
  readonly store: Store;
  readonly snapshots: Snapshots;
  readonly model: Model;
  readonly signal?: AbortSignal;
  readonly checker: Checker = new Checker(this);
  /** Where the plan's dependencies are installed. It outlives the process, for `resume` and `verify`. */
  readonly packages: string;
  /** The nodes now running. A stop waits for them, so that a reply on its way is recorded and not bought twice. */
  readonly active = new Set<Promise<unknown>>();
  /** The first error of any node. It keeps the others from starting new calls. */
  failure?: TercetError;

  private readonly workDir: string;
  private readonly budget: Budget;
  private readonly replies: Map<string, Reply>;
  private readonly milestones: RunEvent[];
  private readonly copies = new Map<string, Copy>();
  private sandbox?: Promise<Sandbox>;
  private readonly parts: RunParts;

  constructor(parts: RunParts) {
    this.parts = parts;
    ({
      id: this.id,
      spec: this.spec,
      store: this.store,
      snapshots: this.snapshots,
      model: this.model,
    } = parts);
    this.signal = parts.hooks.signal;
    this.workDir = join(this.store.home, "work", this.id);
    this.packages = join(this.store.home, "packages", this.id);
    this.budget = new Budget(this.spec, parts.past);
    this.replies = new Map(eventsOf(parts.past, "call").map((call) => [call.key, call.reply]));
    this.milestones = parts.past.filter((event) => event.type !== "call");
  }

  /** Takes out the API key, should a file or a message hold it. Short placeholder keys are ordinary words. */
  redact(text: string): string {
    const { apiKey = "" } = this.parts;
    return apiKey.length < 12 ? text : text.replaceAll(apiKey, "[key]");
  }

  async record(body: EventBody): Promise<void> {
    this.parts.lost.throwIfAborted();
    const event: RunEvent = JSON.parse(this.redact(JSON.stringify({ ...body, at: Date.now() })));
    await this.store.append(this.id, event);
    if (event.type !== "call") this.milestones.push(event);
    await this.parts.hooks.onEvent?.(event);
  }

  /** Asks the model, unless the record already holds the reply for `key`. `prompt` is what is new in the question. */
  async ask(
    node: string,
    key: string,
    question: Question,
    prompt: Message[],
  ): Promise<{ reply: Reply; isFresh: boolean }> {
    const recorded = this.replies.get(key);
    if (recorded) return { reply: recorded, isFresh: false };
    if (this.failure) throw this.failure;
    const messages = question.messages.map((message) => ({ ...message, text: this.redact(message.text) }));
    const startedAt = Date.now();
    const answer = await this.budget.spend(() =>
      this.model.answer(
        { ...question, messages },
        {
          silenceSeconds: this.spec.timeout,
          signal: this.signal,
          gate: this.parts.hooks.gates?.model,
          onRetry: ({ message, rateLimited }) =>
            this.record({ type: "retry", node, error: message, rateLimited }),
        },
      ),
    );
    const call: CallEvent = {
      type: "call",
      node,
      speaker: question.speaker,
      key,
      ms: Date.now() - startedAt,
      prompt,
      ...answer,
    };
    await this.record(call);
    return { reply: answer.reply, isFresh: true };
  }

  /** The user's folder as the run first found it. */
  async base(): Promise<string> {
    const known = eventsOf(this.milestones, "snapshot")[0];
    if (known) return known.tree;
    const tree = await this.snapshots.capture(this.spec.dir, this.spec.out);
    await this.record({ type: "snapshot", tree });
    return tree;
  }

  /** A private folder that holds `tree`. Nodes that run side by side must use different names. */
  copy(name: string, tree: string): Promise<Copy> {
    if (!this.copies.has(name))
      this.copies.set(name, new Copy(this.snapshots, join(this.workDir, String(this.copies.size))));
    return this.copies.get(name)!.reset(tree);
  }

  private async openSandbox(): Promise<Sandbox> {
    const { network, sandbox, out } = this.spec;
    const dir = out ? "/tercet/work" : this.spec.dir;
    mkdirSync(this.workDir, { recursive: true, mode: 0o700 });
    const backend = sandbox ? await chooseBackend(this.workDir) : undefined;
    // A worker on another machine has the snapshot, but not the folder.
    const root = existsSync(dir) ? ((await repositoryOf(dir)) ?? dir) : undefined;
    const installed = root ? await listInstalled(root, this.snapshots.gitDir) : [];
    const whole =
      root &&
      root !== dir &&
      backend &&
      (await this.copy("surroundings", await this.snapshots.capture(root)));
    const surroundings = root && whole ? { root, copy: whole.dir } : undefined;
    return new Sandbox(backend, { dir, installed, surroundings, packages: this.packages, network });
  }

  /** Fails now, before any model call, if this machine has no sandbox. */
  requireSandbox(): Promise<Sandbox> {
    return (this.sandbox ??= this.openSandbox());
  }

  /** Installing may have made a package cache that the sandbox does not show yet. */
  packagesChanged(): void {
    this.sandbox = undefined;
  }

  async execute(command: Omit<Command, "signal">): Promise<Outcome> {
    const sandbox = await this.requireSandbox();
    const { gates } = this.parts.hooks;
    const start = (): Promise<Outcome> => sandbox.run({ ...command, signal: this.signal });
    const outcome = await (gates ? gates.sandbox(start) : start());
    return { ...outcome, output: this.redact(outcome.output) };
  }

  /** Models see excerpts; `tercet show --logs` prints the whole. */
  async storeLog(command: string, output: string): Promise<void> {
    const name = `log/${Date.now()}-${randomBytes(2).toString("hex")}`;
    await this.store.putBlob(this.id, name, gzipSync(`$ ${command}\n${output}`, { level: 1 }));
  }

  /** Records how the run ended, or where it stopped. */
  async finish(status: Status, message: string): Promise<RunResult> {
    const change = changeOf(this.milestones);
    const result: RunResult = {
      runId: this.id,
      status,
      iterations: eventsOf(this.milestones, "verdict").at(-1)?.iteration ?? 0,
      files: change ? await this.snapshots.changedPaths(change.base, change.tree) : [],
      usage: this.budget.usage,
      message: this.redact(message),
    };
    await this.record({ type: "end", result });
    await this.store.update(this.id, "result", result);
    return result;
  }

  /** Ends on an error, once the nodes still running have come to rest. */
  async abandon(thrown: unknown, isResumable: boolean = true): Promise<RunResult> {
    this.failure ??= asTercetError(thrown);
    await Promise.allSettled(this.active);
    const { status, message } = this.signal?.aborted
      ? new TercetError("interrupted", "Interrupted", "Nothing is lost.")
      : this.failure;
    const canGoOn = isResumable && (status !== "error" || this.budget.usage.calls > 0);
    return this.finish(
      status,
      canGoOn && this.failure.code !== "conflict"
        ? `${message} Go on with: tercet resume ${this.id}`
        : message,
    );
  }

  /** Removes the working copies, also those that a killed process left. */
  clean(): Promise<void> {
    return removeFolder(this.workDir);
  }

  async close(): Promise<void> {
    await this.clean();
    await this.parts.unlock();
  }
}
