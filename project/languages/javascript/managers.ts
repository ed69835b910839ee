import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { IS_MAC, usersCacheFolder } from "../../../services/platform.ts";
import { shellWords } from "../../../services/process.ts";
import type { ProjectView } from "../../view.ts";
import { parseManifest } from "./manifest.ts";
import { packagesAbove, parseYaml, PNPM_WORKSPACE } from "./workspace.ts";

/** One package manager. `add` and `install` run no package's scripts. */
export interface Manager {
  program: "npm" | "pnpm" | "yarn";
  lock: string;
  /** Its makers' package on the registry, and the versions that can read its lock file. */
  release: string;
  range: string;
  /** The user's cache, and the variable that names it. */
  cache?: { variable: string; folder(): string };
  env?: Record<string, string>;
  add: string;
  install: string;
  /** Runs the install scripts of the packages named after it, or of all. */
  rebuild: string;
}

const npm: Manager = {
  program: "npm",
  lock: "package-lock.json",
  release: "npm",
  range: "*",
  env: { npm_config_allow_git: "none" },
  add: "install --ignore-scripts --package-lock-only",
  install: "install --ignore-scripts --include=dev",
  rebuild: "npm rebuild --ignore-scripts=false",
};

const PNPM_FLAGS = '--ignore-scripts --ignore-pnpmfile --store-dir="$pnpm_config_store_dir"';
export const pnpm: Manager = {
  program: "pnpm",
  lock: "pnpm-lock.yaml",
  release: "pnpm",
  range: "*",
  cache: {
    variable: "pnpm_config_store_dir",
    folder: () =>
      join(process.env.XDG_DATA_HOME ?? join(homedir(), IS_MAC ? "Library" : ".local/share"), "pnpm/store"),
  },
  // It would otherwise download another pnpm, from a registry that the project names, and install before each script.
  env: {
    npm_config_manage_package_manager_versions: "false",
    pnpm_config_pm_on_fail: "ignore",
    pnpm_config_verify_deps_before_run: "false",
  },
  add: `add ${PNPM_FLAGS} --lockfile-only --config.ignore-workspace-root-check=true`,
  install: `install ${PNPM_FLAGS} --no-frozen-lockfile`,
  rebuild: 'pnpm rebuild --recursive --store-dir="$pnpm_config_store_dir"',
};

const classicYarn: Manager = {
  program: "yarn",
  lock: "yarn.lock",
  release: "yarn",
  range: "1",
  cache: { variable: "YARN_CACHE_FOLDER", folder: () => join(usersCacheFolder(), IS_MAC ? "Yarn" : "yarn") },
  add: "add --ignore-scripts --ignore-engines --non-interactive --ignore-workspace-root-check",
  install: "install --ignore-scripts --ignore-engines --non-interactive",
  // It has no such command, and runs every package's scripts, which npm 12 does only if told.
  rebuild: `npm_config_dangerously_allow_all_scripts=true ${npm.rebuild}`,
};

export const modernYarn: Manager = {
  program: "yarn",
  lock: "yarn.lock",
  release: "@yarnpkg/cli-dist",
  range: ">=2",
  cache: { variable: "YARN_GLOBAL_FOLDER", folder: () => join(homedir(), ".yarn/berry") },
  env: { YARN_ENABLE_IMMUTABLE_INSTALLS: "0", YARN_ENABLE_TELEMETRY: "0" },
  add: "add --mode=update-lockfile",
  install: "install --mode=skip-build",
  rebuild: "YARN_ENABLE_SCRIPTS=1 yarn rebuild",
};

/** The manager that a folder uses, with the version that it pins in place of `range`. */
export function managerOf(root: ProjectView): Manager {
  const [, named, pinned] =
    /^(\w+)@(\d+\.\d+\.\d+)/.exec(parseManifest(root.text("package.json")).packageManager) ?? [];
  const uses = ({ program, lock }: Manager): boolean => (named ? named === program : root.has(lock));
  if (uses(pnpm) || (!named && root.has(PNPM_WORKSPACE)))
    return { ...pnpm, range: pinned ? `^${parseInt(pinned)}` : "*" };
  if (!uses(classicYarn))
    return root.has("npm-shrinkwrap.json") ? { ...npm, lock: "npm-shrinkwrap.json" } : npm;
  const version = pinned ?? /\d+\.\d+\.\d+/.exec(String(parseYaml(root.text(".yarnrc.yml")).yarnPath))?.[0];
  const isModern = version ? parseInt(version) > 1 : /^__metadata:/m.test(root.text("yarn.lock"));
  // Its lock file's format moves even between minor versions.
  return isModern ? { ...modernYarn, range: version ?? modernYarn.range } : classicYarn;
}

/** Whether packages are found through `.pnp.cjs`, with no `node_modules`. */
export function isUnderPlugNPlay(project: ProjectView, dir: string): boolean {
  const root = project.within(packagesAbove(project, dir)[0]?.root ?? ".");
  if (managerOf(root).release !== modernYarn.release) return false;
  return (parseYaml(root.text(".yarnrc.yml")).nodeLinker ?? "pnp") === "pnp";
}

/** The caches that the user has. No folder is made for a manager that they have never run. */
export function usersCaches(): string[] {
  const others = [pnpm, classicYarn, modernYarn].map(({ cache }) => cache!.folder());
  return [join(homedir(), ".npm/_cacache"), ...others.filter((folder) => existsSync(folder))];
}

/** Where the user's Corepack keeps pnpm and Yarn. It would look in the sandbox's own cache, and find neither. */
export function corepackHome(): string | undefined {
  const { COREPACK_HOME, XDG_CACHE_HOME = join(homedir(), ".cache") } = process.env;
  return COREPACK_HOME ?? [join(XDG_CACHE_HOME, "node/corepack")].find(existsSync);
}

/** `line`, with a manager's variables. `spare` stands in for a cache that the user lacks. */
export function withVariables({ cache, env }: Manager, spare: string, line: string): string {
  const own = cache && { [cache.variable]: existsSync(cache.folder()) ? cache.folder() : spare };
  const settings = Object.entries({ ...env, ...own }).map((pair) => pair.join("="));
  return `export ${shellWords(settings)}\n${line}`;
}
