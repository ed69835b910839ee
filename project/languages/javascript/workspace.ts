import { createRequire } from "node:module";
import { dirname, join, matchesGlob, relative } from "node:path";
import { z } from "zod";
import { isInside } from "../../../services/workspace/paths.ts";
import { foldersWith, type ProjectView } from "../../view.ts";
import { type Manifest, parseManifest } from "./manifest.ts";

export const PNPM_WORKSPACE = "pnpm-workspace.yaml";
/** A package below these shows or tries the project, unless a workspace lists it. */
const ASIDE =
  /(^|\/)(examples?|samples?|demos?|templates?|docs?|website|bench(marks?)?|playgrounds?|tests?|dist)(\/|$)/;

export interface Package {
  dir: string;
  manifest: Manifest;
  /** Where it is installed from: its workspace's folder, or its own. */
  root: string;
  isAside: boolean;
}

export function parseYaml(text: string): Record<string, unknown> {
  if (!text) return {};
  // Most projects have no YAML, and some callers cannot wait for an import.
  const { parse }: typeof import("yaml") = createRequire(import.meta.url)("yaml");
  return z
    .record(z.string(), z.unknown())
    .catch({})
    .parse(parse(text, { logLevel: "error" }));
}

/** `dir` and each folder above it, as far as the project's top. */
export function foldersUp(dir: string): string[] {
  return dir === "." ? [dir] : [dir, ...foldersUp(dirname(dir))];
}

function orElse<T>(read: () => T, fallback: T): T {
  try {
    return read();
  } catch {
    return fallback;
  }
}

function findPackages(project: ProjectView): Package[] {
  const manifestIn = (dir: string): Manifest =>
    orElse(() => parseManifest(project.text(join(dir, "package.json"))), parseManifest(""));
  const known = new Map<string, string[]>();
  const patternsOf = (root: string): string[] => {
    const { packages } = orElse(() => parseYaml(project.text(join(root, PNPM_WORKSPACE))), {});
    return z.array(z.string()).catch(manifestIn(root).workspaces).parse(packages);
  };
  const lists = (root: string, dir: string): boolean =>
    known
      .getOrInsertComputed(root, patternsOf)
      .findLast((pattern) => matchesGlob(relative(root, dir), join(pattern.replace(/^!/, ""), ".")))
      ?.startsWith("!") === false;
  return foldersWith(project, "package.json").map((dir) => {
    const root = foldersUp(dir).find((above) => above !== dir && lists(above, dir)) ?? dir;
    return { dir, manifest: manifestIn(dir), root, isAside: ASIDE.test(root) };
  });
}

const found = new WeakMap<ProjectView, Package[]>();

/** The project's own packages, the shallowest first. One whose manifest does not parse counts as empty. */
export function packagesOf(project: ProjectView): Package[] {
  return found.getOrInsertComputed(project, findPackages);
}

export function membersOf(project: ProjectView, root: string): Package[] {
  return packagesOf(project).filter((each) => each.root === root);
}

/** The packages whose folders hold `path`, the nearest first. */
export function packagesAbove(project: ProjectView, path: string): Package[] {
  return packagesOf(project)
    .filter(({ dir }) => isInside(dir, path))
    .toReversed();
}
