import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import type { Service } from "../../state/project.ts";
import { IS_MAC } from "../platform.ts";
import { runProcess, shellWords } from "../process.ts";
import { removeFolder } from "../workspace/copy.ts";
import { isInside } from "../workspace/paths.ts";
import { realPath } from "../workspace/places.ts";
import { HostView } from "./host-view.ts";
import { type Backend, type Enclosure, lastOfEach, type Mount, type Policy } from "./policy.ts";
import { forwardPorts } from "./ports.ts";
import { takePort, watchProcesses } from "./shared-host.ts";
import { systemView } from "./system.ts";

const MAX_OUTPUT_BYTES = 32 * 2 ** 20;
const EMPTY = "/tercet/empty";
const SUPERVISOR = "/tercet/supervise.mjs";
const RESOLVER: Mount = { source: "/etc/resolv.conf", target: "/etc/resolv.conf", access: "read" };

export interface Command {
  line: string;
  cwd: string;
  env: Record<string, string>;
  timeoutMs: number;
  /** Started before the line, on the same loopback, and ended with it. */
  services?: Service[];
  signal?: AbortSignal;
}

export interface Outcome {
  exitCode: number | null;
  stoppedFor?: "time" | "output";
  output: string;
}

/** Nobody is root inside: it would have none of root's rights, and servers such as PostgreSQL refuse the name. */
function account(home: string): Pick<Enclosure, "user"> & { name: string; files: Record<string, string> } {
  const [uid, gid] = [process.getuid?.() || 1000, process.getgid?.() || 1000];
  const name = (process.getuid?.() && (process.env.USER ?? process.env.LOGNAME)) || "tercet";
  const files = {
    "/etc/passwd": `${name}:x:${uid}:${gid}::${home}:/bin/sh\nroot:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n`,
    "/etc/group": `${name}:x:${gid}:\nroot:x:0:\nnogroup:x:65534:\n`,
  };
  return { user: { uid, gid }, name, files };
}

function put(path: string, make: (path: string) => void): void {
  mkdirSync(dirname(path), { recursive: true });
  make(path);
}

const depthOf = ({ target }: Mount): number => target.split("/").length;

/** The one way to run a program that a project or a model can choose or configure. */
export class Sandbox {
  readonly backend: Backend;
  private readonly folder: string;
  private readonly home: string;
  private readonly system = systemView().policy();

  /** `folder` holds each command's scratch files while it runs, and the store `home` the locks on ports. */
  constructor(backend: Backend, folder: string, home: string = folder) {
    this.home = home;
    this.backend = backend;
    this.folder = folder;
  }

  /** Where a command finds what is mounted. A backend that cannot mount leaves it where it is. */
  pathOf({ source, target }: Mount): string {
    return this.backend.canMount ? target : source;
  }

  /** Lays a policy out under `root`: its files, its links, and a place for each mount. Gives the mounts in order. */
  private layOut(root: string, home: string, policy: Policy): Mount[] {
    const { canMount } = this.backend;
    const given = [...this.system.mounts, ...policy.mounts];
    const hidden = (policy.hidden ?? []).map((target): Mount => {
      const isFolder = statSync(target, { throwIfNoEntry: false })?.isDirectory();
      if (!isFolder) return { source: root + EMPTY, target, access: "read" };
      // What is mounted inside a hidden folder finds its place there as anywhere else under the root.
      mkdirSync(root + target, { recursive: true });
      return { source: root + target, target, access: "write" };
    });
    // A file that would lie inside a mount is mounted in turn, unless the policy mounts one there itself.
    const covers = Object.entries(policy.files ?? {}).flatMap(([target, text], index): Mount | [] => {
      const outer = given.filter((mount) => isInside(mount.target, target));
      if (outer.some((mount) => mount.target === target) || (outer.length && !existsSync(target))) return [];
      const source = outer.length ? join(root, `tercet/file-${index}`) : root + target;
      put(source, (file) => writeFileSync(file, text));
      return outer.length ? { source, target, access: "read" } : [];
    });
    const mounts = lastOfEach([...given, ...covers, ...hidden]).sort((a, b) => depthOf(a) - depthOf(b));
    for (const folder of [home, "/tmp", "/var/tmp"]) mkdirSync(root + folder, { recursive: true });

    // Where nothing can be mounted, links stand in for the mounts in the scratch HOME.
    const standIns = canMount ? [] : given.filter(({ target }) => isInside(home, target));
    const links = {
      ...this.system.links,
      ...policy.links,
      ...Object.fromEntries(standIns.map(({ source, target }) => [target, source])),
    };
    const taken = canMount ? mounts : standIns;
    for (const [path, target] of Object.entries(links)) {
      if (!taken.some((mount) => path.startsWith(`${mount.target}/`)))
        put(root + path, (link) => symlinkSync(target, link));
    }
    return mounts;
  }

