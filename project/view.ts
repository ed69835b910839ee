import { basename, dirname, join } from "node:path";
import { isInside } from "../services/workspace/paths.ts";

/** A tree, or one folder of it, as a language may look at it. Paths start at that folder. */
export interface ProjectView {
  files: string[];
  has(path: string): boolean;
  /** Empty if there is no such file. */
  text(path: string): string;
  /** What a shell line prints in the sandbox, in this folder, if it exits 0. One that `builds` shares the checks' caches. */
  ask(line: string, builds?: boolean): Promise<string | undefined>;
  within(dir: string): ProjectView;
}

export interface ViewSource {
  files: string[];
  text(path: string): string;
  ask(line: string, dir: string, builds?: boolean): Promise<string | undefined>;
}

export function viewOf(
  source: ViewSource,
  dir: string = ".",
  all: Set<string> = new Set(source.files),
): ProjectView {
  const prefix = dir === "." ? "" : `${dir}/`;
  let files: string[] | undefined;
  return {
    get files() {
      return (files ??= source.files.flatMap((path) =>
        path.startsWith(prefix) ? path.slice(prefix.length) : [],
      ));
    },
    has: (path) => all.has(join(dir, path)),
    text: (path) => (all.has(join(dir, path)) ? source.text(join(dir, path)) : ""),
    ask: (line, builds) => source.ask(line, dir, builds),
    within: (inner) => viewOf(source, join(dir, inner), all),
  };
}

/** Manifests below these belong to a test's input or to someone else's package. */
const NOT_OURS = /(^|\/)(_*(test)?[-_]?(fixtures?|data)_*|vendor|third[-_]party|node_modules|\.[^/]+)\//;

/** The folders that hold a file of one of these names, the shallowest first. */
export function foldersWith(project: ProjectView, ...names: string[]): string[] {
  const found = project.files.filter((path) => names.includes(basename(path)) && !NOT_OURS.test(path));
  const depth = (dir: string): number => (dir === "." ? 0 : dir.split("/").length);
  return [...new Set(found.map((path) => dirname(path)))].sort((a, b) => depth(a) - depth(b));
}

/** The deepest of `places` whose folder holds `path`. */
export function ownerOf<T extends { dir: string }>(path: string, places: T[]): T | undefined {
  const length = ({ dir }: T): number => (dir === "." ? 0 : dir.length);
  return places.filter(({ dir }) => isInside(dir, path)).sort((a, b) => length(b) - length(a))[0];
}
