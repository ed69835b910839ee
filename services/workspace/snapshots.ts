import { hash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { git, joinNul, splitNul } from "./git.ts";
import { BY_PRODUCTS, listDocument, listProject } from "./listing.ts";

export const EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
/** The most that one `git read-tree` takes. */
const MAX_TREES_READ = 8;

export interface Version {
  mode: string;
  hash: string;
}

export interface Change {
  path: string;
  before?: Version;
  after?: Version;
}

// The attributes outrank any `.gitattributes` of the project's, so that bytes go in and out unchanged.
const REPOSITORY_FILES = {
  HEAD: "ref: refs/heads/main\n",
  config:
    "[core]\nrepositoryformatversion = 0\ncompression = 1\nquotePath = false\n[checkout]\nworkers = 0\n",
  "info/attributes": "* -text -eol -filter -ident -working-tree-encoding !diff\n",
  "info/exclude": BY_PRODUCTS.join("\n"),
};

/** Paths or test names for a message. */
export function listSome(names: string[]): string {
  return names.slice(0, 10).join(", ") + (names.length > 10 ? ` and ${names.length - 10} more` : "");
}

export function projectKey(dir: string): string {
  return hash("sha256", dir).slice(0, 16);
}

/** A project's trees, in a private git repository in the store. A tree's hash names its exact bytes. */
export class Snapshots {
  readonly gitDir: string;
  private readonly answers = new Map<string, Promise<Buffer>>();
  /** Told of each new tree, so that a shared store can carry it to other machines. */
  readonly onTree: (tree: string) => Promise<void>;

  constructor(home: string, dir: string, onTree: (tree: string) => Promise<void> = async () => {}) {
    this.onTree = onTree;
    this.gitDir = join(home, "projects", projectKey(dir));
    if (existsSync(this.gitDir)) return;
    mkdirSync(join(home, "projects"), { recursive: true, mode: 0o700 });
    const fresh = mkdtempSync(`${this.gitDir}-`);
    for (const folder of ["objects/pack", "refs", "info"])
      mkdirSync(join(fresh, folder), { recursive: true });
    for (const [name, text] of Object.entries(REPOSITORY_FILES)) writeFileSync(join(fresh, name), text);
    try {
      renameSync(fresh, this.gitDir);
    } catch {
      // Another run made it first.
      rmSync(fresh, { recursive: true });
    }
  }

  /** Trees never change, so what git says about them is asked once. */
  private ask(...args: string[]): Promise<Buffer> {
    return this.answers.getOrInsertComputed(args.join("\0"), () => git(this.gitDir, args));
  }

  private async build(fill: (index: string) => Promise<unknown>): Promise<string> {
    const index = join(this.gitDir, `index-${randomUUID()}`);
    try {
      await fill(index);
      return await this.writeTree(index);
    } finally {
      rmSync(index, { force: true });
    }
  }

  async writeTree(index: string): Promise<string> {
    const tree = (await git(this.gitDir, ["write-tree"], { index })).toString().trim();
    await this.onTree(tree);
    return tree;
  }

  /** Stores a folder of the user's as it is on disk, or only one document in it. */
  async capture(folder: string, document?: string): Promise<string> {
    const files = document ? listDocument(folder, document) : await listProject(folder, this.gitDir);
    if (!files.length) return EMPTY_TREE;
    // Calling every file big makes git write one pack, several times faster than a file per object.
    const asOnePack = files.length > 200 ? ["-c", "core.bigFileThreshold=1"] : [];
    const args = [...asOnePack, "update-index", "--add", "--remove", "-z", "--stdin"];
    const store = (part: string[]): Promise<string> =>
      this.build((index) => git(this.gitDir, args, { index, workTree: folder, input: joinNul(part) }));
    const cores = Math.min(availableParallelism(), MAX_TREES_READ, Math.ceil(files.length / 1000));
    if (cores === 1) return store(files);

    // Git hashes on one core, so a large project is stored in parts, which `read-tree` lays over each other.
    const size = Math.ceil(files.length / cores);
    const trees = await Promise.all(
      Array.from({ length: cores }, (_, part) => store(files.slice(part * size, (part + 1) * size))),
    );
    return this.build((index) => git(this.gitDir, ["read-tree", ...trees], { index }));
  }

  async files(tree: string): Promise<string[]> {
    return tree === EMPTY_TREE ? [] : splitNul(await this.ask("ls-tree", "-r", "-z", "--name-only", tree));
  }

  async changes(from: string, to: string): Promise<Change[]> {
    if (from === to) return [];
    const raw = (await this.ask("diff-tree", "-r", "-z", from, to)).toString();
    const version = (mode = "", hash = ""): Version | undefined =>
      mode === "000000" ? undefined : { mode, hash };
    return [...raw.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]+)\0/g)].map((match) => ({
      path: match[5] ?? "",
      before: version(match[1], match[3]),
      after: version(match[2], match[4]),
    }));
  }

  async changedPaths(from: string, to: string): Promise<string[]> {
    return (await this.changes(from, to)).map((change) => change.path);
  }

  /** A unified diff. With `--binary` it is a patch that `git apply` takes. */
  diff(from: string, to: string, ...options: string[]): Promise<Buffer> {
    return this.ask("diff-tree", "-p", from, to, ...options);
  }

  blob(hash: string): Promise<Buffer> {
    return this.ask("cat-file", "blob", hash);
  }

  async text(version: Version | undefined): Promise<string> {
    return version ? (await this.blob(version.hash)).toString() : "";
  }

  /** `onto`, with `paths` as they are in `from`: added, replaced or gone. */
  async graft(onto: string, from: string, paths: string[]): Promise<string> {
    if (!paths.length) return onto;
    const wanted = new Set(paths);
    const all = await this.changes(onto, from);
    const changes = all.filter((change) => wanted.has(change.path));
    if (changes.length === all.length) return from;
    if (!changes.length) return onto;
    const entries = changes.map(
      ({ path, after }) => `${after?.mode ?? 0} ${after?.hash ?? "0".repeat(40)}\t${path}`,
    );
    return this.build(async (index) => {
      await git(this.gitDir, ["read-tree", onto], { index });
      await git(this.gitDir, ["update-index", "--replace", "-z", "--index-info"], {
        index,
        input: joinNul(entries),
      });
    });
  }

  without(tree: string, paths: string[]): Promise<string> {
    return this.graft(tree, EMPTY_TREE, paths);
  }

  /** The objects of `tree` that `known` lacks. */
  pack(tree: string, known: string = EMPTY_TREE): Promise<Buffer> {
    return git(this.gitDir, ["pack-objects", "--revs", "--stdout", "--quiet"], {
      input: `${tree}\n^${known}\n`,
    });
  }

  async unpack(pack: Buffer): Promise<void> {
    await git(this.gitDir, ["index-pack", "--stdin"], { input: pack });
  }
}
