import { hash } from "node:crypto";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Copy } from "../services/workspace/copy.ts";
import { linkOnTheWay } from "../services/workspace/paths.ts";
import {
  type Build,
  type Entry,
  entryOf,
  PlacedFiles,
  Shelf,
  shelvesIn,
  sweepShelves,
  walk,
} from "../services/workspace/shelf.ts";
import { EMPTY_TREE, projectKey } from "../services/workspace/snapshots.ts";
import type { Check } from "../state/project.ts";
import { checksIn } from "./components.ts";
import { languageOf, roleOf } from "./files.ts";
import type { Keeps, Language } from "./language.ts";
import { LANGUAGES, METERS, runnerNamed } from "./languages/index.ts";
import type { Project } from "./project.ts";
import { viewOf } from "./view.ts";

/** With more changed files than this, it is cheaper to bring the kept build up to date than to catch up on every tree. */
const MAX_DRIFT = 20;
const KEEPS = LANGUAGES.flatMap(({ toolchain }) => toolchain.keeps ?? []);
const inCache = (keeps: Keeps[]): string[] =>
  keeps.flatMap(({ cache = [] }) => cache.map((name) => `cache/${name}`));
const IN_CACHE = inCache(KEEPS);
const IN_TREE = KEEPS.flatMap(({ tree = [] }) => tree);

/** A job, as far as it bears on what is built. */
export interface Building {
  check: Check;
  measure?: string[];
  /** For a job that is run only to fill the cache: where its build goes, and whose it is. */
  warms?: { shelf: Shelf; label: string };
}

interface Held {
  placed: PlacedFiles;
  /** What the copy's cache was last filled with. */
  from?: Build;
  /** Whose commands, on which tree, may build on what has been added since. */
  owner?: string;
}

const nameOf = ({ dir, setup, command }: Check): string => JSON.stringify([dir, setup, command]);
const isBuiltApart = (path: string): boolean =>
  METERS.some((meter) => meter.buildsApart && meter.takes(path));
const labelOf = ({ check, measure }: Building): string =>
  nameOf(check) + (measure?.some(isBuiltApart) ? " measured" : "");
const isListing = (path: string): boolean => ["manifest", "lock"].includes(roleOf(path) ?? "");
const holds = (folder: string, path: string): boolean => `${path}/`.startsWith(`${folder}/`);
const latest = (times: Iterable<number>): number => Iterator.from(times).reduce((a, b) => Math.max(a, b), 0);

/**
 * A run's build caches. The store keeps what the project's own checks built on a base. Every command starts from
 * that, and what it adds serves only the same user's commands on the same tree.
 */
export class Caches {
  private readonly project: Project;
  private readonly stored: Shelf;
  /** Where builds of the base go. */
  private readonly shelf: Shelf;
  /** For each check and set of manifests that differ from the base's: a build with their packages in it. */
  private readonly layers = new Map<string, Shelf>();
  private readonly warmed = new Map<string, Promise<unknown>>();
  private readonly held = new WeakMap<Copy, Held>();
  private readonly stamps = new Map<string | undefined, number>();
  private swept?: Promise<unknown>;
  private borrowed?: Promise<Build | undefined>;

  constructor(project: Project) {
    this.project = project;
    const { home, workDir, spec } = project.parts;
    this.stored = new Shelf(join(shelvesIn(home), projectKey(spec.dir)));
    // The repair of a check begins from a tree that has a model's tests in it.
    const isModels = spec.graph !== "check" && spec.baseTree !== spec.givenTree;
    this.shelf = isModels ? new Shelf(join(workDir, "layer-base")) : this.stored;
  }

  private async kept(): Promise<Build | undefined> {
    await (this.swept ??= sweepShelves(this.project.parts.home).catch(() => {}));
    return (
      this.shelf.read() ?? this.stored.read() ?? (this.borrowed ??= this.borrow().catch(() => undefined))
    );
  }

