import { existsSync, lstatSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { linkOnTheWay } from "./paths.ts";

/** What git does not record of a file or folder. */
const Access = z.object({ mode: z.number(), uid: z.number(), gid: z.number(), isFolder: z.boolean() });
export type Access = z.output<typeof Access>;

const fileFor = (gitDir: string, tree: string): string => join(gitDir, "access", tree);

export function withFolders(path: string): string[] {
  return path === "." ? [] : [path, ...withFolders(dirname(path))];
}

/** The modes and owners that the folder had when a delivery last took it away from `tree`. */
export function recallAccess(gitDir: string, tree: string): Map<string, Access> {
  const file = fileFor(gitDir, tree);
  const entries = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : [];
  return new Map(z.array(z.tuple([z.string(), Access])).parse(entries));
}

/** Notes those of `paths` and their folders for the way back to `tree`. It adds to what a killed delivery noted. */
export function rememberAccess(
  gitDir: string,
  tree: string,
  dir: string,
  paths: string[],
): Map<string, Access> {
  const known = recallAccess(gitDir, tree);
  for (const path of new Set(paths.flatMap(withFolders))) {
    if (!existsSync(join(dir, path)) || linkOnTheWay(dir, path)) continue;
    const stats = lstatSync(join(dir, path));
    known.set(path, { mode: stats.mode, uid: stats.uid, gid: stats.gid, isFolder: stats.isDirectory() });
  }
  const file = fileFor(gitDir, tree);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(`${file}.new`, JSON.stringify([...known]));
  renameSync(`${file}.new`, file);
  return known;
}
