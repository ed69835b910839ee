import { randomUUID } from "node:crypto";
import {
  constants,
  copyFileSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  statfsSync,
  type Stats,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { copyFile, readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { z } from "zod";
import { entriesOf } from "../sandbox/host-view.ts";
import { removeFolder } from "./copy.ts";
import { linkOnTheWay, statOf } from "./paths.ts";

const OPEN_FOLDER = 0o700;
const DAY_MS = 86_400_000;
const MAX_AGE_MS = 14 * DAY_MS;
const MAX_BYTES = 10 * 2 ** 30;
const SPARE_BYTES = 2 ** 29;
/** The type of a file system where a write through a memory map leaves a file's times as they were. */
const TMPFS = 0x01021994;

/** A file whose bytes lie at `source`, a link, or else a folder. */
const Entry = z.object({ source: z.string(), size: z.int(), time: z.int(), link: z.string() }).partial();
export type Entry = z.infer<typeof Entry>;
const mapOf = <T>(value: z.ZodType<T>): z.ZodType<Map<string, T>> =>
  z.array(z.tuple([z.string(), value])).transform((pairs) => new Map(pairs));

/** What commands left in a working copy, and what they made it from. Its files never change. */
export interface Build {
  id: string;
  tree: string;
  /** The project's folder as they saw it. */
  top: string;
  /** The times that the tree's files had. */
  times: Map<string, number>;
  /** By path from the copy's own folder, each folder before what it holds. */
  entries: Map<string, Entry>;
  /** The tree on which each check last ran. */
  checks: Map<string, string>;
  /** Whether they could read secrets. */
  isPrivate: boolean;
}
const Build: z.ZodType<Build> = z.object({
  id: z.string(),
  tree: z.string(),
  top: z.string(),
  times: mapOf(z.int()),
  entries: mapOf(Entry),
  checks: mapOf(z.string()),
  isPrivate: z.boolean(),
});

const timeOf = (stats: Stats): number => Math.floor(stats.mtimeMs + 0.01);

/** `path` and what lies in it, bar the folders that `enters` turns down. No link is followed. */
export function* walk(
  root: string,
  path: string,
  enters: (path: string) => boolean = () => true,
): Generator<[string, Stats]> {
  const stats = statOf(join(root, path));
  if (!stats || !enters(path)) return;
  yield [path, stats];
  // The caller may have removed it by now.
  if (stats.isDirectory() && statOf(join(root, path)))
    for (const name of readdirSync(join(root, path))) yield* walk(root, `${path}/${name}`, enters);
}

export function entryOf(source: string, stats: Stats): Entry {
  if (stats.isSymbolicLink()) return { link: readlinkSync(source) };
  return stats.isFile() ? { source, size: stats.size, time: timeOf(stats) } : {};
}

/** A clone where the file system can make one. It throws if the file is not what the entry says. */
async function duplicate({ source = "", size = 0, time = 0 }: Entry, target: string): Promise<void> {
  const flags = constants.COPYFILE_FICLONE | constants.COPYFILE_EXCL;
  if (size > 2 ** 20) await copyFile(source, target, flags);
  else copyFileSync(source, target, flags);
  const stats = lstatSync(source);
  if (stats.size !== size || timeOf(stats) !== time) throw new Error(`${source} has changed`);
  utimesSync(target, time / 1000, time / 1000);
}

/** A build's files in one working copy. A command cannot set a file's ctime, so that tells which ones it has touched. */
export class PlacedFiles {
  private readonly folder: string;
  private readonly files = new Map<string, { entry: Entry; ctime: number }>();

  constructor(folder: string) {
    this.folder = folder;
  }

  untouched(path: string, stats: Stats): Entry | undefined {
    const known = this.files.get(path);
    return known?.ctime === stats.ctimeMs ? known.entry : undefined;
  }

  note(path: string, entry: Entry): void {
    this.files.set(path, { entry, ctime: lstatSync(join(this.folder, path)).ctimeMs });
  }

  /** Takes out of the cache whatever is not just as `entries` have it. */
  async weed(entries: Map<string, Entry>): Promise<void> {
    const cache = join(this.folder, "cache");
    try {
      if (!entries.size || statfsSync(cache).type === TMPFS) throw new Error("Nothing can stay");
      for (const [path, stats] of walk(this.folder, "cache")) {
        const { source, link } = entries.get(path) ?? { link: "" };
        const stays = source
          ? this.untouched(path, stats)?.source === source
          : link === undefined && (stats.mode & OPEN_FOLDER) === OPEN_FOLDER && stats.isDirectory();
        if (!stays) rmSync(join(this.folder, path), { recursive: true });
      }
    } catch {
      await removeFolder(cache);
    }
    mkdirSync(cache, { recursive: true, mode: 0o700 });
  }

  /** Adds the entries of the cache, or those of the tree. A folder of output needs the one that it was made in, and room. */
  async add(entries: Map<string, Entry>, part: "cache" | "tree"): Promise<void> {
    const folders = new Set<string>();
    for (const [path, entry] of entries) {
      if (!path.startsWith(part)) continue;
      const [target, parent] = [join(this.folder, path), dirname(path)];
      const hasPlace = entries.has(parent)
        ? folders.has(parent)
        : !linkOnTheWay(this.folder, parent) && statOf(join(this.folder, parent))?.isDirectory();
      if (!hasPlace) continue;
      const present = statOf(target);
      if (present) {
        if (part === "cache" && present.isDirectory()) folders.add(path);
      } else if (entry.source) {
        await duplicate(entry, target);
        this.note(path, entry);
      } else if (entry.link) symlinkSync(entry.link, target);
      else {
        mkdirSync(target, 0o700);
        folders.add(path);
      }
    }
  }
}

/** Holds one build. Its list is replaced in one step, after its files are written, so a half-made one is never seen. */
export class Shelf {
  private readonly folder: string;
  private readonly list: string;
  private last?: { version: string; build?: Build };

  constructor(folder: string) {
    this.folder = folder;
    this.list = join(folder, "build.json");
  }

  read(): Build | undefined {
    try {
      const { ino, ctimeMs } = lstatSync(this.list);
      const version = `${ino} ${ctimeMs}`;
      if (this.last?.version !== version)
        this.last = { version, build: Build.parse(JSON.parse(readFileSync(this.list, "utf8"))) };
      return this.last.build;
    } catch {
      return undefined;
    }
  }

  /** Forgets a build whose files are not all there. */
  discard({ id }: Build): void {
    if (this.read()?.id === id) rmSync(this.list, { force: true });
  }

  /** Copies files in. `update` is then given the build as it is by now, and their new entries, and gives the next. */
  async put(
    entries: Map<string, Entry>,
    update: (current: Build | undefined, stored: Map<string, Entry>) => Omit<Build, "id"> | undefined,
  ): Promise<void> {
    const id = randomUUID();
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    const { bavail, bsize } = statfsSync(this.folder);
    if (bavail * bsize < bytesIn(entries) + SPARE_BYTES) return;
    if (!statOf(join(this.folder, "begun"))) writeFileSync(join(this.folder, "begun"), "");
    const stored = new Map<string, Entry>();
    let replaced: Build | undefined;
    try {
      for (const [path, entry] of entries) {
        const source = entry.source && join(this.folder, `${id}-${stored.size}`);
        stored.set(path, { ...entry, source });
        if (source) await duplicate(entry, source);
      }
      const next = update((replaced = this.read()), stored);
      if (!next) return;
      const text = JSON.stringify({ ...next, id }, (_, value) => (value instanceof Map ? [...value] : value));
      writeFileSync(join(this.folder, id), text);
      writeFileSync(join(this.folder, "bytes"), String(bytesIn(next.entries)));
      renameSync(join(this.folder, id), this.list);
    } finally {
      this.dropUnlisted(sourcesIn(stored).union(sourcesIn(replaced?.entries)));
    }
  }

  /** Other unlisted files may be those that another process is putting in, until they are old. */
  private dropUnlisted(known: Set<unknown>): void {
    const listed = sourcesIn(this.read()?.entries);
    for (const path of entriesOf(this.folder, /-/).filter((each) => !listed.has(each)))
      if (known.has(path) || (statOf(path)?.ctimeMs ?? 0) < Date.now() - DAY_MS / 24)
        rmSync(path, { force: true });
  }
}

function sourcesIn(entries: Map<string, Entry> = new Map()): Set<unknown> {
  return new Set(entries.values().map(({ source }) => source));
}

function bytesIn(entries: Map<string, Entry>): number {
  return entries.values().reduce((bytes, { size = 0 }) => bytes + size, 0);
}

/** Where a store has its shelves, one for each project. */
export const shelvesIn = (home: string): string => join(home, "caches");

/** Removes the shelves that were begun before `time` or too long ago, and the least recent ones beyond the bound. */
export async function sweepShelves(home: string, time: number = 0): Promise<void> {
  const shelves = entriesOf(shelvesIn(home)).map((folder) => {
    const [begun, bytes] = ["begun", "bytes"].map((name) => statOf(join(folder, name)));
    return { folder, begun: (begun ?? statOf(folder))?.mtimeMs ?? 0, renewed: bytes?.mtimeMs ?? 0 };
  });
  let total = 0;
  for (const { folder, begun } of shelves.sort((a, b) => b.renewed - a.renewed)) {
    const bytes = Number(await readFile(join(folder, "bytes")).catch(() => 0)) || 0;
    if (begun < Math.max(time, Date.now() - MAX_AGE_MS) || total + bytes > MAX_BYTES)
      await removeFolder(folder);
    else total += bytes;
  }
}
