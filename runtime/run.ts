import { randomBytes } from "node:crypto";
import type { Execution } from "../project/commands.ts";
import { Project } from "../project/project.ts";
import type { CallOptions } from "../services/model/client.ts";
import type { Model } from "../services/model/model.ts";
import type { Outcome } from "../services/sandbox/sandbox.ts";
import type { Secrets } from "../services/secrets/secrets.ts";
import type { RunRecord } from "../services/store/record.ts";
import type { Store } from "../services/store/store.ts";
import { Copies, type Lease } from "../services/workspace/copies.ts";
import { removeFolder } from "../services/workspace/copy.ts";
import { workFolder } from "../services/workspace/places.ts";
import type { Snapshots } from "../services/workspace/snapshots.ts";
import type { Script } from "../state/chat.ts";
import { asTercetError, TercetError } from "../state/errors.ts";
import { deliveryOf, eventsOf, type RunEvent } from "../state/events.ts";
import type { RunSpec } from "../state/options.ts";
import { keptEvidence, proofOf } from "../state/proof.ts";
import type { RunResult, Status } from "../state/result.ts";
import { Checker } from "../verify/checker.ts";
import { type Survey, survey } from "../verify/survey.ts";
import type { Ceiling } from "./budget.ts";
import type { Calls } from "./calls.ts";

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
  /** A ceiling on cost that the runs of a batch share. */
  ceiling?: Ceiling;
}

export interface RunParts {
  id: string;
  spec: RunSpec;
  store: Store;
  snapshots: Snapshots;
  model: Model;
  secrets: Secrets;
  record: RunRecord;
  calls: Calls;
  hooks: RunHooks;
  unlock: () => Promise<void>;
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
  readonly secrets: Secrets;
  readonly record: RunRecord;
  readonly calls: Calls;
  readonly copies: Copies;
  readonly signal?: AbortSignal;
  readonly project: Project;
  readonly checker: Checker;
  /** The nodes now running. A stop waits for them, so that a reply on its way is recorded and not bought twice. */
  readonly active = new Set<Promise<unknown>>();
  private readonly workDir: string;
  private readonly parts: RunParts;
  private surveyed?: Promise<Survey>;

  constructor(parts: RunParts) {
    this.parts = parts;
    this.id = parts.id;
    this.spec = parts.spec;
    this.store = parts.store;
    this.snapshots = parts.snapshots;
    this.model = parts.model;
    this.secrets = parts.secrets;
    this.record = parts.record;
    this.calls = parts.calls;
    this.signal = parts.hooks.signal;
    this.workDir = workFolder(this.store.home, this.id);
    this.copies = new Copies(this.snapshots, this.workDir);
    const { copies, workDir, signal, store } = this;
    const gate = parts.hooks.gates?.sandbox;
    this.project = new Project({
      ...parts,
      copies,
      workDir,
      signal,
      gate,
      home: store.home,
      base: () => this.base(),
    });
    this.checker = new Checker(this.project);
  }

  /** The user's folder as the run first found it. */
  async base(): Promise<string> {
    const known = eventsOf(this.record.milestones, "snapshot")[0];
    if (known) return known.tree;
    const { dir, out, baseTree, givenTree: given } = this.spec;
    const tree = (given && baseTree) ?? (await this.snapshots.capture(dir, out));
    for (const taken of given ? [tree, given] : []) await this.snapshots.onTree(taken);
    await this.record.add({ type: "snapshot", tree, given });
    return tree;
  }

  /** The user's own tree. A check begins from an older one, and its repair from one with the check's tests. */
  async given(): Promise<string> {
    return this.spec.givenTree ?? this.base();
  }

  /** The checks, and what fails before any change. The first call starts them; if none can run, no model is asked again. */
  survey(): Promise<Survey> {
    if (!this.surveyed) {
      this.surveyed = survey(this.checker);
      this.surveyed.catch((error: unknown) => (this.calls.failure ??= asTercetError(error)));
    }
    return this.surveyed;
  }

  /** A private folder that holds `tree`. Declare it with `using` to give it back before the run ends. */
  copy(name: string, tree: string): Promise<Lease> {
    return this.copies.lease(name, tree);
  }

  /** A shell line in the sandbox, with the packages of the copy's tree. It sees no credential file. */
  execute(execution: Execution): Promise<Outcome> {
    return this.project.execute({ hidden: this.secrets.hiddenFiles, ...execution }, execution.copy.tree);
  }

  /** Records how the run ended, or where it stopped. */
  async finish(status: Status, message: string): Promise<RunResult> {
    const { graph, baseTree, givenTree } = this.spec;
    const change = deliveryOf(this.record.milestones);
    const files = change ? await this.snapshots.changedPaths(change.base, change.tree) : [];
    const findings = eventsOf(this.record.milestones, "findings").at(-1)?.findings ?? [];
    const evidence = keptEvidence(this.record.milestones);
    const result: RunResult = {
      runId: this.id,
      status,
      iterations: eventsOf(this.record.milestones, "verdict").at(-1)?.iteration ?? 0,
      files,
      usage: this.calls.budget.usage,
      message: await this.secrets.mask(message),
      ...(evidence && { proof: proofOf(evidence) }),
      ...(graph === "check" &&
        change && {
          files: await this.snapshots.changedPaths(baseTree!, givenTree!),
          newTests: files,
          findings,
        }),
    };
    await this.record.add({ type: "end", result });
    await this.store.update(this.id, "result", result);
    return result;
  }

  /** Ends on an error, once the nodes still running have come to rest. */
  async abandon(thrown: unknown, isResumable: boolean = true): Promise<RunResult> {
    this.calls.failure ??= asTercetError(thrown);
    await this.checker.close();
    await Promise.allSettled(this.active);
    const { status, message } = this.signal?.aborted
      ? new TercetError("interrupted", "Interrupted", "Nothing is lost.")
      : this.calls.failure;
    const canGoOn = isResumable && (status !== "error" || this.calls.budget.usage.calls > 0);
    return this.finish(
      status,
      canGoOn && !["conflict", "toolchain"].includes(this.calls.failure.code)
        ? `${message} Go on with: tercet resume ${this.id}`
        : message,
    );
  }

  /** Removes the working copies, also those that a killed process left. */
  clean(): Promise<void> {
    return removeFolder(this.workDir);
  }

  async close(): Promise<void> {
    await this.checker.close();
    await Promise.allSettled([this.surveyed]);
    await this.project.packages[Symbol.asyncDispose]();
    await this.clean();
    await this.parts.unlock();
  }
}
