import { isInside } from "../workspace/paths.ts";
import { realPath } from "../workspace/places.ts";
import type { Backend, Enclosure } from "./policy.ts";

const each = (filter: string, names: string[]): string =>
  names.map((name) => `(${filter} "${name}")`).join(" ");

const KERNEL_FACTS = [
  ...["argmax", "boottime", "hostname", "maxfiles", "maxfilesperproc", "maxproc", "ngroups"],
  ...["secure_kernel", "sysv.semmns", "tcsm_available", "tcsm_enable", "usrstack64", "version"],
].map((name) => `kern.${name}`);
const DEVICES = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/dtracehelper", "/dev/ptmx"];

// Launch Services, Apple Events, the pasteboard and the preferences daemon act for their caller, and so stay closed.
// So does the helper that names the user's own temporary folder: without it, programs take TMPDIR.
const BASE = `(version 1)
(deny default)
(allow process-fork process-exec)
(allow signal (target same-sandbox))

; The default does not cover these. They would show Tercet's environment, and change files that are open for reading.
(deny process-info* process-info-pidinfo)
(allow process-info* process-info-pidinfo (target same-sandbox))
(deny system-fcntl (fcntl-command 80 110))

(allow sysctl-read ${each("sysctl-name", [...KERNEL_FACTS, "vm.loadavg"])}
  ${each("sysctl-name-prefix", ["hw.", "machdep.", "kern.os", "kern.proc.pid.", "sysctl.proc_", "net.routetable."])})
; Node and Java ask about the processor by writing to these.
(allow sysctl-write ${each("sysctl-name", ["kern.tcsm_enable", "kern.grade_cputype"])})
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup ${each("global-name", ["com.apple.system.opendirectoryd.libinfo", "com.apple.system.notification_center"])})
(allow ipc-posix-sem)
(allow ipc-posix-shm (ipc-posix-name-prefix "/psm_") (ipc-posix-name-prefix "/__KMP_"))
(allow system-socket (socket-domain AF_UNIX))

; A path is followed through folders and links. No folder can be listed by this.
(allow file-read-metadata (vnode-type DIRECTORY) (vnode-type SYMLINK))
(allow file-read* (literal "/"))
(allow file-read* file-write-data file-ioctl (subpath "/dev/fd") ${each("literal", DEVICES)})
(allow pseudo-tty)
(allow file-read* file-write* file-ioctl (require-all (regex #"^/dev/ttys") (extension "com.apple.sandbox.pty")))`;

const RESOLVING = [
  "SystemConfiguration.DNSConfiguration",
  "SystemConfiguration.configd",
  "dnssd.service",
  "networkd",
];
const CERTIFYING = ["trustd", "trustd.agent", "ocspd", "SecurityServer", "TrustEvaluationAgent"];
const NETWORK = `(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow mach-lookup ${each(
  "global-name",
  [...RESOLVING, ...CERTIFYING].map((name) => `com.apple.${name}`),
)})`;

/** The loopback is the host's, so a port is closed even to a server of the command's own. */
const forPort = (port: number): string =>
  `(allow network-bind network-inbound (local ip "*:${port}"))\n(allow network-outbound (remote ip "localhost:${port}"))`;
/** PostgreSQL needs it, and it is not private either. */
const SHARED_MEMORY = "(allow ipc-posix-shm ipc-sysv*)";

const CHANGING = "file-write* network-bind network-inbound network-outbound";
const PATH_RULES = {
  READ: (path: string) => `(allow file-read* (subpath ${path}))\n(deny ${CHANGING} (subpath ${path}))`,
  // The folder itself stays, or a link could take its place before the next command.
  WRITE: (path: string) =>
    `(allow file-read* ${CHANGING} (subpath ${path}))\n(deny file-write-unlink (literal ${path}))`,
  HIDE: (path: string) => `(deny file-read* ${CHANGING} (subpath ${path}))`,
};

/** The last rule that fits a path holds, so a folder comes before those inside it. */
function pathsOf({ root, mounts }: Enclosure): [keyof typeof PATH_RULES, string][] {
  const kinds = new Map<string, keyof typeof PATH_RULES>([[root, "WRITE"]]);
  for (const { source, target, access } of mounts) {
    // What a mount would only cover up is closed.
    if (isInside(root, source)) kinds.set(realPath(target), "HIDE");
    else kinds.set(realPath(source), access === "write" ? "WRITE" : "READ");
  }
  return [...kinds].sort(([a], [b]) => a.length - b.length).map(([path, kind]) => [kind, path]);
}

/** macOS's own sandbox. It has rules for paths and no mounts. Each path is a parameter, so that none is ever parsed. */
export const seatbelt: Backend = {
  name: "seatbelt",
  canMount: false,
  wrap(enclosure, argv) {
    const { network, ports } = enclosure;
    const paths = pathsOf(enclosure).map(([kind, path], index) => ({ kind, path, name: `${kind}_${index}` }));
    const profile = [
      BASE,
      ...(network ? [NETWORK] : ports.map(forPort)),
      ...(network || ports.length ? [SHARED_MEMORY] : []),
      ...paths.map(({ kind, name }) => PATH_RULES[kind](`(param "${name}")`)),
    ];
    return [
      ...[
        "sandbox-exec",
        "-p",
        profile.join("\n"),
        ...paths.map(({ name, path }) => `-D${name}=${path}`),
        "--",
      ],
      // macOS's shell counts file size in KiB.
      ...["/bin/sh", "-c", `ulimit -c 0; ulimit -f ${2 * 2 ** 20}; exec "$@"`, "limits", ...argv],
    ];
  },
};
