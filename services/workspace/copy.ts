import { randomUUID } from "node:crypto";
import {
  lstatSync,
  lutimesSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  type Stats,
  writeFileSync,
} from "node:fs";
import { dirname, join, relative } from "node:path";
import { IS_MAC } from "../platform.ts";
import { runProcess } from "../process.ts";
import { decodeText } from "../text-file.ts";
import { git, joinNul, splitNul } from "./git.ts";
import { isInside, isSecret, linkOnTheWay } from "./paths.ts";
import { realPath } from "./places.ts";
import { Seen } from "./seen.ts";
import { EMPTY_TREE, type Snapshots } from "./snapshots.ts";

const MAX_FILE_BYTES = 64 * 2 ** 20;

/** Checks may leave read-only folders behind, as Go's caches do. */
export async function removeFolder(folder: string): Promise<void> {
  try {
    rmSync(folder, { recursive: true, force: true });
  } catch {
    await runProcess("chmod", ["-R", "u+rwX", folder]);
    rmSync(folder, { recursive: true, force: true });
  }
}

/** A private working folder for one tree at a time. Git's files lie outside it, out of a model's reach. */
export class Copy {
  readonly dir: string;
  /** Build caches, which `Caches` fills for each lease. */
  readonly cacheDir: string;
  private readonly index: string;
  /** What it held at the last reset or snapshot. */
  tree: string = EMPTY_TREE;
  readonly written = new Set<string>();
  private readonly unsaved = new Set<string>();
  /** What the holder has been shown since the last reset. */
  seen: Seen = new Seen();
  /** The `.git` of each repository that a command has made since the last reset. No tree can hold one. */
  readonly repositories = new Set<string>();
  /** Set once a command has run here, after which any file may differ. */
  touched = false;
  /** Whether any command has ever run here. */
  hasRun = false;
  /** Who has leased it, and for which tree. */
  purpose = "";
  /** Whether its cache has been readied since the last reset. */
  isFilled = false;
  /** Patterns of the output that outlasts a reset for the same purpose. */
  lasting: string[] = [];
  /** Whether such output is there. */
  private hasLasted = false;
  /** The ctime of each file that has been given a time. */
  private readonly dated = new Map<string, number>();
  private readonly snapshots: Snapshots;
  readonly folder: string;

  constructor(snapshots: Snapshots, folder: string) {
    this.snapshots = snapshots;
    this.folder = folder;
    this.dir = join(folder, "tree");
    this.cacheDir = join(folder, "cache");
    this.index = join(folder, "index");
    for (const path of [this.dir, this.cacheDir]) mkdirSync(path, { recursive: true, mode: 0o700 });
  }

  private git(args: string[], input?: string): Promise<Buffer> {
    return git(this.snapshots.gitDir, args, { index: this.index, workTree: this.dir, input });
  }

  /** Makes the folder hold exactly `tree`. */
  async reset(tree: string, purpose: string = ""): Promise<this> {
    const isDirty = this.touched || this.unsaved.size > 0 || this.hasLasted;
    const spared = isDirty && purpose === this.purpose ? this.lasting : [];
    [this.purpose, this.lasting, this.hasLasted] = [purpose, [], spared.length > 0];
    this.seen = new Seen();
    this.isFilled = false;
    for (const paths of [this.written, this.unsaved, this.repositories]) paths.clear();
    if (tree === this.tree && !isDirty) return this;
    try {
      if (isDirty) await this.git(["clean", "-ffdxq", ...spared.map((pattern) => `--exclude=${pattern}`)]);
      if (isDirty) this.exposeChanges();
      await this.checkOut(tree);
    } catch {
      await Promise.all([this.dir, this.index].map(removeFolder));
      mkdirSync(this.dir);
      await this.checkOut(tree);
    }
    this.touched = false;
    return this;
  }

  /** Goes from the last snapshot to `tree`, and leaves other files alone. */
  async checkOut(tree: string): Promise<void> {
    await this.git(["read-tree", "--reset", "-u", tree]);
    this.tree = tree;
  }

