import { basename, join } from "node:path";
import type { InstallJob } from "../../installer.ts";
import { refuseOtherRegistries } from "./logins.ts";
import { managerOf } from "./managers.ts";
import { installedPartOf, stringsIn } from "./manifest.ts";
import { foldersUp, membersOf, parseYaml, PNPM_WORKSPACE } from "./workspace.ts";

/** The settings that say where packages come from, which versions and how they are laid out. None names a program. */
const HARMLESS = new RegExp(
  `^(${[
    /(@[\w.]+:)?registry|registries|\/\/\S+:(_authToken|_auth|_password|username)|alwaysAuth/,
    /npm(RegistryServer|Scopes|Registries|AuthToken|AuthIdent|AlwaysAuth|MinimalAgeGate|PreapprovedPackages)/,
    /packages|catalogs?|overrides|packageExtensions|patchedDependencies|resolutionMode|supportedArchitectures/,
    /\w*(peer|hoist|WorkspacePackages|ReleaseAge)\w*|save\w+|defaultSemverRangePrefix|ignoredOptionalDependencies/,
    /(shared\w+)?lockfile(Version|IncludeTarballUrl)?|omitLockfileRegistryResolved|excludeLinksFromLockfile/,
    /nodeLinker|nmMode|pnp(Mode|FallbackMode|EnableEsmLoader)|enableGlobalCache|compressionLevel/,
    /allowBuilds|\w+BuiltDependencies|dangerouslyAllowAllBuilds/,
  ]
    .map(({ source }) => source)
    .join("|")})$`,
  "i",
);
const isHarmless = (key: string): boolean => HARMLESS.test(key.replaceAll("-", ""));

/** Only lines of one plain key and one plain value stay: an escape could spell a variable. */
function harmlessLines(text: string): string {
  const keyOf = (line: string): string => /^"?([^\s"=$\\]+)"?[ =]+[^\s$\\]+$/.exec(line)?.[1] ?? "";
  return text
    .split(/[\r\n]/)
    .filter((line) => isHarmless(keyOf(line.trim())))
    .join("\n");
}

function harmlessYaml(text: string, added: object = {}): string {
  const kept = Object.fromEntries(Object.entries(parseYaml(text)).filter(([key]) => isHarmless(key)));
  const isActive = (part: unknown): boolean => typeof part === "string" && /\$\{|\bexec(:|%3A)/i.test(part);
  return JSON.stringify({ ...kept, ...added }, (key, value) =>
    isActive(key) || isActive(value) ? undefined : value,
  );
}

const FILTERS: Record<string, (text: string) => string> = {
  ".npmrc": harmlessLines,
  ".yarnrc": harmlessLines,
  // Yarn gets a GitHub dependency without git, and then prepares it.
  ".yarnrc.yml": (text) =>
    harmlessYaml(text, { networkSettings: { "github.com": { enableNetwork: false } } }),
  [PNPM_WORKSPACE]: harmlessYaml,
  ".env.yarn": () => "",
};

/** A manager prepares a git or `exec:` dependency as it fetches it, with that dependency's own scripts and settings. */
const RUNS_WHEN_FETCHED =
  /^(git[+:@]|(github|gitlab|bitbucket|gist):|[\w-]+\/[\w.-]+(#.*)?$)|\.git(#.*)?$|\bexec:|\$\{/;

function refuseProgramsIn(job: InstallJob, dir: string): void {
  const path = join(dir, "package.json");
  const { workspaces: _, ...sources } = installedPartOf(job.read(path));
  const odd = stringsIn(sources).find(
    ({ keys, text }) => RUNS_WHEN_FETCHED.test(text) && !keys.includes("patchedDependencies"),
  );
  if (odd)
    throw new Error(
      `${path} takes ${odd.keys.at(-1)} from ${odd.text}, which cannot be fetched without running its code. Install the packages yourself first.`,
    );
}

/** Leaves the copy with only the harmless part of the user's settings for `root`, until the result is disposed of. */
export function confine(job: InstallJob, root: string): Disposable {
  const dirs = new Set([root, ...membersOf(job.project, root).map(({ dir }) => dir)].flatMap(foldersUp));
  for (const dir of dirs) refuseProgramsIn(job, dir);
  // An escape could spell the same.
  if (/@exec(:|%3A)|\\/i.test(job.read(join(root, "yarn.lock"))))
    throw new Error(
      "yarn.lock has a package that is made by running a script. Install the packages yourself first.",
    );
  using undo = new DisposableStack();
  const put = (path: string, text: string): void => {
    job.remove(path);
    if (text) job.write(path, text);
  };
  for (const path of [...dirs].flatMap((dir) => Object.keys(FILTERS).map((name) => join(dir, name)))) {
    const own = job.read(path);
    // The user's version may hold a token, which must be gone again before anything is built.
    const text = (basename(path) !== PNPM_WORKSPACE && job.usersFile(path)) || own;
    const isNeeded = text || path === join(root, ".yarnrc.yml");
    const harmless = isNeeded ? FILTERS[basename(path)]!(text) : "";
    if (managerOf(job.project.within(root)).program === "yarn") refuseOtherRegistries(path, harmless);
    put(path, harmless);
    undo.defer(() => put(path, own));
  }
  return undo.move();
}
