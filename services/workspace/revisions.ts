import { existsSync, mkdirSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import { TercetError } from "../../state/errors.ts";
import { removeFolder } from "./copy.ts";
import { git, joinNul, splitNul } from "./git.ts";
import { listByGit, repositoryOf, usersGit } from "./listing.ts";
import { EMPTY_TREE, type Snapshots } from "./snapshots.ts";

const USUAL_BRANCHES = ["origin/HEAD", "origin/main", "origin/master", "main", "master", "trunk"];
const DEEPEN = "Fetch its history with `git fetch --unshallow`, or in GitHub Actions with `fetch-depth: 0`.";

/** A change in the user's repository, as two snapshots. */
export interface Revisions {
  baseTree: string;
  givenTree: string;
  /** The messages of its commits, oldest first. */
  messages: string;
}

/** Nothing if git says no. */
export async function answer(dir: string, ...args: string[]): Promise<string | undefined> {
  const { exitCode, stdout } = await usersGit(dir, args);
  return exitCode === 0 ? stdout.toString().trim() : undefined;
}

export function commitOf(dir: string, ref: string): Promise<string | undefined> {
  return answer(dir, "rev-parse", "--verify", "--quiet", "--end-of-options", `${ref}^{commit}`);
}

async function refuseIfShallow(dir: string, cause: string): Promise<void> {
  if ((await answer(dir, "rev-parse", "--is-shallow-repository")) === "true")
    throw new TercetError("input", `${cause}, which is a shallow clone`, DEEPEN);
}

async function requireCommit(dir: string, ref: string): Promise<string> {
  const commit = await commitOf(dir, ref);
  if (commit) return commit;
  await refuseIfShallow(dir, `There is no commit "${ref}" in ${dir}`);
  const remedy = "Give --base a branch, a tag, a commit or a range such as main..topic.";
  throw new TercetError("usage", `There is no commit "${ref}" in ${dir}`, remedy);
}

/** Git in `dir`, without the hooks and filter programs that the repository's own settings name. */
async function quietGit(
  dir: string,
): Promise<(args: string[], index?: string, input?: string) => Promise<Buffer>> {
  const filters = await answer(dir, "config", "--show-scope", "--name-only", "--get-regexp", "^filter\\.");
  const own = Array.from(filters?.matchAll(/^(?:local|worktree)\t(.+)/gm) ?? [], ([, name = ""]) => name);
  const settings = [
    ["core.hooksPath", "/dev/null"],
    ["core.splitIndex", "false"],
    ...own.map((name) => [name, ""]),
  ];
  // A name may hold "=", which `-c` would take for the start of its value.
  const config = Object.fromEntries([
    ["GIT_CONFIG_COUNT", String(settings.length)],
    ...settings.flatMap(([name, value], at) => [
      [`GIT_CONFIG_KEY_${at}`, name],
      [`GIT_CONFIG_VALUE_${at}`, value],
    ]),
  ]);
  return async (args, index, input) => {
    const env = { ...config, GIT_INDEX_FILE: index };
    const { exitCode, stdout, stderr } = await usersGit(dir, args, { env, input });
    if (exitCode === 0) return stdout;
    const cause = `git cannot read the history of ${dir}: ${stderr.toString().slice(0, 400)}`;
    throw new TercetError("input", cause, "Make `git diff` against that commit work there.");
  };
}

/**
 * Writes under `into` the files of `commit` that may differ from those in `dir`, as a checkout would give them. Gives
 * their paths, and those of `files` that the commit lacks.
 */
async function checkOutDifferences(
  gitDir: string,
  dir: string,
  files: string[],
  commit: string,
  into: string,
): Promise<string[]> {
  const ask = await quietGit(dir);
  const list = async (...args: string[]): Promise<string[]> => splitNul(await ask(args));
  const prefix = (await answer(dir, "rev-parse", "--show-prefix")) ?? "";
  const entries = (await list("ls-tree", "-r", "-z", commit)).map((line) => {
    const [, type, hash = "", path = ""] = /^\d+ (\w+) (\w+)\t([^]*)/.exec(line) ?? [];
    return { isFile: type === "blob", hash, path };
  });
  const edited = await list(
    "status",
    "--porcelain",
    "-z",
    "--no-renames",
    "-uno",
    "--ignore-submodules",
    ".",
  );
  const touched = new Set([
    ...edited.map((line) => line.slice(3 + prefix.length)),
    ...(await list("diff-tree", "-r", "-z", "--name-only", "--relative", commit, "HEAD")),
  ]);
  const wanted = entries.filter(({ isFile, path }) => isFile && touched.has(path)).map(({ path }) => path);
  const index = join(mkdtempSync(join(gitDir, "revision-")), "index");
  try {
    await ask(["read-tree", "--no-recurse-submodules", commit], index);
    // The prefix goes before paths from the repository's top.
    const top = into.slice(0, into.length - prefix.length);
    await ask(["checkout-index", `--prefix=${top}`, "-z", "--stdin"], index, joinNul(wanted));
  } finally {
    await removeFolder(join(index, ".."));
  }

  const apart = (await listByGit(dir, gitDir, [])).filter((path) => path.endsWith("/"));
  for (const { path, hash } of entries.filter(({ isFile }) => !isFile)) {
    const [module, folder] = [join(dir, path), `${path}/`];
    apart.push(folder);
    if (!existsSync(join(module, ".git")) || !(await commitOf(module, hash))) continue;
    const own = files.filter((file) => file.startsWith(folder)).map((file) => file.slice(folder.length));
    const inner = await checkOutDifferences(gitDir, module, own, hash, into + folder);
    wanted.push(...inner.map((file) => folder + file));
  }
  const known = new Set(entries.map(({ path }) => path));
  return [...wanted, ...files.filter((path) => !known.has(path) && !apart.some((at) => path.startsWith(at)))];
}

/** `current`, the snapshot of `dir`, as it would be at `commit`. Files that git sees no change in keep their bytes. */
async function treeAt(snapshots: Snapshots, dir: string, current: string, commit: string): Promise<string> {
  const { gitDir } = snapshots;
  const scratch = mkdtempSync(join(gitDir, "revision-"));
  try {
    const prefix = (await answer(dir, "rev-parse", "--show-prefix")) ?? "";
    const [index, workTree] = [join(scratch, "index"), `${scratch}/files/${prefix}`];
    mkdirSync(workTree, { recursive: true });
    const paths = await checkOutDifferences(gitDir, dir, await snapshots.files(current), commit, workTree);
    if (!paths.length) return current;
    await git(gitDir, ["read-tree", current], { index });
    const update = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
    await git(gitDir, update, { index, workTree, input: joinNul(paths) });
    return await snapshots.writeTree(index);
  } finally {
    await removeFolder(scratch);
  }
}

/** Where `tip` left the others, so that what they have gained since does not count as undone. */
async function forkOf(dir: string, tip: string, others: string[], name: string): Promise<string> {
  const fork = others.length ? await answer(dir, "merge-base", tip, ...others) : undefined;
  if (!fork) await refuseIfShallow(dir, `Where the change left ${name} is not known in ${dir}`);
  return fork ?? others[0] ?? tip;
}

async function defaultBranches(dir: string): Promise<string[]> {
  const current = await answer(dir, "branch", "--show-current");
  const names = [...USUAL_BRANCHES, (await answer(dir, "config", "init.defaultBranch")) ?? []].flat();
  const commits = await Promise.all(
    names.filter((name) => name !== current).map((ref) => commitOf(dir, ref)),
  );
  return commits.filter((commit) => commit !== undefined);
}

/** The change that `base` names. `settings` is a file that, while it is not committed, belongs to both sides. */
export async function readRevisions(
  snapshots: Snapshots,
  dir: string,
  base: string | undefined,
  settings: string,
): Promise<Revisions> {
  if (!(await repositoryOf(dir))) {
    const remedy = "Give a repository's folder with --dir, or run `git init` and commit the code as it was.";
    throw new TercetError("input", `${dir} is not in a git repository, so it has no change to judge`, remedy);
  }
  const [, from, to] = /^(.*?)(?:\.{2,3}(.*))?$/s.exec(base ?? "") ?? [];
  const since = base ? await requireCommit(dir, from || "HEAD") : undefined;
  const tip = base ? await requireCommit(dir, to || "HEAD") : await commitOf(dir, "HEAD");
  const current = await snapshots.capture(dir);
  const isLocal = !(await answer(dir, "ls-files", settings));
  const at = async (commit?: string): Promise<string> => {
    const tree = commit ? await treeAt(snapshots, dir, current, commit) : EMPTY_TREE;
    return isLocal && existsSync(join(dir, settings)) ? snapshots.graft(tree, current, [settings]) : tree;
  };

  const committed = since ? current : await at(tip);
  if (!tip || committed !== current) return { baseTree: committed, givenTree: current, messages: "" };
  const others = since ? [since] : await defaultBranches(dir);
  const fork = await forkOf(dir, tip, others, from || "the default branch");
  const log = ["log", "--reverse", "--no-merges", "--no-show-signature", "--format=%B", `${fork}..${tip}`];
  return {
    baseTree: await at(fork),
    givenTree: to === undefined ? current : await at(tip),
    messages: (await answer(dir, ...log, "--", ".")) ?? "",
  };
}