  /** Gives the tree's files these times. A file that has been written gets one that is no earlier than `written`. */
  async setTimes(times: Map<string, number>, written: number): Promise<void> {
    const now = Math.max(written, Date.now());
    let isStale = false;
    this.dated.clear();
    for (const [path, time] of new Map([
      ...times,
      ...this.written.values().map((own) => [own, now] as const),
    ])) {
      const file = join(this.dir, path);
      let stats = lstatSync(file, { throwIfNoEntry: false });
      if (stats && Math.round(stats.mtimeMs) !== time) {
        lutimesSync(file, time / 1000, time / 1000);
        [stats, isStale] = [lstatSync(file), true];
      }
      if (stats) this.dated.set(path, stats.ctimeMs);
    }
    if (isStale) await this.git(["update-index", "-q", "--ignore-missing", "--refresh"]);
  }

  /** The times that those files have now. */
  times(isWanted: (path: string) => boolean): Map<string, number> {
    const timeOf = (path: string): number => Math.round(lstatSync(join(this.dir, path)).mtimeMs);
    return new Map(
      this.dated
        .keys()
        .filter(isWanted)
        .map((path) => [path, timeOf(path)]),
    );
  }

  /** Git compares whole seconds, and so can miss a change to an old file whose time was then put back. */
  private exposeChanges(): void {
    for (const [path, ctime] of this.dated) {
      const stats = this.statOf(path);
      const isHidden = stats && stats.ctimeMs !== ctime && stats.mtimeMs < stats.ctimeMs;
      if (isHidden && !linkOnTheWay(this.dir, dirname(path)))
        lutimesSync(join(this.dir, path), new Date(), new Date());
    }
  }

  private statOf(path: string): Stats | undefined {
    try {
      return lstatSync(join(this.dir, path));
    } catch {
      return undefined;
    }
  }

  /** The folders that are not the tree's, of those that `isWanted`. */
  async output(isWanted: (folder: string) => boolean): Promise<string[]> {
    const paths = splitNul(await this.git(["ls-files", "-z", "--others", "--directory"]));
    return paths.flatMap((path) => (path.endsWith("/") ? path.slice(0, -1) : [])).filter(isWanted);
  }

  /** Removes what has outlasted the reset. */
  async forget(): Promise<void> {
    if (this.hasLasted) await this.git(["clean", "-ffdxq"]);
    this.hasLasted = false;
  }

  async removeOutput(isWanted: (folder: string) => boolean): Promise<void> {
    for (const folder of await this.output(isWanted)) await removeFolder(join(this.dir, folder));
  }

  /** Git does not look into a repository within the folder, so its `.git` is set aside meanwhile. */
  private async listChanged(): Promise<string[]> {
    const paths = splitNul(
      await this.git(["ls-files", "-z", "--modified", "--others", "--exclude-standard"]),
    );
    const nested = paths.find((path) => path.endsWith("/") && !path.includes("\uFFFD"));
    if (!nested) return paths;
    this.repositories.add(`${nested}.git`);
    const [own, aside] = [join(this.dir, nested, ".git"), join(this.folder, randomUUID())];
    renameSync(own, aside);
    return this.listChanged().finally(() => renameSync(aside, own));
  }

  /** What the folder holds beyond the last snapshot, bar caches and the empty files that the sandbox mounts on. */
  async unstored(...flags: string[]): Promise<string[]> {
    const byProducts = `--exclude-from=${join(this.snapshots.gitDir, "info/exclude")}`;
    const args = ["ls-files", "-z", "--others", "--modified", "--no-empty-directory", byProducts, ...flags];
    return splitNul(await this.git(args)).filter(
      (path) => lstatSync(join(this.dir, path), { throwIfNoEntry: false })?.size !== 0,
    );
  }

