import {
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { TercetError } from "../../state/errors.ts";
import { runProcess } from "../process.ts";
import { tryFileLock } from "../store/sqlite.ts";
import { type Access, recallAccess, rememberAccess } from "./access.ts";
import { linkOnTheWay } from "./paths.ts";
import { type Change, listSome, projectKey, type Snapshots, type Version } from "./snapshots.ts";

const SWAP = fileURLToPath(new URL("./swap-files.mjs", import.meta.url));
const LINK = "120000";

interface Content {
  mode: string;
  bytes: Buffer;
}

interface Step {
  path: string;
  current?: Content;
  next?: Content;
}

export interface Delivery {
  home: string;
  dir: string;
  from: string;
  to: string;
  /** Merge with the user's later edits to the same files, where they do not overlap. */
  merge?: boolean;
  /** The last word before anything is written, while no other delivery can reach the folder. It throws to refuse. */
  confirm?: () => Promise<void>;
}

function onDisk(file: string): Content | "folder" | undefined {
  try {
    const stats = lstatSync(file);
    if (stats.isSymbolicLink()) return { mode: LINK, bytes: readlinkSync(file, "buffer") };
    return stats.isFile()
      ? { mode: stats.mode & 0o100 ? "100755" : "100644", bytes: readFileSync(file) }
      : "folder";
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}

function isSame(a: Content | undefined, b: Content | undefined): boolean {
  return a && b ? a.mode === b.mode && a.bytes.equals(b.bytes) : a === b;
}

async function mergeEdits(
  stage: string,
  current: Content,
  before: Content,
  after: Content,
): Promise<Content | undefined> {
  if ([current, before, after].some(({ mode }) => mode === LINK)) return undefined;
  for (const [name, { bytes }] of Object.entries({ current, before, after }))
    writeFileSync(join(stage, name), bytes);
  const merged = await runProcess("git", ["merge-file", "--stdout", "current", "before", "after"], {
    cwd: stage,
  });
  const mode = before.mode === after.mode ? current.mode : after.mode;
  return merged.exitCode === 0 ? { mode, bytes: merged.stdout } : undefined;
}

/** Works out each file's new content. Files already as wanted are left out, so a delivery can be repeated. */
async function planSteps(
  snapshots: Snapshots,
  { dir, from, to, merge }: Delivery,
  stage: string,
): Promise<Step[]> {
  const load = async (version?: Version): Promise<Content | undefined> =>
    version && { mode: version.mode, bytes: await snapshots.blob(version.hash) };
  const changes = await snapshots.changes(from, to);
  const removed = changes.filter((change) => !change.after).map((change) => change.path);
  const steps: Step[] = [];
  const conflicts: string[] = [];

  for (const change of changes) {
    const { path } = change;
    const [before, after] = await Promise.all([load(change.before), load(change.after)]);
    const link = linkOnTheWay(dir, dirname(path));
    const found = link ? undefined : onDisk(join(dir, path));
    const current = found === "folder" ? undefined : found;
    const isBlocked =
      (link && !removed.includes(link)) ||
      (found === "folder" && after && !removed.some((other) => other.startsWith(`${path}/`)));
    if (!isBlocked && isSame(current, after)) continue;
    const isUntouched = !isBlocked && isSame(current, before);
    const merged =
      !isUntouched &&
      merge &&
      current &&
      before &&
      after &&
      (await mergeEdits(stage, current, before, after));
    if (isUntouched || merged) steps.push({ path, current, next: merged || after });
    else conflicts.push(path);
  }
  if (conflicts.length) {
    const cause = `Nothing was written, since it would overwrite newer edits in ${listSome(conflicts)}`;
    throw new TercetError("conflict", cause, "Set those edits aside, or merge the diff by hand.");
  }
  return steps;
}

/** A file keeps its mode and owner. One that returns gets its old ones back, and one that moves takes them along. */
function withAccess(gitDir: string, { dir, from, to }: Delivery, steps: Step[], changes: Change[]): object {
  const now = rememberAccess(
    gitDir,
    from,
    dir,
    steps.map(({ path }) => path),
  );
  const earlier = recallAccess(gitDir, to);
  const removed = new Map(
    changes.filter(({ after }) => !after).map(({ path, before }) => [before?.hash, path]),
  );
  const origins = new Map(changes.map(({ path, after }) => [path, removed.get(after?.hash) ?? ""]));
  const encode = (content?: Content): object | undefined =>
    content && { ...content, bytes: content.bytes.toString("base64") };
  const accessOf = ({ path, current, next }: Step): Access | undefined =>
    [
      current && current.mode === next?.mode ? now.get(path) : earlier.get(path),
      now.get(current ? path : (origins.get(path) ?? "")),
    ].find((access) => access && !access.isFolder);
  return {
    steps: steps.map((step) => ({
      path: step.path,
      current: encode(step.current),
      next: encode(step.next),
      access: accessOf(step),
    })),
    folders: Object.fromEntries([...earlier, ...now].filter(([, { isFolder }]) => isFolder)),
  };
}

/** Takes the user's folder from one tree to another: every file or none, and never over an edit of theirs. */
export async function deliverChange(snapshots: Snapshots, delivery: Delivery): Promise<void> {
  const { home, dir, from, to, confirm } = delivery;
  const requireFolder = (): void => {
    if (!statSync(dir, { throwIfNoEntry: false })?.isDirectory())
      throw new TercetError("conflict", `Nothing was written, since ${dir} is gone`, "Put it back first.");
  };
  let unlock: (() => Promise<void>) | undefined;
  while (!(unlock = tryFileLock(home, `folder-${projectKey(dir)}`))) await sleep(25);
  // These names are fixed, so that what a killed delivery left is cleared by the next.
  const [scratch, stage] = [join(snapshots.gitDir, "delivery"), `.tercet-${projectKey(home)}`];
  try {
    requireFolder();
    mkdirSync(scratch, { recursive: true });
    const steps = await planSteps(snapshots, delivery, scratch);
    if (steps.length) await confirm?.().finally(requireFolder);
    else if (!existsSync(join(dir, stage))) return;
    const work = withAccess(snapshots.gitDir, delivery, steps, await snapshots.changes(from, to));
    const lock = resolve(home, "locks", `swap-${projectKey(dir)}`);
    // A process of its own finishes the swap even if this one is killed half way.
    const swap = await runProcess(process.execPath, [SWAP], {
      cwd: dir,
      env: {},
      input: JSON.stringify({ ...work, stage, lock }),
    });
    if (swap.exitCode === null) {
      const remedy = "Resume the run, or repeat the command, to write the rest.";
      throw new TercetError("store", "The process that writes the files was killed", remedy);
    }
    if (swap.exitCode !== 0) {
      throw new TercetError(
        "conflict",
        `Nothing was written: ${swap.stderr.toString()}`,
        "Check the folder's permissions and free space.",
      );
    }
  } finally {
    rmSync(scratch, { recursive: true, force: true });
    await unlock();
  }
}
