import { join } from "node:path";
import { shellWords } from "../../../services/process.ts";
import { messageOf } from "../../../state/errors.ts";
import type { Installed, InstallJob } from "../../installer.ts";
import { confine } from "./confine.ts";
import { type Manager, managerOf, modernYarn, pnpm, withVariables } from "./managers.ts";
import { declares, dependenciesOf, parseManifest } from "./manifest.ts";
import { membersOf, PNPM_WORKSPACE } from "./workspace.ts";

/** node-gyp cannot download headers offline, and Node brings its own. */
const LOCAL_HEADERS = `export npm_config_nodedir="$(node -p 'path.resolve(process.execPath, "../..")')"`;
const YARN_FILES = [".pnp.cjs", ".pnp.loader.mjs", ".pnp.data.json"];

/** The package manager of one workspace or lone package, at work in a job's copy. */
export class Install {
  private readonly job: InstallJob;
  private readonly root: string;
  private readonly manager: Manager;
  /** Where its makers' release goes, if the user's shell has no version that fits. */
  private readonly tools: string;

  constructor(job: InstallJob, root: string) {
    this.job = job;
    this.root = root;
    this.manager = managerOf(job.project.within(root));
    this.tools = join(job.folder, "managers", root);
  }

  private line(line: string): string {
    const path = `export PATH=${shellWords([join(this.tools, "node_modules/.bin")])}:"$PATH"`;
    return withVariables(this.manager, join(this.job.folder, "cache"), `${path}\n${line}`);
  }

  /** Far from the project, so that the program comes from the user's registry and never from `yarnPath`. */
  private async provideManager(): Promise<void> {
    const { program, release, range } = this.manager;
    if (program === "npm") return;
    const { default: semver } = await import("semver");
    const version = await this.job.fetch(`cd / && ${program} --version 2>/dev/null || true`);
    if (semver.satisfies(version.trim(), range)) return;
    // pnpm's own script puts its binary in place, and npm 12 runs only those that the manifest allows.
    const [folder, manifest] = [shellWords([this.tools]), JSON.stringify({ allowScripts: { pnpm: true } })];
    const allow = `mkdir -p ${folder} && echo '${manifest}' >${folder}/package.json`;
    const words = ["npm", "install", "--ignore-scripts=false", "--prefix", this.tools, `${release}@${range}`];
    await this.job.fetch(`cd / && ${allow} && ${shellWords(words)}`);
  }

  /** Runs one of the manager's commands with the network. */
  private async fetch(command: string, dir: string): Promise<void> {
    const { job, root, manager } = this;
    using _ = confine(job, root);
    // A lock file that git ignores still pins the user's versions. Yarn also finds its root by one.
    const lock = join(root, manager.lock);
    if (!job.read(lock) && (job.usersFile(lock) || manager.program === "yarn"))
      job.write(lock, job.usersFile(lock));
    await this.provideManager();
    await job.fetch(this.line(`${manager.program} ${command}`), dir);
  }

  add(spec: string, dir: string): Promise<void> {
    return this.fetch(`${this.manager.add} ${shellWords([spec])}`, dir);
  }

  private build(line: string): Promise<string> {
    return this.job.build(this.line(`${LOCAL_HEADERS}\n${line}`), this.root);
  }

  /** Runs install scripts offline. Only a package that the change adds must succeed: many others merely download. */
  private async runScripts(): Promise<void> {
    const { job, manager } = this;
    const declared = membersOf(job.project, this.root).flatMap(({ dir, manifest }) => {
      const users = parseManifest(job.usersFile(join(dir, "package.json")));
      const isChanged = job.changed.includes(join(dir, "package.json"));
      return Object.keys(dependenciesOf(manifest)).map((name) => ({
        name,
        isNew: isChanged && !declares(users, name),
      }));
    });
    const added = declared.filter(({ isNew }) => isNew).map(({ name }) => name);
    try {
      await this.build(manager.rebuild);
    } catch {
      // One failure stops the rest, so each gets its own turn.
      for (const name of new Set(declared.map((each) => each.name)))
        await this.build(`${manager.rebuild} ${shellWords([name])}`).catch((error: unknown) => {
          if (added.includes(name))
            throw new Error(
              `${name} does not build offline. Install it yourself first, or pass --network.\n${messageOf(error)}`,
            );
        });
    }
    if (manager.program !== "pnpm" || !added.length) return;
    const [ignored = ""] = (await this.build("pnpm ignored-builds || true")).split(/Explicitly/);
    const unbuilt = added.find((name) =>
      ignored.split("\n").some((line) => `${line.trim()}@`.startsWith(`${name}@`)),
    );
    if (unbuilt)
      throw new Error(
        `pnpm may not run the install script of ${unbuilt}. List it under allowBuilds in ${PNPM_WORKSPACE}.`,
      );
  }

  async run(): Promise<Installed> {
    const { job, root, manager } = this;
    const own = job.project.within(root);
    for (const name of YARN_FILES) job.remove(join(root, name));
    await this.fetch(manager.install, root);
    // The project's hooks were kept from the network, but they shape its lock file.
    if (manager.program === "pnpm" && own.files.some((path) => path.startsWith(".pnpmfile.")))
      await this.build(`pnpm ${pnpm.install.replace("--ignore-pnpmfile", "--offline")}`);
    await this.runScripts();

    const inYarn = own.files.some((path) => path.startsWith(".yarn/"))
      ? [".yarn/unplugged", ".yarn/cache", ".yarn/install-state.gz"]
      : [".yarn"];
    const yarns = manager.release === modernYarn.release ? [...YARN_FILES, ...inYarn] : [];
    return {
      folders: [
        ...membersOf(job.project, root).map(({ dir }) => join(dir, "node_modules")),
        ...yarns.map((path) => join(root, path)),
      ],
      ...(manager.program !== "npm" && { paths: { PATH: [join(this.tools, "node_modules/.bin")] } }),
    };
  }
}