  /** The files of the tree that were changed or deleted since the last reset or snapshot. */
  async modified(): Promise<string[]> {
    this.exposeChanges();
    const entries = splitNul(
      await this.git(["ls-files", "-z", "-t", "--modified", "--others", "--directory"]),
    );
    // A command that left no trace spares the next reset a pass over the whole tree.
    if (!entries.length) this.touched = false;
    return entries.filter((entry) => entry.startsWith("C ")).map((entry) => entry.slice(2));
  }

  /** Stores what the folder holds now, or only `paths` of it. Ignored files count only if written on purpose. */
  async snapshot(paths?: string[]): Promise<string> {
    const changed = paths ?? [...this.unsaved, ...(this.touched ? await this.listChanged() : [])];
    const entries = [...new Set(changed)].filter((path) => !path.endsWith("/") && !isSecret(path));
    if (!entries.length) return this.tree;
    // What is left out of the snapshot is still in the folder.
    this.touched ||= paths !== undefined;
    const kept = entries.filter((path) => this.canStore(path));
    const gone = entries.filter((path) => !this.canStore(path));
    if (gone.length) await this.git(["update-index", "--force-remove", "-z", "--stdin"], joinNul(gone));
    if (kept.length) await this.git(["update-index", "--add", "--replace", "-z", "--stdin"], joinNul(kept));
    this.unsaved.clear();
    return (this.tree = await this.snapshots.writeTree(this.index));
  }

  /** Files, and links that stay inside the tree. */
  private canStore(path: string): boolean {
    try {
      const stats = lstatSync(join(this.dir, path));
      if (linkOnTheWay(this.dir, dirname(path))) return false;
      return stats.isFile() || (stats.isSymbolicLink() && this.resolve(path) !== path);
    } catch {
      return false;
    }
  }

  /** Follows links, as long as they stay inside the tree. On macOS, `readme.md` is the `README.md` that is there. */
  resolve(path: string): string {
    const link = linkOnTheWay(this.dir, path);
    if (!link) return IS_MAC ? relative(realPath(this.dir), realPath(join(this.dir, path))) || path : path;
    const root = realpathSync(this.dir);
    let target = "/";
    try {
      target = realpathSync(join(root, link));
    } catch {
      // A dangling link is refused like one that leads out.
    }
    if (!isInside(root, target)) throw new Error(`${link} is a link that leads out of the project.`);
    return this.resolve(join(relative(root, target), relative(link, path)));
  }

  /** The file's bytes, or nothing if it does not exist. */
  read(path: string): Buffer | undefined {
    const file = join(this.dir, this.resolve(path));
    const stats = lstatSync(file, { throwIfNoEntry: false });
    if (!stats) return undefined;
    if (!stats.isFile()) throw new Error(`${path} is not a file. Use search to look into a folder.`);
    if (stats.size > MAX_FILE_BYTES) throw new Error(`${path} is over ${MAX_FILE_BYTES / 2 ** 20} MiB.`);
    return readFileSync(file);
  }

  /** For the harness's own lookups, where a file that cannot be read is as good as empty. */
  text(path: string): string {
    try {
      return decodeText(this.read(path) ?? Buffer.alloc(0));
    } catch {
      return "";
    }
  }

  /** Whether `path`, or any file, was written since the last reset. */
  hasWritten(path?: string): boolean {
    return path ? this.written.has(path) : this.written.size > 0;
  }

  write(path: string, bytes: Buffer | string): void {
    const real = this.resolve(path);
    const file = join(this.dir, real);
    const old = lstatSync(file, { throwIfNoEntry: false });
    if (old?.isFile() === false) throw new Error(`${path} is not a file.`);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, bytes, { mode: bytes.indexOf("#!") === 0 ? 0o777 : 0o666 });
    // Python takes a file of the same second and size for the one that it has compiled.
    const nextSecond = old && this.isFilled ? Math.floor(old.mtimeMs / 1000) + 1 : 0;
    if (nextSecond * 1000 > lstatSync(file).mtimeMs) lutimesSync(file, nextSecond, nextSecond);
    this.written.add(real);
    this.unsaved.add(real);
  }
}