  /** What the user's own builds have left in their folder, as a build of no tree. */
  private async borrow(): Promise<Build | undefined> {
    const { snapshots, spec } = this.project.parts;
    const files = await snapshots.files(await this.project.base());
    const entries = new Map<string, Entry>();
    for (const { from, to, takes } of KEEPS.flatMap((keeps) => keeps.borrows?.(spec.dir, files) ?? []))
      if (!linkOnTheWay(spec.dir, from))
        for (const [path, stats] of walk(join(spec.dir, from), ".", (inner) => takes(join(inner))))
          entries.getOrInsert(join("cache", to, path), entryOf(join(spec.dir, from, path), stats));
    const empty = {
      id: "",
      tree: EMPTY_TREE,
      top: "",
      times: new Map(),
      checks: new Map(),
      isPrivate: false,
    };
    return entries.size ? { ...empty, entries: new Map([["cache", {}], ...entries]) } : undefined;
  }

  /** A check that a candidate's files led to is not the user's, whatever tree it runs on. */
  private async isUsers(check: Check): Promise<boolean> {
    if (check.origin === "user") return this.project.parts.spec.checks.includes(check.command);
    const key = (one: Check): string => JSON.stringify([nameOf(one), one.env, one.services]);
    return checksIn(await this.project.components()).some((own) => key(own) === key(check));
  }

  private async layerFor(tree: string, check: Check): Promise<{ key: string; paths: string[] }> {
    const language = LANGUAGES.find(({ runners }) => runners.includes(runnerNamed(check.runner)));
    const changes = await this.project.parts.snapshots.changes(await this.project.base(), tree);
    const own = changes.filter(({ path }) => isListing(path) && languageOf(path) === language);
    return { key: hash("sha256", JSON.stringify([check, own])), paths: own.map(({ path }) => path) };
  }

  /** The base with the manifests of `tree`, and its new source files empty: all of its packages, and none of its code. */
  private async withPackagesOf(tree: string, manifests: string[]): Promise<string> {
    const { snapshots, copies } = this.project.parts;
    const base = await this.project.base();
    using copy = await copies.lease("reading", await snapshots.graft(base, tree, manifests));
    for (const { path, before } of await snapshots.changes(base, tree))
      if (!before && roleOf(path) === "source") copy.write(path, "");
    return await copy.snapshot();
  }

  /** Builds, by `run`, what a job on `tree` would otherwise have to build again on every tree. */
  async warmUp(
    tree: string,
    job: Building,
    run: (tree: string, job: Building) => Promise<unknown>,
  ): Promise<void> {
    const { snapshots, workDir } = this.project.parts;
    const { building } = runnerNamed(job.check.runner);
    const [base, label] = [await this.project.base(), labelOf(job)];
    if (!building) return;
    if (tree === base) return void this.warmed.getOrInsert(label, Promise.resolve());
    const check = { ...job.check, command: await building.command(job.check.command) };
    await this.warmed.getOrInsertComputed(label, async () => {
      const last = (await this.kept())?.checks.get(label);
      const drift = last && (await snapshots.changedPaths(last, base).catch(() => undefined));
      if (drift && drift.length <= MAX_DRIFT && !drift.some(isListing)) return;
      const measure = job.measure?.some(isBuiltApart)
        ? (await snapshots.files(base)).filter(isBuiltApart)
        : [];
      if (await this.isUsers(job.check))
        await run(base, { check, measure: measure.slice(0, 1), warms: { shelf: this.shelf, label } });
    });
    const { key, paths } = await this.layerFor(tree, job.check);
    if (!paths.length) return;
    await this.warmed.getOrInsertComputed(key, async () => {
      const warms = { shelf: this.layers.getOrInsert(key, new Shelf(join(workDir, `layer-${key}`))), label };
      if (building.runsNoCode)
        await run(tree, { check: { ...check, setup: undefined, services: undefined }, warms });
      else await run(await this.withPackagesOf(tree, paths), { check, warms });
    });
  }

