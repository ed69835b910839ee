import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { TercetError } from "../../state/errors.ts";
import type { Parent, RunSpec } from "../../state/options.ts";
import type { ProcessOptions } from "../process.ts";
import { joinNul, splitNul } from "./git.ts";
import { repositoryOf, usersGit } from "./listing.ts";
import { answer, commitOf, readRevisions } from "./revisions.ts";
import { listSome, type Snapshots } from "./snapshots.ts";

const MAX_SUBJECT = 72;

export type BranchSpec = RunSpec & { branch: string; parent: Parent };

export function isForBranch(spec: RunSpec): spec is BranchSpec {
  return Boolean(spec.branch && spec.parent);
}

/** No hook runs: it could start the new code outside the sandbox. */
async function write(dir: string, args: string[], options?: ProcessOptions): Promise<string> {
  const quiet = ["-c", "core.hooksPath=/dev/null", "-c", "core.splitIndex=false"];
  const { exitCode, stdout, stderr } = await usersGit(dir, [...quiet, ...args], options);
  if (exitCode === 0) return stdout.toString().trim();
  const cause = `No branch was changed, since git says: ${stderr.toString().slice(0, 400)}`;
  throw new TercetError("conflict", cause, "Mend that first.");
}

/** The commit that a new branch `name` would grow from. It throws whatever stands in the way. */
export async function parentFor(
  snapshots: Snapshots,
  dir: string,
  name: string,
  settings: string,
): Promise<Parent> {
  const refuse = (cause: string, remedy: string): TercetError => new TercetError("usage", cause, remedy);
  if (!existsSync(dir) || !(await repositoryOf(dir)))
    throw refuse(
      `--branch needs a git repository, and ${dir} is not a folder of one`,
      "Check --dir, or leave out --branch.",
    );
  const commit = await commitOf(dir, "HEAD");
  if (!commit)
    throw refuse(`${dir} has no commit for a branch to grow from`, "Commit first, or leave out --branch.");
  // Git would read a name such as @{-1} as that of another branch.
  if (name === "@" || (await answer(dir, "check-ref-format", "--branch", name)) !== name)
    throw refuse(`"${name}" cannot be a branch's name`, "Give one such as add-retries.");
  const names = (await write(dir, ["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"])).split(
    "\n",
  );
  const clash = names.find((other) => `${other}/`.startsWith(`${name}/`) || name.startsWith(`${other}/`));
  if (clash) throw refuse(`There is a branch ${clash} already`, "Give --branch a new name.");
  const { baseTree, givenTree } = await readRevisions(snapshots, dir, commit, settings);
  return { commit, tree: baseTree, uncommitted: listSome(await snapshots.changedPaths(baseTree, givenTree)) };
}

/** Throws if a run's change is on a branch that the folder does not hold, so that nothing is built or tested without it. */
export async function requireBranchInFolder({ dir, branch }: RunSpec): Promise<void> {
  const tip = branch && existsSync(dir) && (await commitOf(dir, `refs/heads/${branch}`));
  if (tip && (await answer(dir, "merge-base", "--is-ancestor", tip, "HEAD")) === undefined)
    throw new TercetError(
      "usage",
      `That run's change is on the branch ${branch}, and not in ${dir}`,
      "Switch to the branch first, or delete it if it was squashed into yours.",
    );
}

