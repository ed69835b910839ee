import type { Backend, Mount } from "./backend.ts";

/** Overlays need bubblewrap 0.11. Without them, installed dependencies are plainly read-only. */
export function bubblewrap(hasOverlays: boolean): Backend {
  const flagsFor = ({ source, target, access }: Mount): string[] =>
    access === "overlay" && hasOverlays
      ? ["--overlay-src", source, "--tmp-overlay", target]
      : [access === "write" ? "--bind" : "--ro-bind", source, target];
  return {
    name: hasOverlays ? "bubblewrap" : "bubblewrap-read-only",
    wrap: ({ mounts, cwd, network }, argv) => [
      ...["bwrap", "--unshare-all", "--unshare-user", ...(network ? ["--share-net"] : [])],
      ...["--die-with-parent", "--new-session", "--cap-drop", "ALL"],
      ...["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"],
      ...mounts.flatMap(flagsFor),
      ...["--chdir", cwd, "--", ...argv],
    ],
  };
}
