import { mkdirSync } from "node:fs";
import { resolve } from "node:path";
import type { Script } from "../state/chat.ts";
import { TercetError } from "../state/errors.ts";
import { parseOptions, type RunRequest, type RunSpec } from "../state/options.ts";
import type { ModelSettings } from "../state/settings.ts";
import type { Environment } from "./environment.ts";
import { liveModel, requireKnownPrices, scriptedModel } from "./model/model.ts";
import { readModelSettings } from "./model/settings.ts";
import { newRunId, Run, type RunHooks } from "./run.ts";
import { openSnapshots } from "./store/snapshots.ts";
import type { Store } from "./store/store.ts";
import { checkProjectDir } from "./workspace/listing.ts";

/** The settings and the store that a process works with. */
export interface Host {
  environment: Environment;
  store: Store;
}

/** Throws what is wrong with the model settings, so that a run is not created only to fail. */
export async function checkedSettings({ environment }: Host, maxCost: number | undefined): Promise<ModelSettings> {
  const settings = readModelSettings(environment.layers);
  if (maxCost) await requireKnownPrices(settings);
  return settings;
}

/** Validates a request and stores it as a run that has not begun. `job` is a batch's name for it. */
export async function createRun(host: Host, graph: string, request: RunRequest, job: string | null = null): Promise<string> {
  const { store } = host;
  const options = parseOptions(request);
  const id = newRunId();
  const earlier = options.from ? await store.get(options.from) : undefined;
  const dir = checkProjectDir(options.dir ?? earlier?.spec.dir ?? resolve("workspaces", id), store.home);
  try {
    mkdirSync(dir, { recursive: true });
  } catch (error) {
    throw new TercetError("input", `${dir} cannot be created (${(error as Error).message})`, "Choose another --dir.");
  }
  const spec: RunSpec = { ...options, graph, dir };
  await store.create(id, spec, job);
  return id;
}

/** Takes a stored run for this process alone, and builds its services. */
export async function openRun(host: Host, id: string, hooks: RunHooks = {}, changes: Partial<RunSpec> = {}): Promise<Run> {
  const { store } = host;
  const spec = { ...(await store.get(id)).spec, ...changes };
  const unlock = await store.db.tryLock(`run-${id}`);
  if (!unlock) throw new TercetError("usage", `Run ${id} is being driven by another process`, "Wait for it, or stop that process.");
  try {
    if (hooks.script) await store.putJson(id, "script", hooks.script);
    const script = hooks.withoutModel ? {} : (hooks.script ?? (await store.getJson<Script>(id, "script")));
    const settings = script ? undefined : await checkedSettings(host, spec.maxCost);
    const past = await store.events(id);
    const model = settings ? liveModel(settings) : scriptedModel(script ?? {}, past);
    const snapshots = await openSnapshots(store, id, spec.dir);
    const run = new Run({ id, spec, store, snapshots, model, past, hooks, apiKey: settings?.apiKey, unlock });
    await run.clean();
    return run;
  } catch (error) {
    await unlock();
    throw error;
  }
}
