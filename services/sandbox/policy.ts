export interface Mount {
  source: string;
  target: string;
  /** "overlay" can be written to, but the writes vanish and the source stays as it is. */
  access: "read" | "write" | "overlay";
}

/** Of the mounts on one target, the last counts. */
export function lastOfEach(mounts: Mount[]): Mount[] {
  return [...new Map(mounts.map((mount) => [mount.target, mount])).values()];
}

/** All that a command can reach, beside the system's own folders. Nothing else of the host exists for it. */
export interface Policy {
  mounts: Mount[];
  /** The links on the way to what is mounted, by where they lie. */
  links?: Record<string, string>;
  /** Files to make, by path. */
  files?: Record<string, string>;
  /** Paths inside the mounts that appear empty. */
  hidden?: string[];
  network?: boolean;
  /** Ports of the host's loopback that a command can reach. */
  ports?: number[];
}

/** A policy, worked out for one command. */
export interface Enclosure {
  /** A folder in `scratch` that becomes `/`. */
  root: string;
  /** A folder comes before those inside it. */
  mounts: Mount[];
  cwd: string;
  network: boolean;
  ports: number[];
  user: { uid: number; gid: number };
  /** A folder on the host for the backend's own use. */
  scratch: string;
}

export interface Backend {
  name: string;
  /** Whether a command gets files, processes and a loopback of its own. If not, all is where the host has it. */
  canMount: boolean;
  /** The command line that runs `argv` inside the enclosure. Without it, nothing is confined. */
  wrap?: (enclosure: Enclosure, argv: string[]) => string[];
}

/** The start of a command line that sets the limits on memory, file size and processes. */
export const LINUX_LIMITS = [
  "/usr/bin/prlimit",
  `--data=${8 * 2 ** 30}`,
  `--fsize=${2 * 2 ** 30}`,
  "--nproc=4096",
  "--core=0",
];
