import { statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import envPaths from "env-paths";
import { TercetError } from "../state/errors.ts";
import type { StoreSettings } from "../state/settings.ts";
import { isInside } from "./workspace/paths.ts";

type Variables = Record<string, string | undefined>;

export interface Layer {
  source: string;
  values: Variables;
  /** A project's `.env` is data from that project, and is trusted less than the user's own settings. */
  fromProject?: boolean;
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

export async function loadEnvironment(
  env: Variables = process.env,
  cwd: string = process.cwd(),
): Promise<Environment> {
  const project: Layer = { ...(await readLayer(cwd)), fromProject: true };
  const layers: Layer[] = [{ source: "the environment", values: env }, project];
  const given = valueOf(layers, "TERCET_HOME")?.replace(/^~(?=\/|$)/, homedir());
  const home = resolve(cwd, given ?? envPaths("tercet", { suffix: "" }).data);
  layers.push(await readLayer(home));

  // A store holds git configuration and jobs that Tercet acts on outside the sandbox.
  const refused = [
    layerOf(layers, "TERCET_HOME") === project && isInside(cwd, home) && "TERCET_HOME",
    layerOf(layers, "TERCET_DATABASE_URL") === project && "TERCET_DATABASE_URL",
  ].find(Boolean);
  if (refused) {
    const cause = `${project.source} sets ${refused} to a store that the project could control`;
    throw new TercetError("settings", cause, "Remove that line, or set the variable in the environment.");
  }
  return { layers, home, databaseUrl: valueOf(layers, "TERCET_DATABASE_URL") };
}
