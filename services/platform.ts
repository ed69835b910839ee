import { homedir, type } from "node:os";
import { join } from "node:path";

export const IS_MAC: boolean = type() === "Darwin";

/** Where most programs keep their caches. */
export function usersCacheFolder(): string {
  if (IS_MAC) return join(homedir(), "Library/Caches");
  return process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
}

/** Where most programs keep their settings, from HOME. */
export const SETTINGS_FOLDER: string = IS_MAC ? "Library/Application Support" : ".config";

export function usersSettingsFolder(): string {
  return (!IS_MAC && process.env.XDG_CONFIG_HOME) || join(homedir(), SETTINGS_FOLDER);
}
