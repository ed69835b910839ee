import { existsSync, realpathSync, statSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { basename, dirname, extname, join, resolve } from "node:path";
import { messageOf, TercetError } from "../../state/errors.ts";
import { IS_MAC } from "../platform.ts";
import { isInside, projectPath } from "./paths.ts";

/** Reading takes about ten times as much memory, of which the sandbox allows 8 GiB. */
const MAX_DATA_MB = 750;
const SYSTEM_FOLDER =
  /^(\/private)?\/(usr|etc|bin|lib|var|tmp|opt|home|proc|sys|dev|private|System|Library|Applications|Volumes)$/;

/** Through links, and spelled as the disk has it: macOS opens a file by another case or form of Unicode too. */
export function realPath(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : join(realPath(dirname(path)), basename(path));
}

/** A run's working copies. Commands on macOS see this path, and many break on the space in "Application Support". */
export function workFolder(home: string, runId: string): string {
  return realPath(IS_MAC && /\s/.test(home) ? join(tmpdir(), "tercet", runId) : join(home, "work", runId));
}

/** The real path of a folder that Tercet may work in. It need not exist yet. */
export function checkProjectDir(
  given: string,
  home: string,
  remedy: string = "Give the project's own folder with --dir.",
): string {
  const dir = realPath(resolve(given));
  const refuse = (why: string): never => {
    throw new TercetError("input", `${dir} ${why}`, remedy);
  };
  let existing = dir;
  while (!existsSync(existing)) existing = dirname(existing);
  if (!statSync(existing).isDirectory()) refuse(existing === dir ? "is a file" : "lies below a file");
  if (isInside(dir, realPath(homedir())) || dirname(dir) === dir) refuse("is your home folder or above it");
  if (SYSTEM_FOLDER.test(dir)) refuse("is a system folder");
  if (dir.split("/").includes(".git")) refuse("is inside git's own folder");
  if (isInside(dir, realPath(home))) refuse("holds Tercet's store (TERCET_HOME)");
  return dir;
}

/** The real path of a file that a run may write. It need not exist yet. */
export function checkDocument(given: string, data: string[]): string {
  const file = realPath(given);
  try {
    projectPath(file, "/");
    if (existsSync(file) && !statSync(file).isFile()) throw new Error(`${given} is not a file`);
    if (data.some((path) => realPath(resolve(path)) === file)) throw new Error(`${given} is also the data`);
  } catch (error) {
    throw new TercetError("input", messageOf(error), "Choose another --out.");
  }
  return file;
}

export function checkDataFile(given: string): string {
  const file = realPath(resolve(given));
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new TercetError("input", `${given} is not a file`, "Check --data.");
  if (stats.size > MAX_DATA_MB * 1e6)
    throw new TercetError("input", `${given} is over the limit of ${MAX_DATA_MB} MB`, "Give a part of it.");
  return file;
}

/** Where the script and charts of a document go: `report_files` for `report.md`. */
export function companionFolder(out: string): string {
  return `${basename(out, extname(out))}_files`;
}
