import { lstatSync, readdirSync, readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { isInside } from "../workspace/paths.ts";
import { realPath } from "../workspace/places.ts";
import type { Mount, Policy } from "./policy.ts";

const MAX_LINKS = 40;

/** The paths in a folder, or none if it cannot be listed. */
export function entriesOf(folder: string, names: RegExp = /./): string[] {
  try {
    return readdirSync(folder).flatMap((name) => (names.test(name) ? join(folder, name) : []));
  } catch {
    return [];
  }
}

/** The parts of the host that a sandbox is to show, each at its own path and with the links that lead to it. */
export class HostView {
  readonly home: string = realPath(homedir());
  private readonly links = new Map<string, string>();
  private readonly folders = new Map<string, string>();
  private readonly shown = new Map<string, Mount["access"]>();

  /** The real place of `path`, if it exists. Programs find their files through links, so each is made again. */
  follow(path: string): string | undefined {
    const cut = path.lastIndexOf("/");
    if (cut < 1) return this.walk("/", path);
    // The hundreds of programs in a folder share the way to it.
    const folder = this.folders.get(path.slice(0, cut)) ?? this.follow(path.slice(0, cut));
    if (folder) this.folders.set(path.slice(0, cut), folder);
    return folder && this.walk(folder, path.slice(cut + 1));
  }

  private walk(real: string, path: string): string | undefined {
    const parts = path.split("/");
    try {
      for (let hops = 0; parts.length && hops < MAX_LINKS;) {
        const next = join(real, parts.shift() ?? "");
        const stats = lstatSync(next, { throwIfNoEntry: false });
        if (!stats) return undefined;
        if (!stats.isSymbolicLink()) {
          real = next;
          continue;
        }
        const target = readlinkSync(next);
        this.links.set(next, target);
        parts.unshift(...target.split("/"));
        if (target.startsWith("/")) real = "/";
        hops++;
      }
    } catch {
      return undefined;
    }
    return parts.length ? undefined : real;
  }

  shows(path: string): boolean {
    return this.shown.has(path) || (path !== "/" && this.shows(dirname(path)));
  }

  /** HOME itself, and what lies above it, is never shown. */
  show(path: string, access: Mount["access"] = "read"): void {
    const real = this.follow(path);
    if (real && !isInside(real, this.home)) this.shown.set(real, access);
  }

  policy(): Required<Pick<Policy, "mounts" | "links">> {
    const outermost = [...this.shown].filter(
      ([path, access]) => access !== "read" || !this.shows(dirname(path)),
    );
    return {
      mounts: outermost.map(([path, access]) => ({ source: path, target: path, access })),
      links: Object.fromEntries([...this.links].filter(([path]) => !this.shows(path))),
    };
  }
}
