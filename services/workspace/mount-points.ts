import { randomUUID } from "node:crypto";
import { existsSync, lstatSync, mkdirSync, renameSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { linkOnTheWay } from "./paths.ts";

/** Whether the folder that `path` would lie in is there, and is not reached by a link. */
export function hasRoom(folder: string, path: string): boolean {
  return (
    !linkOnTheWay(folder, dirname(path)) &&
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
  if (linkOnTheWay(folder, path) || !(withParents || hasRoom(folder, path))) return false;
  const [point, isFolder] = [join(folder, path), statSync(source).isDirectory()];
  if (existsSync(point)) return statSync(point).isDirectory() === isFolder;
  if (isFolder) mkdirSync(point, { recursive: true });
  else writeFileSync(point, "");
  return true;
}

/**
 * Where nothing can be mounted: moves `item` to `path` until this is disposed of. What was there waits beside the
 * item's own place. The command may have put links anywhere by then, and none is followed.
 */
export function moveInto(folder: string, path: string, item: string): Disposable {
  const [point, covered] = [join(folder, path), join(dirname(item), randomUUID())];
  const isTaken = Boolean(lstatSync(point, { throwIfNoEntry: false }));
  if (isTaken) renameSync(point, covered);
  renameSync(item, point);
  return {
    [Symbol.dispose]() {
      try {
        if (!hasRoom(folder, path)) return;
        if (lstatSync(point, { throwIfNoEntry: false })) renameSync(point, item);
        if (isTaken) renameSync(covered, point);
      } catch {
        // The command has locked a folder. The next reset starts afresh.
      }
    },
  };
}