  /** The files that start a command, and the words that run them. `inside` gives the path that it knows one by. */
  private script(
    { line, services = [] }: Command,
    variables: Record<string, string>,
    forwarded: number[],
    inside: (path: string) => string,
  ): { files: Record<string, string>; argv: string[] } {
    // The environment comes in a file, so that none of it can steer the programs that build the sandbox.
    const exports = Object.entries(variables).map(
      ([key, value]) => `export ${shellWords([`${key}=${value}`])}\n`,
    );
    const files: Record<string, string> = {
      "/tercet/command": `exec 2>&1\n${line}\n`,
      "/tercet/start": `${exports.join("")}exec "$@"`,
    };
    const argv = ["/bin/sh", inside("/tercet/start")];
    if (services.length || forwarded.length) {
      files[SUPERVISOR] = readFileSync(new URL("./supervise.mjs", import.meta.url), "utf8");
      argv.push(process.execPath, inside(SUPERVISOR), JSON.stringify({ services, ports: forwarded }));
    }
    return { files, argv: [...argv, "/bin/sh", inside("/tercet/command")] };
  }

  async run(command: Command, policy: Policy): Promise<Outcome> {
    const { cwd, timeoutMs, signal, services = [] } = command;
    const { network = false, ports = [] } = policy;
    const { canMount, wrap } = this.backend;
    const closed = wrap && !canMount && !network && services.find(({ port }) => !ports.includes(port));
    if (closed) {
      const why = `macOS has no loopback of the sandbox's own. Pass --allow-port ${closed.port}`;
      return { exitCode: 127, output: `The service "${closed.start}" did not start: ${why}.\n` };
    }

    await using cleanUp = new AsyncDisposableStack();
    const shared = new Set(network || !canMount ? services.map(({ port }) => port) : []);
    for (const port of [...shared].sort((a, b) => a - b))
      cleanUp.use(await takePort(this.home, port, signal));
    // Where TMPDIR cannot be mounted, its own path must leave room for a socket's name in about 100 bytes.
    const scratch = mkdtempSync(canMount ? join(this.folder, "command-") : join(realPath("/tmp"), "tercet-"));
    cleanUp.defer(() => removeFolder(scratch));
    const root = join(scratch, "root");
    const inside = (path: string): string => (canMount ? path : root + path);
    const watched = canMount
      ? undefined
      : cleanUp.use(watchProcesses(scratch, services.length ? root + SUPERVISOR : undefined));

    const home = new HostView().home.replace(/^\/$/, "/home/tercet");
    const { user, name, files: accounts } = account(home);
    const forwarded = canMount && !network ? ports : [];
    const variables = {
      HOME: inside(home),
      USER: name,
      TMPDIR: inside("/tmp"),
      // Apple's git, make and compilers note here where their real programs lie.
      ...(IS_MAC && { xcrun_db: inside("/tmp/xcrun_db") }),
      ...command.env,
      ...(watched && { TERCET_COMMAND: watched.mark }),
    };
    const { files, argv } = this.script(command, variables, forwarded, inside);
    const hosts = network ? readFileSync("/etc/hosts", "utf8") : "127.0.0.1 localhost\n::1 localhost\n";
    const mounts = this.layOut(root, home, {
      ...policy,
      files: {
        ...policy.files,
        ...(canMount && { ...accounts, "/etc/hosts": hosts }),
        [EMPTY]: "",
        ...files,
      },
      mounts: [...(network && existsSync(RESOLVER.source) ? [RESOLVER] : []), ...policy.mounts],
    });
    if (forwarded.length) cleanUp.use(await forwardPorts(join(root, "tercet"), forwarded));

    const wrapped = wrap?.({ root, mounts, cwd, network, ports, user, scratch }, argv) ?? argv;
    const [program = "", ...args] = watched ? watched.around(wrapped) : wrapped;
    const { exitCode, stoppedFor, stdout, stderr } = await runProcess(program, args, {
      cwd: canMount ? scratch : cwd,
      env: { PATH: "/usr/bin:/bin" },
      timeoutMs,
      signal,
      maxBytes: MAX_OUTPUT_BYTES,
    });
    return { exitCode, stoppedFor, output: `${stdout.toString()}${stderr.toString()}` };
  }
}