/** Stores the snapshot `tree` in the user's repository, as `git add` would, and gives the hash that it has there. */
async function storeTree(snapshots: Snapshots, { dir, parent }: BranchSpec, tree: string): Promise<string> {
  const prefix = (await answer(dir, "rev-parse", "--show-prefix")) ?? "";
  const listed = splitNul((await usersGit(dir, ["ls-tree", "-r", "-z", parent.commit])).stdout);
  const modules = listed.flatMap((line) => /^160000 .*?\t(.*)/s.exec(line)?.[1] ?? []);
  const entries: string[] = [];
  for (const { path, before, after } of await snapshots.changes(parent.tree, tree)) {
    if (modules.some((module) => path.startsWith(`${module}/`)))
      throw new TercetError(
        "conflict",
        `No branch was made, since ${path} is in a submodule`,
        "Run with --dir set to that.",
      );
    // Filters may encrypt a file or keep it in LFS. Git leaves alone links, and line ends that were committed as CRLF.
    const isKept = before && listed.some((line) => line.endsWith(` ${before.hash}\t${path}`));
    const isRaw = after?.mode === "120000" || (isKept && (await snapshots.text(before)).includes("\r\n"));
    const store = ["hash-object", "-w", "--stdin", isRaw ? "--no-filters" : `--path=${path}`];
    const hash = after && (await write(dir, store, { input: await snapshots.blob(after.hash) }));
    entries.push(`${after?.mode ?? 0} ${hash ?? "0".repeat(parent.commit.length)}\t${prefix}${path}`);
  }
  const scratch = mkdtempSync(join(snapshots.gitDir, "branch-"));
  const env = { GIT_INDEX_FILE: join(scratch, "index") };
  try {
    await write(dir, ["read-tree", "--no-recurse-submodules", parent.commit], { env });
    await write(dir, ["update-index", "-z", "--index-info"], { env, input: joinNul(entries) });
    return await write(dir, ["write-tree"], { env });
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** Whether the branch exists. It throws if the branch holds anything but this change. */
async function isThere({ dir, branch, parent }: BranchSpec, stored: string): Promise<boolean> {
  const tip = await commitOf(dir, `refs/heads/${branch}`);
  if (!tip) return false;
  if ((await answer(dir, "rev-parse", `${tip}^{tree}`, `${tip}^@`)) === `${stored}\n${parent.commit}`)
    return true;
  throw new TercetError(
    "conflict",
    `The branch ${branch} holds other work, and is left as it is`,
    "Rename it or delete it yourself.",
  );
}

/** The user's own name and address, or Tercet's where git has none. */
async function identity(dir: string): Promise<NodeJS.ProcessEnv> {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => /^GIT_(AUTHOR|COMMITTER)_/.test(name)),
  );
  for (const role of ["GIT_AUTHOR", "GIT_COMMITTER"])
    if ((await usersGit(dir, ["var", `${role}_IDENT`], { env })).exitCode !== 0)
      Object.assign(env, { [`${role}_NAME`]: "Tercet", [`${role}_EMAIL`]: "tercet@localhost" });
  return env;
}

/** Makes the branch, with `tree` as its one commit. It can be repeated, and touches neither the folder nor the index. */
export async function makeBranch(
  snapshots: Snapshots,
  spec: BranchSpec,
  tree: string,
  trailer: string,
): Promise<void> {
  const { dir, branch, parent, requirement } = spec;
  const stored = await storeTree(snapshots, spec, tree);
  if (await isThere(spec, stored)) return;
  const text = requirement.replace(/[^\P{Cc}\n\t]/gu, "");
  const line = Array.from(text.split("\n", 1)[0]!.replace(/^#+ /, ""));
  const subject = line.length > MAX_SUBJECT ? `${line.slice(0, MAX_SUBJECT - 1).join("")}…` : line.join("");
  const input = `${[...new Set([subject, text]), `Tercet-Run: ${trailer}`].join("\n\n")}\n`;
  const env = await identity(dir);
  const commit = await write(dir, ["commit-tree", stored, "-p", parent.commit], { env, input });
  // The empty old value makes git refuse a name that has been taken meanwhile.
  await write(dir, ["update-ref", "-m", "tercet run", `refs/heads/${branch}`, commit, ""], { env });
}

/** Git itself refuses while the branch is checked out. */
export async function removeBranch(snapshots: Snapshots, spec: BranchSpec, tree: string): Promise<void> {
  if (!(await isThere(spec, await storeTree(snapshots, spec, tree))))
    throw new TercetError(
      "usage",
      `There is no branch ${spec.branch} to remove`,
      "If it was merged, use git revert.",
    );
  await write(spec.dir, ["branch", "-D", spec.branch]);
}
