import { existsSync, mkdirSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { CONFIG_FILE } from "../project/config.ts";
import type { Script } from "../state/chat.ts";
import { TercetError } from "../state/errors.ts";
import { type EventOf, eventsOf, type RunEvent } from "../state/events.ts";
import {
  NO_REQUIREMENT,
  parseOptions,
  type RunOptions,
  type RunRequest,
  type RunSpec,
} from "../state/options.ts";
import type { ModelSettings } from "../state/settings.ts";
import type { Environment } from "../services/environment.ts";
import { liveModel, requireKnownPrices, scriptedModel } from "../services/model/model.ts";
import { hasModel, readModelSettings } from "../services/model/settings.ts";
import { Secrets } from "../services/secrets/secrets.ts";
import { surveyProject } from "../services/secrets/survey.ts";
import { Vault } from "../services/secrets/vault.ts";
import { RunRecord } from "../services/store/record.ts";
import { Calls } from "./calls.ts";
import { changeToCheck, changeToRepair } from "./given-change.ts";
import { newRunId, Run, type RunHooks } from "./run.ts";
import { openSnapshots } from "../services/store/snapshots.ts";
import type { Store } from "../services/store/store.ts";
import { parentFor, requireBranchInFolder } from "../services/workspace/branch.ts";
import { Snapshots } from "../services/workspace/snapshots.ts";
import { checkDataFile, checkDocument, checkProjectDir } from "../services/workspace/places.ts";

/** The graphs that write one file, and its name if none is given. */
const DOCUMENTS: Record<string, string> = { write: "document.md", analyze: "report.md" };

/** The settings and the store that a process works with. */
export interface Host {
  environment: Environment;
  store: Store;
}

/** Throws what is wrong with the model settings, so that a run is not created only to fail. */
export async function checkedSettings(
  { environment }: Host,
  maxCost: number | undefined,
): Promise<ModelSettings> {
  const settings = readModelSettings(environment.layers);
  if (maxCost) await requireKnownPrices(settings);
  return settings;
}

/** A check and its repair find a requirement of their own if they are given none. */
function optionsOf(graph: string, request: RunRequest): RunOptions {
  const isOptional = graph === "check" || request.from;
  const requirement = isOptional
    ? request.requirement?.trim() || NO_REQUIREMENT
    : (request.requirement ?? "");
  return parseOptions({ ...request, requirement });
}

/** The request, once it is sure that its model can be asked. A check with no key goes on without one. */
export async function withModel(host: Host, graph: string, request: RunRequest): Promise<RunRequest> {
  const { maxCost, model } = optionsOf(graph, request);
  if (graph === "check" && model === false) return request;
  if (graph === "check" && !hasModel(host.environment.layers))
    return { ...request, model: false, keyless: true };
  await checkedSettings(host, maxCost);
  return request;
}

/** A run's secrets, which include each of Tercet's own API keys, in use or not. */
export function secretsOf({ environment, store }: Host, id: string, dir: string): Secrets {
  const settings = environment.layers.flatMap(({ values }) => Object.entries(values));
  const keys = settings
    .filter(([name]) => /^(DEEPSEEK|OPENAI|LANGSMITH)_API_KEY$/.test(name))
    .map(([, key]) => key?.trim());
  return new Secrets(new Vault(store, id, dir), keys);
}

/** Learns the project's secrets as soon as there is a snapshot of it. The copy is then lent to the first node. */
async function survey(run: Run, { tree, given = tree }: EventOf<"snapshot">): Promise<void> {
  // A check of no change reads nothing.
  for (const one of run.spec.graph === "check" && given === tree ? [] : new Set([given, tree])) {
    using copy = await run.copy("reading", one);
    await surveyProject(run.secrets, copy, await run.snapshots.files(one), run.spec);
  }
}

/** Validates a request and stores it as a run that has not begun. `job` is a batch's name for it. */
export async function createRun(
  host: Host,
  graph: string,
  request: RunRequest,
  job: string | null = null,
): Promise<string> {
  const { store } = host;
  const id = newRunId();
  const usualOut = DOCUMENTS[graph] && resolve(request.dir ?? resolve("workspaces", id), DOCUMENTS[graph]);
  const options = optionsOf(graph, { ...request, out: request.out ?? usualOut });
  const earlier = options.from ? await store.get(options.from) : undefined;
  const [isCheck, isRepair] = [graph === "check", earlier?.spec.graph === "check"];
  if (!isCheck && !isRepair) parseOptions({ ...request, requirement: request.requirement ?? "" });
  const usualDir = isCheck ? "." : resolve("workspaces", id);
  const document = options.out && checkDocument(resolve(options.dir ?? ".", options.out), options.data);
  const dir = document
    ? dirname(document)
    : checkProjectDir(options.dir ?? earlier?.spec.dir ?? usualDir, store.home);
  if (isCheck && !existsSync(dir)) throw new TercetError("input", `${dir} does not exist`, "Check --dir.");
  // A replay has its trees already.
  if (isCheck && !options.givenTree) Object.assign(options, await changeToCheck(store.home, dir, options));
  else if (earlier && isRepair && !options.givenTree)
    Object.assign(options, await changeToRepair(store, dir, earlier, options));
  if (earlier && !options.givenTree) await requireBranchInFolder({ ...earlier.spec, dir });
  const parent = options.branch
    ? await parentFor(new Snapshots(store.home, dir), dir, options.branch, CONFIG_FILE)
    : undefined;
  if (parent && !options.givenTree) options.baseTree = options.givenTree = parent.tree;
  const data = options.data.map(checkDataFile);
  try {
    mkdirSync(dir, { recursive: true });
  } catch (error) {
    throw new TercetError(
      "input",
      `${dir} cannot be created (${(error as Error).message})`,
      "Choose another --dir.",
    );
  }
  // Masked here, the requirement is so in every checkpoint, trace and listing.
  const requirement = await secretsOf(host, id, dir).mask(options.requirement);
  const spec: RunSpec = {
    ...options,
    requirement,
    graph,
    dir,
    data,
    parent,
    out: document && basename(document),
  };
  await store.create(id, spec, job);
  return id;
}

/** Takes a stored run for this process alone, and builds its services. */
export async function openRun(
  host: Host,
  id: string,
  hooks: RunHooks = {},
  changes: Partial<RunSpec> = {},
): Promise<Run> {
  const { store } = host;
  const stored = (await store.get(id)).spec;
  // Parsing gives a run of an earlier release the defaults of the options that came later.
  const spec = { ...parseOptions(stored), ...stored, ...changes };
  const taken = new TercetError(
    "usage",
    `Run ${id} is being driven by another process`,
    "Wait for it, or stop that process.",
  );
  const lost = new AbortController();
  const unlock = await store.db.tryLock(`run-${id}`, () => lost.abort(taken));
  if (!unlock) throw taken;
  try {
    if (hooks.script) await store.putJson(id, "script", hooks.script);
    const script =
      hooks.withoutModel || spec.model === false
        ? {}
        : (hooks.script ?? (await store.getJson<Script>(id, "script")));
    const settings = script ? undefined : await checkedSettings(host, spec.maxCost);
    const past = await store.events(id);
    const model = settings ? liveModel(settings) : scriptedModel(script ?? {}, past);
    if (spec.model === false) model.description = spec.keyless ? "no model, since no key is set" : "no model";
    const snapshots = await openSnapshots(store, id, spec.dir);
    const { signal, gates, ceiling } = hooks;
    const secrets = await secretsOf(host, id, spec.dir).recall();
    const onEvent = async (event: RunEvent): Promise<void> => {
      if (event.type === "snapshot") await survey(run, event);
      await hooks.onEvent?.(event);
    };
    const record = new RunRecord({ id, store, secrets, past, onEvent, lost: lost.signal });
    const calls = new Calls({
      model,
      record,
      secrets,
      past,
      limits: spec,
      signal,
      gate: gates?.model,
      ceiling,
    });
    const run: Run = new Run({ id, spec, store, snapshots, model, secrets, record, calls, hooks, unlock });
    await run.clean();
    for (const snapshot of eventsOf(past, "snapshot")) await survey(run, snapshot);
    return run;
  } catch (error) {
    await unlock();
    throw error;
  }
}
