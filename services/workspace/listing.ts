import { existsSync, readdirSync, readFileSync, type Stats } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { TercetError } from "../../state/errors.ts";
import { hostEnvironment, type ProcessOptions, runProcess } from "../process.ts";
import { runTool } from "../run-tool.ts";
import { isBareKey } from "../secrets/rules.ts";
import { splitNul } from "./git.ts";
import { inTestFolder, isInside, isSecret, statOf } from "./paths.ts";
import { companionFolder, realPath } from "./places.ts";

const MAX_FILES = 500_000;
const MAX_BYTES = 8 * 2 ** 30;
const MAX_KEY_BYTES = 16_384;
const NEVER_A_KEY = /\.(py|[cm]?[jt]sx?|go|rs|java|[ch])$/;

/** Never part of a project, even where nobody wrote a `.gitignore`. */
export const BY_PRODUCTS = [
  ...["node_modules", ".venv", "venv", "/.env/", "__pycache__", "*.pyc", "*.egg-info", ".tox", ".DS_Store"],
  ...[".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage", "/target/", ".gradle/"],
];

/** Reads the user's repository without writing to it. */
export async function usersGit(
  dir: string,
  args: string[],
  options?: ProcessOptions,
): ReturnType<typeof runProcess> {
  const env = { ...hostEnvironment(), GIT_OPTIONAL_LOCKS: "0", GIT_NO_LAZY_FETCH: "1", ...options?.env };
  // A call with options may start programs of the user's, such as a filter or a signer.
  const run = options ? runProcess : runTool;
  // A project can commit a folder that looks like a bare repository, with settings of its own.
  return run("git", ["-c", "core.fsmonitor=false", "-c", "safe.bareRepository=explicit", ...args], {
    ...options,
    cwd: dir,
    env,
    maxBytes: 2 ** 30,
  });
}

/** The top of the repository that `dir` is part of. A folder that its repository ignores stands alone. */
export async function repositoryOf(dir: string): Promise<string | undefined> {
  let top = dir;
  while (!existsSync(join(top, ".git"))) {
    if (top === dirname(top)) return undefined;
    top = dirname(top);
  }
  if (top === dir) return top;
  if (isInside(top, realPath(homedir()))) return undefined;
  return (await usersGit(dir, ["check-ignore", "--quiet", "."])).exitCode === 1 ? top : undefined;
}

/** Lists `dir` by its ignore rules. A plain folder borrows `spareGitDir`, which has no index. */
export async function listByGit(dir: string, spareGitDir: string, flags: string[]): Promise<string[]> {
  const args = [
    "ls-files",
    "-z",
    "--others",
    "--exclude-standard",
    ...BY_PRODUCTS.map((name) => `--exclude=${name}`),
    ...flags,
  ];
  const borrowed = (await repositoryOf(dir)) ? [] : [`--git-dir=${spareGitDir}`, "--work-tree=."];
  const { exitCode, stdout, stderr } = await usersGit(dir, [...borrowed, ...args]);
  if (exitCode === 127)
    throw new TercetError("toolchain", "git is not installed", "Install it and try again.");
  if (exitCode !== 0)
    throw new TercetError(
      "input",
      `git cannot list ${dir}: ${stderr.toString()}`,
      "Make `git status` work there.",
    );
  return [...new Set(splitNul(stdout))];
}

/** Whether a file that is not committed holds credentials. In a folder without git, a fixture counts as committed. */
function isWithheld(root: string, path: string, stats: Stats, hasGit: boolean): boolean {
  if (inTestFolder(path)) return hasGit && isSecret(path);
  if (isSecret(path)) return true;
  if (!stats.isFile() || stats.size > MAX_KEY_BYTES || NEVER_A_KEY.test(path)) return false;
  try {
    return isBareKey(readFileSync(`${root}/${path}`, "latin1"));
  } catch {
    // Git reports a file that cannot be read.
    return false;
  }
}

/** Every file of the project as it is on disk: tracked or not, in submodules too, without uncommitted credentials. */
export async function listProject(root: string, spareGitDir: string): Promise<string[]> {
  const files: string[] = [];
  const links: string[] = [];
  let bytes = 0;
  const visit = async (prefix: string): Promise<void> => {
    const hasGit = Boolean(await repositoryOf(join(root, prefix)));
    // Each entry starts with a tag, which is "?" for an untracked one.
    for (const entry of await listByGit(join(root, prefix), spareGitDir, ["--cached", "-t"])) {
      const path = prefix + entry.slice(2).replace(/\/$/, "");
      if (path.includes("\uFFFD")) {
        throw new TercetError(
          "input",
          `The name of ${path} is not UTF-8`,
          "Rename the file, or add it to .gitignore.",
        );
      }
      // Git lists untracked entries first, so a link that replaced a tracked folder is already known here.
      if (links.some((link) => path.startsWith(link))) continue;
      const stats = statOf(`${root}/${path}`);
      if (stats && entry[0] === "?" && isWithheld(root, path, stats, hasGit)) continue;
      if (stats?.isDirectory() && existsSync(join(root, path, ".git"))) await visit(`${path}/`);
      if (stats?.isSymbolicLink()) links.push(`${path}/`);
      else if (!stats?.isFile()) continue;
      bytes += stats.size;
      if (files.push(path) > MAX_FILES || bytes > MAX_BYTES) {
        const cause = `${root} is over the limit of ${MAX_FILES} files or ${MAX_BYTES / 2 ** 30} GiB`;
        throw new TercetError(
          "input",
          cause,
          "Add data and build output to .gitignore, or choose a smaller --dir.",
        );
      }
    }
  };
  await visit("");
  return files;
}

/** A document and its companions. The rest of its folder, which may be HOME, is none of the run's business. */
export function listDocument(dir: string, out: string): string[] {
  const folder = companionFolder(out);
  const companions = statOf(join(dir, folder))?.isDirectory()
    ? readdirSync(join(dir, folder)).map((name) => `${folder}/${name}`)
    : [];
  return [out, ...companions].filter((path) => statOf(join(dir, path))?.isFile() && !isSecret(path));
}