  /** Readies a copy for a job. What it gives is to be called if the job's command has come to its own end. */
  async forJob(copy: Copy, job: Building): Promise<() => Promise<void>> {
    const { check, warms } = job;
    const isOwn = !warms && copy.tree === (await this.project.base()) && (await this.isUsers(check));
    const shelf = isOwn ? this.shelf : warms?.shelf;
    const layer = shelf ? undefined : this.layers.get((await this.layerFor(copy.tree, check)).key);
    const trust = await this.fill(copy, async () => layer?.read() ?? this.kept(), Boolean(shelf));
    const { tree } = copy;
    return async () => {
      trust();
      if (shelf) await this.keep(copy, shelf, warms?.label ?? labelOf(job), check.envFiles);
      else if (copy.tree === tree) copy.lasting = IN_TREE.map((name) => `**/${name}/`);
    };
  }

  /** The same for a question of Tercet's own. Few need a build, and a large one is slow to copy. */
  async forQuestion(copy: Copy, builds: boolean): Promise<() => Promise<void>> {
    const isKept = builds && copy.tree === (await this.project.base());
    const trust = await this.fill(copy, async () => (builds ? this.kept() : undefined), isKept);
    return async () => (isKept ? this.keep(copy, this.shelf, "") : trust());
  }

  /** Readies a copy for a command that may not see secrets, unless its lease has had that done. */
  async forCommand(copy: Copy): Promise<void> {
    const shown = (): Promise<Build | undefined> =>
      this.kept().then((build) => (build?.isPrivate ? undefined : build));
    if (copy.isFilled) return;
    const trust = await this.fill(copy, shown, false);
    trust();
  }

  /**
   * A compiler that is killed leaves half a file, which looks up to date. So the next lease starts from `newest` again,
   * unless what this gives has been called.
   */
  private async fill(
    copy: Copy,
    newest: () => Promise<Build | undefined>,
    isKept: boolean,
  ): Promise<() => void> {
    const held = this.held.getOrInsertComputed(copy, () => ({ placed: new PlacedFiles(copy.folder) }));
    const top = (await this.project.commands()).topOf(copy);
    const owner = isKept ? undefined : copy.purpose;
    copy.isFilled = copy.touched = true;
    // Another run may replace a build while it is being copied.
    for (let attempt = 1; ; attempt++) {
      const from = attempt < 3 ? await newest() : undefined;
      const goesOn = owner && owner === held.owner && from?.id === held.from?.id;
      Object.assign(held, { from, owner: undefined });
      try {
        const entries = from ? await this.usable(from, copy, top) : new Map();
        if (!goesOn) {
          await copy.forget();
          await held.placed.weed(entries);
          await held.placed.add(entries, "cache");
          if (from || isKept) await this.setTimes(copy, from, top);
        }
        await held.placed.add(entries, "tree");
        return () => void (held.owner = owner);
      } catch (error) {
        if (!from) throw error;
        await copy.removeOutput(isOutput);
        if ((error as NodeJS.ErrnoException).code !== "ENOSPC")
          for (const shelf of [this.shelf, this.stored, ...this.layers.values()]) shelf.discard(from);
        if (!from.id) this.borrowed = Promise.resolve(undefined);
      }
    }
  }

  /** The part of a build that is right for this copy. Output in a tree names the folder that it was made in. */
  private async usable(
    { entries, tree, top: made }: Build,
    copy: Copy,
    top: string,
  ): Promise<Map<string, Entry>> {
    const { snapshots } = this.project.parts;
    const unfit = made === top ? [] : ["tree", ...inCache(KEEPS.filter(({ staysPut }) => staysPut))];
    const changed = [...(await snapshots.changedPaths(tree, copy.tree)), ...copy.written];
    const view = viewOf({
      files: await snapshots.files(copy.tree),
      text: (path) => copy.text(path),
      ask: async () => undefined,
    });
    try {
      unfit.push(
        ...KEEPS.flatMap((keeps) => keeps.outdated?.(changed, view) ?? []).map((path) => `tree/${path}`),
      );
    } catch {
      // A manifest does not parse.
      unfit.push("tree");
    }
    return new Map(entries.entries().filter(([path]) => !unfit.some((folder) => holds(folder, path))));
  }

