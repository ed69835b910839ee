import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { runProcess } from "./process.ts";

/** What git knows of a file. Only an untracked one is known not to have come with the project. */
export type Origin = "untracked" | "tracked" | "outside-git" | "git-failed";

const CLOCK_SLACK_MS = 2000;

async function askGit(file: string): Promise<Origin> {
  let top = dirname(file);
  while (!existsSync(join(top, ".git"))) {
    if (top === dirname(top)) return "outside-git";
    top = dirname(top);
  }
  const path = relative(top, file);
  const scope = dirname(path) === "." ? path : `${dirname(path)}/`;
  // Naming the repository keeps git from finding another: a project can commit a folder that looks like one.
  const git = ["-c", "core.fsmonitor=false", "--git-dir=.git", "--work-tree=."];
  const args = [...git, "ls-files", "-z", `:(literal,icase)${scope}`];
  const { exitCode, stdout } = await runProcess("git", args, { cwd: top, timeoutMs: 30_000 });
  if (exitCode !== 0) return "git-failed";
  const tracked = stdout.toString().toLowerCase().split("\0");
  if (tracked.includes(path.toLowerCase())) return "tracked";
  // A folder of which git tracks nothing may be an archive that was unpacked there.
  const isKnown = scope === path || tracked.some((entry) => entry.startsWith(scope.toLowerCase()));
  return isKnown && !wasUnpacked(file) ? "untracked" : "outside-git";
}

/** An archive can bring a `.git` of its own. But tar and unzip give a file a time at which it was not here to be written. */
function wasUnpacked(file: string): boolean {
  const { birthtimeMs, mtimeMs, ctimeMs } = statSync(file);
  return mtimeMs < birthtimeMs - CLOCK_SLACK_MS || mtimeMs > ctimeMs + CLOCK_SLACK_MS;
}

/** A link is the project's if it, or the file that it leads to, is. */
export async function originOf(file: string): Promise<Origin> {
  const [name, target] = [join(realpathSync(dirname(file)), basename(file)), realpathSync(file)];
  const origin = await askGit(name);
  const behind = target === name ? origin : await askGit(target);
  return isRepositorys(behind) ? behind : origin;
}

/** Where git fails, the worst is assumed. */
export function isRepositorys(origin: Origin): boolean {
  return origin === "tracked" || origin === "git-failed";
}

export const ORIGIN_TEXT: Record<Origin, string> = {
  untracked: "is a project's file",
  tracked: "came with the repository",
  "outside-git": "may have come with the folder",
  "git-failed": "may have come with the repository (`git ls-files` fails there)",
};
