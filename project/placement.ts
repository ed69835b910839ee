import { hash } from "node:crypto";
import { lstatSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { Mount } from "../services/sandbox/policy.ts";
import { refreshClone } from "../services/workspace/clone.ts";
import type { Copy } from "../services/workspace/copy.ts";
import { hasRoom, makeMountPoint, moveInto } from "../services/workspace/mount-points.ts";
import { isInside } from "../services/workspace/paths.ts";
import type { Moves } from "../services/workspace/relocate.ts";

/** The project's folder, and the top of its repository. `rest` is a copy of that, if it is another folder. */
export interface Site {
  dir: string;
  root: string;
  rest?: Copy;
}

/** What a policy needs so that a copy looks like the user's folder. It holds until it is disposed of. */
export interface Placed extends Disposable {
  mounts: Mount[];
  hidden: string[];
}

/** How a copy takes the place of the user's folder. Paths are those in the user's folder. */
export interface Placement {
  /** The project's folder as a command on `copy` sees it. */
  topOf(copy: Copy): string;
  /** The paths that must be changed for that command to lead into the copy. */
  movesTo(copy: Copy): Moves;
  /** Says that an installer runs in this copy, and may write the copy's path into what it installs. */
  installsIn(copy: Copy): void;
  /** `hidden` are files that appear empty, in the copy or in what is mounted. */
  place(copy: Copy, mounts: Mount[], hidden: string[]): Promise<Placed>;
}

/** The copy is mounted at the project's own path, so every path that names the project is right as it is. */
export function mounted({ dir, root, rest }: Site): Placement {
  return {
    topOf: () => dir,
    movesTo: () => [],
    installsIn() {},
    async place(copy, wanted, hidden) {
      const mounts = wanted.filter(({ source, target }) => {
        if (isInside(dir, target)) return makeMountPoint(copy.dir, relative(dir, target), source);
        return !isInside(root, target) || makeMountPoint(rest!.dir, relative(root, target), source);
      });
      const refused = wanted.filter((mount) => !mounts.includes(mount));
      if (rest) makeMountPoint(rest.dir, relative(root, dir), dir, true);
      return {
        mounts: [
          ...(rest ? [{ source: rest.dir, target: root, access: "overlay" } as const] : []),
          ...mounts,
        ],
        hidden: hidden.filter((path) => !refused.some(({ target }) => isInside(target, path))),
        [Symbol.dispose]() {},
      };
    },
  };
}

/**
 * The copy stands on its own. It has clones of what would be mounted in it, which lead into the copy and never back.
 * They are moved in for each command and out again, so that no snapshot or reset meets them. `store` stays where it is.
 */
export function apart({ dir, root, rest }: Site, store: string): Placement {
  const installers = new Set<Copy>();
  const rootOf = (copy: Copy): string => (rest ? join(copy.folder, "repository") : copy.dir);
  const topOf = (copy: Copy): string => join(rootOf(copy), relative(root, dir));
  const movesTo = (copy: Copy): Moves => [
    [store, store],
    [root, rootOf(copy)],
    ...[...installers].flatMap((other): Moves => [
      [other.dir, topOf(copy)],
      [rootOf(other), rootOf(copy)],
    ]),
  ];

  async function moveIntoRest(copy: Copy, undo: DisposableStack, source: string): Promise<void> {
    await refreshClone({ source, clone: rootOf(copy) });
    mkdirSync(dirname(topOf(copy)), { recursive: true });
    // A command can remove its own folder, or leave a link in its place.
    undo.defer(() => {
      if (lstatSync(copy.dir, { throwIfNoEntry: false })?.isDirectory()) return;
      rmSync(copy.dir, { force: true });
      mkdirSync(copy.dir);
    });
    undo.use(moveInto(rootOf(copy), relative(root, dir), copy.dir));
  }

  async function place(copy: Copy, wanted: Mount[], hidden: string[]): Promise<Placed> {
    const [here, clones] = [rootOf(copy), join(copy.folder, "clones")];
    const cloneOf = (name: string): string => join(clones, hash("sha256", name).slice(0, 16));
    const isInner = ({ target }: Mount): boolean =>
      isInside(root, target) && !(isInside(root, store) && isInside(store, target));
    mkdirSync(clones, { recursive: true });
    using undo = new DisposableStack();
    if (rest) await moveIntoRest(copy, undo, rest.dir);

    for (const { source, target } of wanted.filter(isInner)) {
      const [path, clone] = [relative(root, target), cloneOf(`${source}\0${target}`)];
      if (!hasRoom(here, path)) continue;
      const moves: Moves = [...movesTo(copy), [source, join(here, path)]];
      await refreshClone({ source, clone, installed: { target, root, moves } });
      undo.use(moveInto(here, path, clone));
    }
    for (const path of hidden.map((file) => relative(root, file)).filter((file) => hasRoom(here, file))) {
      rmSync(cloneOf(path), { recursive: true, force: true });
      writeFileSync(cloneOf(path), "");
      undo.use(moveInto(here, path, cloneOf(path)));
    }
    const own: Mount[] = [
      { source: here, target: root, access: "write" },
      { source: topOf(copy), target: dir, access: "write" },
    ];
    return Object.assign(undo.move(), {
      mounts: [...own, ...wanted.filter((mount) => !isInner(mount))],
      hidden: [],
    });
  }

  return { topOf, movesTo, installsIn: (copy) => void installers.add(copy), place };
}
