import { isBuiltin } from "node:module";
import { basename, dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Installed, Installer, InstallJob } from "../../installer.ts";
import { isTestFile } from "./command.ts";
import { Install } from "./install.ts";
import { lacksPackages, undeclared } from "./installed.ts";
import { managerOf, pnpm, isUnderPlugNPlay } from "./managers.ts";
import { usersSettings } from "./logins.ts";
import { declares, installedPartOf, parseManifest, stringsIn } from "./manifest.ts";
import { LINT_SCRIPTS, testScriptOf } from "./scripts.ts";
import { membersOf, type Package, packagesOf, parseYaml, PNPM_WORKSPACE } from "./workspace.ts";

/** A range, a tag, another registry package under an alias, or one of the project's own. */
const FROM_REGISTRY =
  /^(npm:(@[\w.-]+\/)?[\w.-]+@?|workspace:|catalog:)?(?!\.)[\w\s.*^~<>=|$+-]*(?<!\.tgz|\.tar|\.gz)$/;

function rootOf(job: InstallJob, dir: string): string {
  return packagesOf(job.project).find((each) => each.dir === dir)?.root ?? dir;
}

async function needsInstall(job: InstallJob, root: string): Promise<boolean> {
  const members = membersOf(job.project, root);
  const isHarmless = (path: string): boolean =>
    basename(path) === "package.json" &&
    isDeepStrictEqual(installedPartOf(job.usersFile(path)), installedPartOf(job.read(path)));
  if (job.changed.some((path) => rootOf(job, dirname(path)) === root && !isHarmless(path))) return true;
  // Packages that only build another language's assets, or a website, are of no use to any check.
  const isUsed = ({ dir, manifest, isAside }: Package): boolean =>
    Boolean(!isAside && testScriptOf(manifest)) ||
    (dir === "." &&
      (Object.keys(manifest.dependencies).length > 0 ||
        LINT_SCRIPTS.some((name) => manifest.scripts[name]) ||
        job.project.files.some(isTestFile)));
  if (!members.some(isUsed)) return false;
  const map = join(root, ".pnp.cjs");
  if (isUnderPlugNPlay(job.project, root)) return !job.present.includes(map) && !job.project.has(map);
  return lacksPackages(job, members);
}

export const installer: Installer = {
  prefix: "npm",
  spec: /^(@[a-z\d][\w.-]*\/)?[a-z\d][\w.-]*(@([\^~]?\d[\w.-]*|latest))?(?<!\.tgz|\.tar|\.gz)$/,
  registry: {
    files: usersSettings,
    variables:
      /^(p?npm_config_(registry|userconfig|cafile|(https_)?proxy|noproxy)|YARN_(REGISTRY|NPM_\w+|HTTPS?_\w+|UNSAFE_HTTP_WHITELIST)|COREPACK_(NPM_\w+|INTEGRITY_KEYS))$/i,
    env: {
      npm_config_ignore_scripts: "true",
      npm_config_audit: "false",
      // Neither the project nor a package that it pulls in picks the manager, or gets cloned and prepared.
      YARN_IGNORE_PATH: "1",
      YARN_ENABLE_SCRIPTS: "0",
      COREPACK_ENABLE_PROJECT_SPEC: "0",
      COREPACK_ENV_FILE: "0",
      GIT_ALLOW_PROTOCOL: "none",
    },
  },
  settings: /(^|\/)(\.(npmrc|yarnrc(\.yml)?|pnpmfile\.\w+)$|\.yarn\/(releases|plugins)\/)/,
  async add(job, spec, dir) {
    const [name, path] = [spec.replace(/(?<=.)@.*/, ""), join(dir, "package.json")];
    if (isBuiltin(name) || (name === spec && declares(parseManifest(job.read(path)), name))) return [];
    if (!job.read(path)) job.write(path, "{}\n");
    await new Install(job, rootOf(job, dir)).add(spec, dir);
    return [path];
  },
  async sync(job) {
    const roots = [...new Set(packagesOf(job.project).map(({ root }) => root))];
    const installed = await Array.fromAsync(roots, async (root): Promise<Installed> =>
      (await needsInstall(job, root)) ? new Install(job, root).run() : {},
    );
    const bins = installed.flatMap(({ paths }) => paths?.PATH ?? []);
    const usesPnpm = roots.some((root) => managerOf(job.project.within(root)).program === "pnpm");
    return {
      folders: installed.flatMap(({ folders = [] }) => folders),
      ...(bins.length > 0 && { paths: { PATH: bins } }),
      ...(usesPnpm && { env: pnpm.env }),
    };
  },
  refusal(path, before, after) {
    const [old, now] = [before, after].map((text) =>
      stringsIn(basename(path) === PNPM_WORKSPACE ? parseYaml(text) : installedPartOf(text))
        .filter(
          ({ keys }) =>
            !/^(workspaces|packages)$/.test(keys[0]!) && !/Built|ReleaseAge|hoist/i.test(keys.join()),
        )
        .filter(({ text }) => !FROM_REGISTRY.test(text))
        .map(({ keys, text }) => `${keys.at(-1)}@${text}`),
    );
    const odd = now!.find((source) => !old!.includes(source));
    return odd && `${odd} is not a registry package`;
  },
  undeclared,
};
