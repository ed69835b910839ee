import { statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import envPaths from "env-paths";
import { TercetError } from "../state/errors.ts";
import type { StoreSettings } from "../state/settings.ts";
import { isRepositorys, type Origin, ORIGIN_TEXT, originOf } from "./origin.ts";
import { isInside } from "./workspace/paths.ts";
import { realPath } from "./workspace/places.ts";

type Variables = Record<string, string | undefined>;

/** The variables that can decide where code or a key goes, or how much is spent under a ceiling. */
const GUARDED =
  /^((DEEPSEEK|OPENAI)_(BASE_URL|API_KEY)|(DEEPSEEK|OPENAI|TERCET\w*)_MODEL|TERCET_(HOME|PRICES))$/;

export interface Layer {
  source: string;
  values: Variables;
  /** Set on a project's `.env` that sets a guarded variable, and on that of a store which it chose. */
  project?: {
    origin: Origin;
    /** The settings that no project can touch: the environment, and the `.env` of the user's usual store. */
    own: Layer[];
  };
}

/** The sources of settings, strongest first. */
export interface Environment extends StoreSettings {
  layers: Layer[];
}

export function layerOf(layers: Layer[], name: string): Layer | undefined {
  return layers.find((layer) => layer.values[name]?.trim());
}

export function valueOf(layers: Layer[], name: string): string | undefined {
  return layerOf(layers, name)?.values[name]?.trim();
}

async function readLayer(folder: string): Promise<Layer> {
  const source = join(folder, ".env");
  // Python users often name their virtual environment `.env`.
  if (!statSync(source, { throwIfNoEntry: false })?.isFile()) return { source, values: {} };
  const [{ default: dotenv }, { readUserText }] = await Promise.all([
    import("dotenv"),
    import("./text-file.ts"),
  ]);
  return { source, values: dotenv.parse(readUserText(source)) };
}

function homeOf(layers: Layer[], cwd: string): string {
  const given = valueOf(layers, "TERCET_HOME")?.replace(/^~(?=\/|$)/, homedir());
  return resolve(cwd, given ?? envPaths("tercet", { suffix: "" }).data);
}

// A store holds settings, git configuration and jobs that Tercet acts on outside the sandbox.
function refuseStore({ source }: Layer, name: string, why: string = ORIGIN_TEXT.untracked): never {
  const cause = `${source} ${why}, and sets ${name} to a store that the project could control`;
  throw new TercetError("settings", cause, `Remove that line or, to agree, set ${name} in the environment.`);
}

export async function loadEnvironment(
  env: Variables = process.env,
  cwd: string = process.cwd(),
): Promise<Environment> {
  const shell: Layer = { source: "the environment", values: env };
  const local = await readLayer(cwd);
  const [usualHome, home] = [homeOf([shell], cwd), homeOf([shell, local], cwd)];
  let stored = await readLayer(usualHome);

  if (Object.keys(local.values).some((name) => GUARDED.test(name) && valueOf([local], name))) {
    const origin = await originOf(local.source);
    local.project = { origin, own: [shell, stored] };
    if (home !== usualHome) {
      if (isRepositorys(origin) || isInside(realPath(cwd), realPath(home)))
        refuseStore(local, "TERCET_HOME", ORIGIN_TEXT[origin]);
      stored = { ...(await readLayer(home)), project: local.project };
    }
  }

  const layers = [shell, local, stored];
  const database = layerOf(layers, "TERCET_DATABASE_URL");
  if (database && (database === local || (database.project && database.project.origin !== "untracked")))
    refuseStore(database, "TERCET_DATABASE_URL");
  return { layers, home, databaseUrl: valueOf(layers, "TERCET_DATABASE_URL") };
}
