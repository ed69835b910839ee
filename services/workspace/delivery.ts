import {
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  readlinkSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { TercetError } from "../../state/errors.ts";
import { runProcess } from "../process.ts";
import { tryFileLock } from "../store/sqlite.ts";
import { linkOnTheWay } from "./paths.ts";
import { projectKey, type Snapshots, type Version } from "./snapshots.ts";

const SWAP = fileURLToPath(new URL("./swap-files.mjs", import.meta.url));
const LINK = "120000";

interface Content {
  mode: string;
  bytes: Buffer;
}

export interface Delivery {
  home: string;
  dir: string;
  from: string;
  to: string;
  /** Merge with the user's later edits to the same files, where they do not overlap. */
  merge?: boolean;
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
): Promise<object[]> {
  const load = async (version?: Version): Promise<Content | undefined> =>
    version && { mode: version.mode, bytes: await snapshots.blob(version.hash) };
  const encode = (content?: Content): object | undefined =>
    content && { ...content, bytes: content.bytes.toString("base64") };
  const changes = await snapshots.changes(from, to);
  const removed = changes.filter((change) => !change.after).map((change) => change.path);
  const steps: object[] = [];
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
    if (isUntouched || merged) steps.push({ path, current: encode(current), next: encode(merged || after) });
    else conflicts.push(path);
  }
  if (conflicts.length) {
    const cause = `Nothing was written, since it would overwrite newer edits in ${conflicts.slice(0, 10).join(", ")}`;
    throw new TercetError("conflict", cause, "Set those edits aside, or merge the diff by hand.");
  }
  return steps;
}

/** Takes the user's folder from one tree to another: every file or none, and never over an edit of theirs. */
export async function deliverChange(snapshots: Snapshots, delivery: Delivery): Promise<void> {
  let unlock: (() => Promise<void>) | undefined;
  while (!(unlock = tryFileLock(delivery.home, `folder-${projectKey(delivery.dir)}`))) await sleep(25);
  const stage = mkdtempSync(join(snapshots.gitDir, "delivery-"));
  try {
    const steps = await planSteps(snapshots, delivery, stage);
    if (!steps.length) return;
    mkdirSync(delivery.dir, { recursive: true });
    // A process of its own finishes the swap even if this one is killed half way.
    const swap = await runProcess(process.execPath, [SWAP], {
      cwd: delivery.dir,
      env: {},
      input: JSON.stringify(steps),
    });
    if (swap.exitCode !== 0) {
      throw new TercetError(
        "conflict",
        `Nothing was written: ${swap.stderr.toString()}`,
        "Check the folder's permissions and free space.",
      );
    }
  } finally {
    rmSync(stage, { recursive: true });
    await unlock();
  }
}
