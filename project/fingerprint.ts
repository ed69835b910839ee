import { hash } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { runProcess } from "../services/process.ts";
import { isInside } from "../services/workspace/paths.ts";
import type { Snapshots } from "../services/workspace/snapshots.ts";
import type { Check } from "../state/project.ts";
import type { Project } from "./project.ts";

/** What running the tests leaves among the packages. */
const SCRATCH = ["__pycache__", ".cache", ".vite", ".vite-temp", ".vitest"];

function changedAt(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.ctimeMs;
}

/** The rest of the repository, which checks in a subfolder can read. */
async function treeAround(snapshots: Snapshots, root: string, dir: string): Promise<string> {
  const tree = await snapshots.capture(root);
  const own = (await snapshots.files(tree)).filter((path) => isInside(dir, join(root, path)));
  return snapshots.without(tree, own);
}

/** Names what a check's results depend on, beside the tree and the contents of the installed folders. */
export async function fingerprintOf(project: Project, check: Check): Promise<string> {
  const { spec, snapshots } = project.parts;
  const commands = await project.commands();
  const { root, dir, installed } = commands.surroundings;
  const toolchains = await commands.describeToolchains(await snapshots.files(await project.base()));
  const facts = [
    // Another build of Tercet may read the same report differently.
    changedAt(import.meta.filename),
    commands.sandbox.backend.name,
    check,
    toolchains,
    installed,
    // Installing a program, or a package that brings one, changes its folder.
    toolchains.env.PATH?.split(":").map(changedAt),
    spec.env.map((name) => [name, process.env[name]]),
    check.envFiles?.map((path) => changedAt(join(dir, path))),
    root !== dir && (await treeAround(snapshots, root, dir)),
  ];
  return hash("sha256", JSON.stringify(facts));
}

/** Whether anything in the project's installed folders was made, edited or removed after `stamp` was last modified. */
export async function hasInstalledSince(project: Project, stamp: string): Promise<boolean> {
  const folders = (await project.commands()).surroundings.installed.map(({ source }) => source);
  if (!folders.length) return false;
  const scratch = SCRATCH.flatMap((name) => ["-name", name, "-prune", "-o"]);
  const args = [...folders, ...scratch, "-cnewer", stamp, "-print", "-quit"];
  const { exitCode, stdout } = await runProcess("find", args);
  return exitCode !== 0 || stdout.length > 0;
}
