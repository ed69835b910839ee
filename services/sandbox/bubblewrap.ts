import { type Backend, LINUX_LIMITS, type Mount } from "./policy.ts";

/** Overlays need bubblewrap 0.11. Without them, installed dependencies are plainly read-only. */
export function bubblewrap(hasOverlays: boolean): Backend {
  const flagsFor = ({ source, target, access }: Mount): string[] =>
    access === "overlay" && hasOverlays
      ? ["--overlay-src", source, "--tmp-overlay", target]
      : [access === "write" ? "--bind" : "--ro-bind", source, target];
  return {
    name: hasOverlays ? "bubblewrap" : "bubblewrap-read-only",
    canMount: true,
    wrap: ({ root, mounts, cwd, network, user }, argv) => [
      ...["bwrap", "--unshare-all", "--unshare-user", ...(network ? ["--share-net"] : [])],
      ...["--uid", String(user.uid), "--gid", String(user.gid)],
      ...["--die-with-parent", "--new-session", "--cap-drop", "ALL"],
      ...["--bind", root, "/", "--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"],
      ...mounts.flatMap(flagsFor),
      ...["--chdir", cwd, "--", ...LINUX_LIMITS, ...argv],
    ],
  };
}
