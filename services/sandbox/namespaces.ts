import { mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { isInside } from "../workspace/paths.ts";
import { type Backend, type Enclosure, LINUX_LIMITS, type Mount } from "./policy.ts";

const DEVICES = ["null", "zero", "full", "random", "urandom"].map((name) => `/dev/${name}`);
const DEVICE_LINKS = { fd: "/proc/self/fd", stdin: "fd/0", stdout: "fd/1", stderr: "fd/2", ptmx: "pts/ptmx" };

// A minimal system may lack `ip`, so the ioctl (SIOCSIFFLAGS: up, loopback, running) has two other ways in.
const LOOPBACK_UP = `ip link set lo up 2>/dev/null ||
  perl -e 'socket(S, 2, 2, 0); ioctl(S, 0x8914, $r = pack("a16 s x22", "lo", 73)) or exit 1' 2>/dev/null ||
  python3 -Ic 'import fcntl, socket, struct; fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sh22x", b"lo", 73))'`;

// Runs with every right over the new namespaces, until the last line gives up every privilege.
const SETUP = `set -e
PATH=/usr/sbin:/usr/bin:/sbin:/bin; setpriv=$(command -v setpriv); cwd=$2
[ "$1" = shared ] || ${LOOPBACK_UP}
shift 2
mount --no-mtab --all --fstab fstab
cd root; pivot_root . .host; umount --no-mtab --lazy /.host; cd "$cwd"
unset OLDPWD
exec "$setpriv" --no-new-privs --bounding-set=-all --inh-caps=-all --ambient-caps=-all /bin/sh -c '"$@"; exit $?' init "$@"`;

const escaped = (path: string): string =>
  path.replace(/[\s\\]/g, (char) =>
    char > "~" ? char : `\\${char.charCodeAt(0).toString(8).padStart(3, "0")}`,
  );

/** `ro` does not reach the mounts below a recursive bind, so each of those is named too. */
function withSubmounts(mounts: Mount[]): Mount[] {
  const points = readFileSync("/proc/self/mountinfo", "utf8")
    .split("\n")
    .flatMap(
      (line) =>
        line.split(" ")[4]?.replace(/\\(\d{3})/g, (_, octal) => String.fromCharCode(parseInt(octal, 8))) ??
        [],
    );
  return mounts.flatMap((mount) => {
    const below = points.filter((point) => mount.access !== "write" && point.startsWith(`${mount.source}/`));
    if (!below.length) return mount;
    return [mount.source, ...below].map((source): Mount => ({
      source,
      target: mount.target + source.slice(mount.source.length),
      access: "read",
    }));
  });
}

function writeMountTable({ root, mounts, scratch }: Enclosure, hasOverlays: boolean): void {
  for (const folder of [".host", "dev"]) mkdirSync(join(root, folder), { recursive: true });
  for (const [name, target] of Object.entries(DEVICE_LINKS)) symlinkSync(target, join(root, "dev", name));

  const devices = DEVICES.map((path): Mount => ({ source: path, target: path, access: "write" }));
  const all = [...devices, ...withSubmounts(mounts)];
  const line = (source: string, target: string, type: string, options: string): string =>
    `${escaped(source)} ${escaped(root + target)} ${type} ${options} 0 0\n`;

  const lines = all.map(({ source, target, access }, index) => {
    const isFolder = statSync(source).isDirectory();
    const outer = all.slice(0, index).findLast((earlier) => isInside(earlier.target, target));
    if (!outer || isInside(root, outer.source)) {
      mkdirSync(root + (isFolder ? target : dirname(target)), { recursive: true });
      if (!isFolder) writeFileSync(root + target, "");
    }
    if (access !== "overlay" || !hasOverlays)
      return line(source, target, "none", access === "write" ? "rbind" : "rbind,ro");
    // Short relative names keep commas and colons in real paths out of the mount options.
    symlinkSync(source, join(scratch, `lower${index}`));
    for (const layer of ["upper", "work"]) mkdirSync(join(scratch, layer + index));
    return line(
      `overlay${index}`,
      target,
      "overlay",
      `lowerdir=lower${index},upperdir=upper${index},workdir=work${index},userxattr,volatile`,
    );
  });
  const table = [
    line(root, "", "none", "bind"),
    line("sandbox-proc", "/proc", "proc", "ro,nosuid,nodev,noexec,X-mount.mkdir"),
    line("sandbox-shm", "/dev/shm", "tmpfs", "size=1g,X-mount.mkdir"),
    line("sandbox-pts", "/dev/pts", "devpts", "newinstance,ptmxmode=0666,X-mount.mkdir"),
    ...lines,
  ];
  writeFileSync(join(scratch, "fstab"), table.join(""));
}

/** User, mount, PID and network namespaces by util-linux alone, which every Linux has. */
export function namespaces(hasOverlays: boolean): Backend {
  return {
    name: hasOverlays ? "namespaces" : "namespaces-read-only",
    canMount: true,
    wrap(enclosure, argv) {
      const { user, network, cwd } = enclosure;
      writeMountTable(enclosure, hasOverlays);
      return [
        ...[
          "setpriv",
          "--pdeathsig",
          "KILL",
          "/usr/bin/unshare",
          "--user",
          `--map-user=${user.uid}`,
          `--map-group=${user.gid}`,
          "--keep-caps",
          "--mount",
          "--ipc",
          "--uts",
        ],
        ...["--pid", "--fork", "--kill-child", ...(network ? [] : ["--net"])],
        ...["/bin/sh", "-c", SETUP, "setup", network ? "shared" : "private", cwd, ...LINUX_LIMITS, ...argv],
      ];
    },
  };
}
