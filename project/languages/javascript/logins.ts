import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { IS_MAC } from "../../../services/platform.ts";
import { parseYaml } from "./workspace.ts";

const USERS_SETTINGS = [
  ".npmrc",
  ".yarnrc",
  ".yarnrc.yml",
  ...["rc", "config.yaml", "auth.ini"].map(
    (name) => `${IS_MAC ? "Library/Preferences" : ".config"}/pnpm/${name}`,
  ),
];
const HOST = /(?<=\/\/)[\w.:@[\]-]+/g;
const PUBLIC_REGISTRY = /^registry\.(npmjs\.org|yarnpkg\.com)$/;

export function usersSettings(): string[] {
  return [
    process.env.NPM_CONFIG_USERCONFIG ?? process.env.npm_config_userconfig ?? [],
    join(process.execPath, "../../etc/npmrc"),
    // Homebrew's Node lies in a folder of its version, and its settings outside that.
    process.execPath.includes("/Cellar/") ? process.execPath.replace(/Cellar\/.*/, "etc/npmrc") : [],
    USERS_SETTINGS.map((path) => join(homedir(), path)),
  ].flat();
}

/** Whether a settings file has a login that is tied to no host. */
function hasLooseLogin(path: string, text: string): boolean {
  if (!path.endsWith(".yml")) return /^\s*"?_(auth|authToken|password)\b/m.test(text);
  const { npmRegistries: _, ...rest } = parseYaml(text);
  return /"npmAuth(Token|Ident)"/.test(JSON.stringify(rest));
}

/** Yarn sends such a login to whichever registry it is told of, so a project may then name none but the user's own. */
export function refuseOtherRegistries(path: string, text: string): void {
  const files = usersSettings()
    .filter(existsSync)
    .map((file) => [file, readFileSync(file, "utf8")] as const);
  const variables = Object.entries(process.env).filter(([name]) => /^YARN_NPM_/i.test(name));
  if (!files.some((file) => hasLooseLogin(...file)) && !variables.some(([name]) => /AUTH_/i.test(name)))
    return;
  const known = new Set([...files, ...variables].flatMap(([, value = ""]) => value.match(HOST) ?? []));
  const other = text.match(HOST)?.find((host) => !known.has(host) && !PUBLIC_REGISTRY.test(host));
  if (other)
    throw new Error(
      `${path} names the registry ${other}, to which Yarn would send your login. If you trust it, name it in your own settings too.`,
    );
}
