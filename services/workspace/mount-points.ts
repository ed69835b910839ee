import {
  cpSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { isInside, linkOnTheWay } from "./paths.ts";

function hasRoom(folder: string, path: string): boolean {
  return (
    !linkOnTheWay(folder, path) &&
    Boolean(statSync(join(folder, dirname(path)), { throwIfNoEntry: false })?.isDirectory())
  );
}

/** Makes a place in a copy to mount `source` on. It is not left to the sandbox: a model's code may have put a link there. */
export function makeMountPoint(
  folder: string,
  path: string,
  source: string,
  withParents: boolean = false,
): boolean {
  if (withParents ? linkOnTheWay(folder, path) : !hasRoom(folder, path)) return false;
  const [point, isFolder] = [join(folder, path), statSync(source).isDirectory()];
  if (existsSync(point)) return statSync(point).isDirectory() === isFolder;
  if (isFolder) mkdirSync(point, { recursive: true });
  else writeFileSync(point, "");
  return true;
}

/** Links each package on its own. A workspace's link to one of the project's own folders then leads into the copy. */
function linkPackages(
  source: string,
  point: string,
  original: string,
  leadInto: (path: string) => string,
): void {
  mkdirSync(point);
  for (const name of readdirSync(source)) {
    const [from, to] = [join(source, name), join(point, name)];
    if (lstatSync(from).isSymbolicLink()) symlinkSync(leadInto(resolve(original, readlinkSync(from))), to);
    else if (name.startsWith("@") || name === ".bin") linkPackages(from, to, join(original, name), leadInto);
    else symlinkSync(from, to);
  }
}

/** Where nothing can be mounted, links stand in. `project` is the folder that `folder` is a copy of. */
export function linkInto(folder: string, path: string, source: string, project: string): boolean {
  if (!hasRoom(folder, dirname(path)) || !existsSync(join(folder, dirname(path)))) return false;
  const point = join(folder, path);
  const leadInto = (target: string): string =>
    isInside(project, target) ? join(folder, relative(project, target)) : target;
  rmSync(point, { recursive: true, force: true });
  if (basename(path) === "node_modules") linkPackages(source, point, join(project, path), leadInto);
  else if (path === ".git") cpSync(source, point, { recursive: true });
  else symlinkSync(source, point);
  return true;
}
