import { existsSync, lstatSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { excerpt } from "../services/sandbox/excerpt.ts";
import type { Mount } from "../services/sandbox/policy.ts";
import type { Outcome } from "../services/sandbox/sandbox.ts";
import type { Copy } from "../services/workspace/copy.ts";
import { rewrite } from "../services/workspace/edit.ts";
import { linkOnTheWay } from "../services/workspace/paths.ts";
import { messageOf, TercetError } from "../state/errors.ts";
import type { Execution, TreePackages } from "./commands.ts";
import { roleOf, syntaxOf } from "./files.ts";
import type { Installer, InstallJob } from "./installer.ts";
import type { Language } from "./language.ts";
import { LANGUAGES } from "./languages/index.ts";
import type { Project } from "./project.ts";
import { ownerOf } from "./view.ts";

const TIMEOUT_MS = 900_000;

type Installing = Language & { installer: Installer };
const INSTALLING = LANGUAGES.filter((language): language is Installing => Boolean(language.installer));

/** A tree whose lock files agree with its manifests, and what could not be installed. */
export interface Settled {
  tree: string;
  problems: string[];
}

interface Synced {
  packages: TreePackages;
  /** The tree that the package manager left, and the files that it changed there. */
  tree: string;
  paths: string[];
  problem?: string;
}

const isListing = (language: Language, path: string): boolean =>
  ["manifest", "lock"].includes(language.role(path) ?? "");

/** The packages that a tree's manifests name. Checks get those, whatever the user's folder has installed. */
export class Packages implements AsyncDisposable {
  private readonly project: Project;
  private readonly synced = new Map<string, Promise<Synced>>();
  private readonly kept = new AsyncDisposableStack();

  constructor(project: Project) {
    this.project = project;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.kept.disposeAsync();
  }

  /** Runs `work` on a throw-away copy of `tree`, which has the user's settings for the package manager. */
  async inJob<T>(
    language: Installing,
    tree: string,
    work: (job: InstallJob, copy: Copy) => Promise<T>,
  ): Promise<T> {
    const { snapshots, copies, workDir, record, spec } = this.project.parts;
    const [commands, base] = await Promise.all([this.project.commands(), this.project.base()]);
    const changed = await snapshots.changedPaths(base, tree);
    const settings = changed.filter((path) => language.installer.settings?.test(path));
    using copy = await copies.lease("install", await snapshots.graft(tree, base, settings));
    const folder = mkdtempSync(join(workDir, "packages-"));
    const inputs: Mount[] = [{ source: folder, target: folder, access: "write" }];
    const run = async (
      line: string,
      dir: string | undefined,
      start: (execution: Execution) => Promise<Outcome>,
    ): Promise<string> => {
      const execution = { copy, line, dir, inputs, timeoutMs: TIMEOUT_MS, isBare: true };
      const { exitCode, output } = await start(execution);
      await record.log(line, output);
      if (exitCode !== 0) throw new Error(excerpt(output, 600));
      return output;
    };
    const { project } = this;
    let isConfined = false;
    const job: InstallJob = {
      project: await this.project.viewIn(copy, tree, async () => ({ mounts: [] })),
      changed: changed.filter((path) => isListing(language, path)),
      present: commands.surroundings.installed.map(({ target }) =>
        relative(commands.surroundings.dir, target),
      ),
      folder,
      read: (path) => copy.text(path),
      write(path, text) {
        const old = copy.read(path);
        copy.write(path, old ? rewrite(old, text) : text);
      },
      remove(path) {
        copy.touched = true;
        if (!linkOnTheWay(copy.dir, dirname(path)))
          rmSync(join(copy.dir, path), { recursive: true, force: true });
      },
      usersFile: (path) =>
        existsSync(join(spec.dir, path)) && !linkOnTheWay(spec.dir, path)
          ? readFileSync(join(spec.dir, path), "utf8")
          : "",
      fetch(line, dir) {
        if (!isConfined) language.installer.confine?.(job);
        isConfined = true;
        project.beginSlowWork();
        return run(line, dir, (execution) => commands.fetch(language, execution));
      },
      build: (line, dir, given) =>
        run(line, dir, (execution) => commands.execute({ ...execution, packages: { mounts: [], ...given } })),
      keep: (resource) => void this.kept.use(resource),
    };
    return await work(job, copy);
  }

  /** `tree`, with the manifests and lock files that a job has left in `copy`. */
  private async recorded(
    language: Language,
    tree: string,
    copy: Copy,
    created: string[] = [],
  ): Promise<[string, string[]]> {
    const { snapshots } = this.project.parts;
    if (!copy.touched && !copy.hasWritten()) return [tree, []];
    const listings = [...(await snapshots.files(tree)), ...created].filter((path) =>
      isListing(language, path),
    );
    const left = await snapshots.graft(tree, await copy.snapshot(listings), listings);
    return [left, await snapshots.changedPaths(tree, left)];
  }

  /** What a tree needs in one language differs from the base only by these. */
  private async differences(language: Installing, tree: string): Promise<string[]> {
    const { snapshots } = this.project.parts;
    const changes = await snapshots.changes(await this.project.base(), tree);
    const listings = changes
      .filter(({ path }) => isListing(language, path))
      .map(({ path, after }) => `${path} ${after?.hash}`);
    const imports = language.installer.followsImports ? await this.newImports(language, tree) : [];
    return [...listings, ...new Set(imports.flatMap(({ modules }) => modules))];
  }

  private async newImports(language: Language, tree: string): Promise<{ path: string; modules: string[] }[]> {
    const { snapshots } = this.project.parts;
    const changes = await snapshots.changes(await this.project.base(), tree);
    const own = changes.filter(({ path, after }) => after && language.role(path) && language.grammar(path));
    return Array.fromAsync(own, async ({ path, before, after }) => {
      const [old, now] = await Array.fromAsync([before, after], async (version) => {
        const { imports } = await syntaxOf(path, await snapshots.text(version));
        return new Set(imports.map(({ module }) => module));
      });
      return { path, modules: [...now!.difference(old!)] };
    });
  }

  private async install(language: Installing, tree: string): Promise<Synced> {
    const { dir } = (await this.project.commands()).surroundings;
    const { snapshots } = this.project.parts;
    try {
      for (const { path, before, after } of await snapshots.changes(await this.project.base(), tree)) {
        const isEdited = after && language.role(path) === "manifest";
        const why =
          isEdited &&
          language.installer.refusal(path, await snapshots.text(before), await snapshots.text(after));
        if (why)
          throw new Error(`In ${path}, ${why}. Packages come from the registry alone, by name and version.`);
      }
      return await this.inJob(language, tree, async (job, copy) => {
        const { folders = [], created, ...rest } = await language.installer.sync(job);
        const mounts = folders
          .filter((path) => !linkOnTheWay(copy.dir, path) && existsSync(join(copy.dir, path)))
          .map((path): Mount => ({
            source: join(job.folder, "project", path),
            target: join(dir, path),
            access: lstatSync(join(copy.dir, path)).isDirectory() ? "overlay" : "read",
          }));
        for (const { source, target } of mounts) {
          mkdirSync(dirname(source), { recursive: true });
          renameSync(join(copy.dir, relative(dir, target)), source);
        }
        if (rest.paths ?? rest.env)
          mounts.push({ source: job.folder, target: job.folder, access: "overlay" });
        const [left, paths] = await this.recorded(language, tree, copy, created);
        return { packages: { ...rest, mounts }, tree: left, paths };
      });
    } catch (error) {
      if (error instanceof TercetError || this.project.parts.signal?.aborted) throw error;
      return {
        packages: { mounts: [] },
        tree,
        paths: [],
        problem: `The ${language.name} packages could not be installed: ${messageOf(error)}`,
      };
    }
  }

  private async sync(tree: string): Promise<(Synced & { differs: boolean })[]> {
    const files = await this.project.parts.snapshots.files(tree);
    const used = INSTALLING.filter((language) => files.some((path) => language.role(path) === "manifest"));
    return Array.fromAsync(used, async (language) => {
      const keyOf = (differences: string[]): string => [language.name, ...differences].join("\n");
      const differences = await this.differences(language, tree);
      const done = await this.synced.getOrInsertComputed(keyOf(differences), async () => {
        const synced = await this.install(language, tree);
        // The tree that it leaves needs the same packages.
        const settled = Promise.resolve({ ...synced, paths: [] });
        if (synced.paths.length)
          void this.synced.getOrInsert(keyOf(await this.differences(language, synced.tree)), settled);
        return synced;
      });
      return { ...done, differs: differences.length > 0 };
    });
  }

  /** What commands on `tree` need, and why part of it may be missing. */
  async of(tree: string): Promise<TreePackages & { problems: string[] }> {
    const all = await this.sync(tree);
    const packages = all.map((synced) => synced.packages);
    const paths = Map.groupBy(
      packages.flatMap((each) => Object.entries(each.paths ?? {})),
      ([name]) => name,
    );
    return {
      mounts: packages.flatMap(({ mounts }) => mounts),
      ports: packages.flatMap(({ ports = [] }) => ports),
      env: Object.assign({}, ...packages.map(({ env }) => env)),
      paths: Object.fromEntries(
        [...paths].map(([name, entries]) => [name, entries.flatMap(([, folders]) => folders)]),
      ),
      problems: all.flatMap(({ problem }) => problem ?? []),
    };
  }

  /** Installs what a model's edits to the manifests ask for. Lock files are the package manager's to write, not a model's. */
  async settle(draft: string, start: string): Promise<Settled> {
    const { snapshots } = this.project.parts;
    const locks = (await snapshots.changedPaths(start, draft)).filter((path) => roleOf(path) === "lock");
    let tree = await snapshots.graft(draft, start, locks);
    const problems: string[] = [];
    for (const synced of (await this.sync(tree)).filter(({ differs }) => differs)) {
      tree = await snapshots.graft(tree, synced.tree, synced.paths);
      if (synced.problem) problems.push(synced.problem);
    }
    return { tree, problems };
  }

  /** Records `npm:express`, `pip:pandas` and the like, each in the manifest nearest to the files `near`, and installs them. */
  async add(base: string, declared: string[], near: string[]): Promise<Settled> {
    const { snapshots, signal } = this.project.parts;
    const problems: string[] = [];
    let tree = base;
    for (const dependency of declared) {
      const files = await snapshots.files(tree);
      const manifestsOf = (language: Language): { dir: string }[] =>
        files.filter((path) => language.role(path) === "manifest").map((path) => ({ dir: dirname(path) }));
      const [, prefix, named = ""] = /^(\w+): *(.*)$/s.exec(dependency.trim()) ?? [];
      const stated = INSTALLING.find(({ installer }) => installer.prefix === prefix);
      const language = stated ?? INSTALLING.find((each) => manifestsOf(each).length);
      const spec = stated ? named : dependency.trim();
      try {
        if (!language?.installer.spec.test(spec))
          throw new Error("it is not of the form npm:name, pip:name, go:path, cargo:name or maven:g:a:v");
        const manifests = manifestsOf(language).sort((a, b) => a.dir.length - b.dir.length);
        const { dir = "." } =
          ownerOf(near.find((path) => language.role(path)) ?? ".", manifests) ?? manifests[0] ?? {};
        const [added] = await this.inJob(language, tree, async (job, copy) =>
          this.recorded(language, tree, copy, await language.installer.add(job, spec, dir)),
        );
        const synced = (await this.sync(added)).filter(({ differs }) => differs);
        const problem = synced.find((each) => each.problem)?.problem;
        if (problem) throw new Error(problem);
        tree = added;
        for (const { tree: left, paths } of synced) tree = await snapshots.graft(tree, left, paths);
      } catch (error) {
        if (error instanceof TercetError || signal?.aborted) throw error;
        problems.push(`${dependency} could not be installed: ${messageOf(error)}`);
      }
    }
    return { tree, problems };
  }

  /** The new imports of a tree that work only because a package happens to be installed. */
  async undeclared(tree: string): Promise<string[]> {
    const found: string[] = [];
    for (const language of INSTALLING.filter(({ installer }) => "undeclared" in installer)) {
      for (const { path, modules } of (await this.newImports(language, tree)).filter(
        (file) => file.modules.length,
      )) {
        using view = await this.project.view(tree);
        const names = await language.installer.undeclared!(modules, path, view);
        found.push(
          ...names.map((name) => `${path} imports ${name}, which no manifest declares. Add it there.`),
        );
      }
    }
    return found;
  }
}
