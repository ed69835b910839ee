import { isUtf8 } from "node:buffer";
import {
  chmodSync,
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { TercetError } from "../../state/errors.ts";
import { runProcess } from "../process.ts";
import { removeFolder } from "./copy.ts";
import { splitNul } from "./git.ts";
import { isInside, statOf } from "./paths.ts";
import { type Moves, relocate } from "./relocate.ts";

/** Where installers write the project's own path: scripts, and what makes an install editable. */
const NAMES_THE_PROJECT = [
  "*/bin/*",
  "*/.bin/*",
  "*.pth",
  "*.egg-link",
  "*/_*editable*.py",
  "*/direct_url.json",
];
/** On APFS, and on Linux's file systems that can, the copy shares the original's blocks. */
const COPY_FLAGS = process.platform === "darwin" ? ["-ac", "-a"] : ["-a"];

export interface Cloning {
  source: string;
  /** Where the clone is kept between commands. */
  clone: string;
  /** For what was installed: its place in the repository `root`, and where the paths in it are to lead. */
  installed?: { target: string; root: string; moves: Moves };
}

/** The paths from `folder`, each folder before what it holds. No link is followed. */
async function find(folder: string, tests: string[]): Promise<string[]> {
  const { exitCode, stdout, stderr } = await runProcess("find", [".", ...tests, "-print0"], { cwd: folder });
  if (exitCode !== 0) throw new Error(stderr.toString());
  return splitNul(stdout);
}

async function copyPart({ source, clone }: Cloning, path: string): Promise<void> {
  let said = "";
  for (const flags of COPY_FLAGS) {
    await removeFolder(join(clone, path));
    const { exitCode, stderr } = await runProcess("cp", [flags, join(source, path), join(clone, path)]);
    if (exitCode === 0) return;
    said = stderr.toString().split("\n")[0] ?? "";
  }
  throw new TercetError(
    "store",
    `${source} cannot be copied: ${said}`,
    "Check free disk space and file permissions.",
  );
}

/** Makes the links and the paths in a clone lead where they would if it were mounted. */
async function redirect({ clone, installed }: Cloning, only: string[]): Promise<void> {
  if (!installed) return;
  const { target, root, moves } = installed;
  const names = NAMES_THE_PROJECT.flatMap((pattern) => ["-o", "-path", pattern]).slice(1);
  const tests = [...only, "(", "-type", "l", "-o", "-type", "f", "-size", "-2048", "(", ...names, ")", ")"];
  for (const path of await find(clone, tests)) {
    const file = join(clone, path);
    const stats = lstatSync(file);
    if (stats.isSymbolicLink()) {
      const link = readlinkSync(file);
      const end = resolve(dirname(join(target, path)), link);
      if (!isAbsolute(link) && isInside(root, end)) continue;
      rmSync(file);
      symlinkSync(relocate(end, moves), file);
      continue;
    }
    const bytes = readFileSync(file);
    const text = isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : "";
    if (relocate(text, moves) === text) continue;
    chmodSync(file, stats.mode | 0o200);
    writeFileSync(file, relocate(text, moves));
  }
}

/** Undoes what commands have done to a clone since `stamp`. No program can set the time that this goes by. */
async function repair(cloning: Cloning, stamp: string): Promise<void> {
  const { source, clone } = cloning;
  const replaced: string[] = [];
  let hasCopied = false;
  for (const path of await find(clone, ["-cnewer", stamp])) {
    if (replaced.some((folder) => path.startsWith(`${folder}/`))) continue;
    const [own, original] = [statOf(join(clone, path)), statOf(join(source, path))];
    let missing = original ? [path] : [];
    if (own?.isDirectory() && original?.isDirectory()) {
      const names = readdirSync(join(source, path)).map((name) => join(path, name));
      missing = names.filter((name) => !statOf(join(clone, name)));
    } else {
      await removeFolder(join(clone, path));
      if (own?.isDirectory()) replaced.push(path);
    }
    for (const name of missing) await copyPart(cloning, name);
    hasCopied ||= missing.length > 0;
  }
  if (hasCopied) await redirect(cloning, ["-cnewer", stamp]);
}

/** Makes `clone` a private copy of `source`. Only the first time is all of it copied. */
export async function refreshClone(cloning: Cloning): Promise<void> {
  const { source, clone } = cloning;
  if (!lstatSync(source).isDirectory()) return copyPart(cloning, ".");
  const stamp = `${clone}.stamp`;
  const isRepaired =
    existsSync(stamp) &&
    statOf(clone)?.isDirectory() &&
    (await repair(cloning, stamp).then(
      () => true,
      () => false,
    ));
  rmSync(stamp, { force: true });
  if (!isRepaired) {
    await copyPart(cloning, ".");
    await redirect(cloning, []);
  }
  writeFileSync(stamp, "");
  // A file system's clock moves in steps, and the command's first write must come after the stamp.
  await sleep(10);
}
