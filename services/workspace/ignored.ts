import { existsSync } from "node:fs";
import { repositoryOf, usersGit } from "./listing.ts";

/** The paths that git would ignore in `dir`, whether they exist or not. A copy or a plain folder borrows `spareGitDir`. */
export async function ignoredAmong(
  paths: string[],
  dir: string,
  spareGitDir: string,
  isCopy: boolean,
): Promise<string[]> {
  if (!existsSync(dir)) return [];
  const borrowed = !isCopy && (await repositoryOf(dir)) ? [] : [`--git-dir=${spareGitDir}`, "--work-tree=."];
  const asked = [
    "-c",
    "core.quotePath=false",
    "check-ignore",
    "--no-index",
    "--",
    ...paths.map((path) => `./${path}`),
  ];
  const ignored = new Set((await usersGit(dir, [...borrowed, ...asked])).stdout.toString().split("\n"));
  return paths.filter((path) => ignored.has(`./${path}`));
}
