import { createHash } from "node:crypto";
import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { replaceFile } from "../../services/text-file.ts";
import { listProject } from "../../services/workspace/listing.ts";
import { projectKey, Snapshots } from "../../services/workspace/snapshots.ts";

const KEPT_MS = 7 * 86_400_000;

/** A folder at one moment. The stamp is much quicker to take than the tree, and changes whenever that does. */
export interface Sighting {
  tree: string;
  stamp: string;
}

/** A check that sent the agent back. */
export interface Round {
  tree: string;
  runId: string;
  status: string;
  reason: string;
}

/** What is remembered of an agent's session between two calls of the hook. */
export interface Turn {
  /** The folder when the user's prompt came in. */
  start: Sighting;
  /** The folder when the agent was allowed to stop, if it has been. */
  end?: Sighting;
  reply?: string;
  prompts: string[];
  /** What was said before, since a prompt may be no more than "yes, do that". */
  earlier: string[];
  sentBack: Round[];
}

export async function look(home: string, dir: string, last?: Sighting): Promise<Sighting> {
  const snapshots = new Snapshots(home, dir);
  const hash = createHash("sha256");
  for (const path of await listProject(dir, snapshots.gitDir)) {
    const stats = lstatSync(join(dir, path), { throwIfNoEntry: false });
    hash.update(`${path}\0${stats?.ino} ${stats?.size} ${stats?.ctimeMs}\0`);
  }
  // `prune` may have removed the repository that held the last tree.
  const stamp = hash.update(String(lstatSync(join(snapshots.gitDir, "HEAD")).ctimeMs)).digest("hex");
  return stamp === last?.stamp ? last : { stamp, tree: await snapshots.capture(dir) };
}

export function turnFile(home: string, dir: string, session: string): string {
  return join(home, "turns", projectKey(`${dir}\0${session}`));
}

export function readTurn(file: string): Turn | undefined {
  // A power cut can leave it empty.
  const text = existsSync(file) && readFileSync(file, "utf8");
  return text ? JSON.parse(text) : undefined;
}

export function saveTurn(file: string, turn: Turn): void {
  const folder = dirname(file);
  if (!existsSync(file)) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    // Nothing says when a session has ended, so each new one clears the old.
    for (const other of readdirSync(folder).map((name) => join(folder, name)))
      if (Date.now() - (lstatSync(other, { throwIfNoEntry: false })?.mtimeMs ?? 0) > KEPT_MS)
        rmSync(other, { force: true });
  }
  replaceFile(file, JSON.stringify(turn), 0o600);
}

/** True for one caller only. A hook that is installed both for a project and for all is called twice at once. */
export function claimStop(file: string, turn: Turn, { stamp }: Sighting): boolean {
  const stop = projectKey(JSON.stringify([turn, stamp]));
  try {
    writeFileSync(`${file}.${stop}`, "", { flag: "wx" });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    throw error;
  }
}