  /**
   * Compilers go by times. A file that `build` was made from gets the time that it had then. Any other gets one that
   * is later than all of the build, and in a second of its own, since Python compares only seconds.
   */
  private async setTimes(copy: Copy, build: Build | undefined, top: string): Promise<void> {
    const { snapshots } = this.project.parts;
    const files = await snapshots.files(copy.tree);
    if (!files.some((path) => goesByTime(languageOf(path)))) return;
    const times = new Map(build?.top === top ? build.times : []);
    const changed = times.size ? await snapshots.changedPaths(build!.tree, copy.tree) : [];
    const readers = KEEPS.flatMap((keeps) => keeps.readers?.(changed, files) ?? []);
    for (const path of [...changed, ...readers]) times.delete(path);
    const stamp = this.stamps.getOrInsertComputed(build?.id, () =>
      latest([
        Date.now() - 1000,
        (Math.floor(latest(build?.times.values() ?? []) / 1000) + 1) * 1000,
        latest(build?.entries.values().map(({ time = 0 }) => time + 1) ?? []),
      ]),
    );
    if (stamp > Date.now() + 1000) throw new Error("The clock has been put back");
    if (stamp > Date.now()) await sleep(stamp - Date.now());
    await copy.setTimes(new Map(files.map((path) => [path, times.get(path) ?? stamp])), stamp);
  }

  /** A cache that cannot be kept only costs time. */
  private keep(copy: Copy, shelf: Shelf, label: string, envFiles: string[] = []): Promise<void> {
    const isSecret = envFiles.length + this.project.parts.secrets.hiddenFiles.length > 0;
    return this.store(copy, shelf, label, isSecret).catch(() => {});
  }

  private async store(copy: Copy, shelf: Shelf, label: string, isSecret: boolean): Promise<void> {
    const { placed, from } = this.held.get(copy)!;
    const isKept = (path: string): boolean => IN_CACHE.some((name) => holds(name, path) || holds(path, name));
    const found = new Map([
      ...walk(copy.folder, "cache", isKept),
      ...(await copy.output(isOutput)).flatMap((path) => [
        ...walk(copy.folder, join("tree", path), isOutput),
      ]),
    ]);
    if (found.size < 2) return;
    // What was borrowed is still the user's, who may remove it.
    const own = from?.id ? from.entries : new Map<string, Entry>();
    const changed = found
      .entries()
      .filter(([path, stats]) => !own.has(path) || !placed.untouched(path, stats));
    const top = (await this.project.commands()).topOf(copy);
    const times = copy.times((path) => goesByTime(languageOf(path)) ?? true);
    await shelf.put(
      new Map(changed.map(([path, stats]) => [path, entryOf(join(copy.folder, path), stats)])),
      (current, stored) => {
        const isBeside =
          current?.tree === copy.tree &&
          current.top === top &&
          times.entries().every(([path, time]) => current.times.get(path) === time);
        // Another check on the same files is joined. A build of other files has made this one's start obsolete.
        if (current && !isBeside && current.id !== from?.id) return undefined;
        const start = isBeside ? current : from?.id ? from : undefined;
        const staying = [...(start?.entries ?? [])].filter(([path]) => found.has(path) || !own.has(path));
        for (const [path, entry] of stored) placed.note(path, entry);
        return {
          tree: copy.tree,
          top,
          times,
          entries: new Map([...staying, ...stored]),
          checks: new Map(start?.checks).set(label, copy.tree),
          isPrivate: isSecret || Boolean(start?.isPrivate || from?.isPrivate),
        };
      },
    );
  }
}

function goesByTime(language: Language | undefined): boolean | undefined {
  return language && Boolean(language.toolchain.keeps?.goesByTime);
}

/** Whether a path lies in a folder that is kept, or is the folder around one. */
function isOutput(path: string): boolean {
  return IN_TREE.some(
    (name) => `/${path}/`.includes(`/${name}/`) || `/${path}`.endsWith(`/${dirname(name)}`),
  );
}
