import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { Service } from "../../state/project.ts";
import { runProcess, shellWords } from "../process.ts";
import { removeFolder } from "../workspace/copy.ts";
import { isInside } from "../workspace/paths.ts";
import { entriesOf, HostView } from "./host-view.ts";
import type { Backend, Enclosure, Mount, Policy } from "./policy.ts";
import { forwardPorts } from "./ports.ts";

const MAX_OUTPUT_BYTES = 32 * 2 ** 20;
const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store"];
// /etc also holds passwords and keys, so only what programs need is named.
const SYSTEM_SETTINGS =
  /^(alternatives|ld\.so\..*|nsswitch\.conf|localtime|timezone|os-release|protocols|services|mime\.types|fonts|java.*|maven|python.*|matplotlibrc|crypto-policies)$/;
const CERTIFICATES = ["/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/pki/ca-trust", "/etc/pki/tls/certs"];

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

/** The system's own folders, which every command sees. */
export function systemView(): HostView {
  const view = new HostView();
  for (const path of [...SYSTEM, ...entriesOf("/etc", SYSTEM_SETTINGS), ...CERTIFICATES]) view.show(path);
  view.follow(homedir());
  return view;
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
  private readonly system = systemView().policy();

  /** `folder` holds each command's scratch files while it runs. */
  constructor(backend: Backend, folder: string) {
    this.backend = backend;
    this.folder = folder;
  }

  /** Where a command finds what is mounted. A backend that cannot mount leaves it where it is. */
  pathOf({ source, target }: Mount): string {
    return this.backend.wrap ? target : source;
  }

  /** Lays a policy out under `root`: its files, its links, and a place for each mount. Gives the mounts in order. */
  private layOut(root: string, home: string, policy: Policy): Mount[] {
    const { wrap } = this.backend;
    const given = [...this.system.mounts, ...policy.mounts];
    const hidden = (policy.hidden ?? []).map((target): Mount => {
      const isFolder = statSync(target, { throwIfNoEntry: false })?.isDirectory();
      if (!isFolder) return { source: join(root, "tercet/empty"), target, access: "read" };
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
    const mounts = [
      ...new Map([...given, ...covers, ...hidden].map((mount) => [mount.target, mount])).values(),
    ];
    mounts.sort((a, b) => depthOf(a) - depthOf(b));
    for (const folder of [home, "/tmp", "/var/tmp"]) mkdirSync(root + folder, { recursive: true });

    // With no backend, the scratch HOME is all there is, and links stand in for the mounts in it.
    const standIns = wrap ? [] : given.filter(({ target }) => isInside(home, target));
    const links = {
      ...this.system.links,
      ...policy.links,
      ...Object.fromEntries(standIns.map(({ source, target }) => [target, source])),
    };
    const taken = wrap ? mounts : standIns;
    for (const [path, target] of Object.entries(links)) {
      if (!taken.some((mount) => path.startsWith(`${mount.target}/`)))
        put(root + path, (link) => symlinkSync(target, link));
    }
    return mounts;
  }

  async run(command: Command, policy: Policy): Promise<Outcome> {
    const { line, cwd, timeoutMs, signal, services = [] } = command;
    const { network = false } = policy;
    const scratch = mkdtempSync(join(this.folder, "command-"));
    await using cleanUp = new AsyncDisposableStack();
    cleanUp.defer(() => removeFolder(scratch));

    const root = join(scratch, "root");
    const inside = (target: string): string =>
      this.pathOf({ source: root + target, target, access: "write" });
    const home = new HostView().home.replace(/^\/$/, "/home/tercet");
    const { user, name, files: accounts } = account(home);
    const ports = network || !this.backend.wrap ? [] : (policy.ports ?? []);
    // The environment comes in a file, so that none of it can steer the programs that build the sandbox.
    const variables = Object.entries({ HOME: inside(home), USER: name, ...command.env });
    const files: Record<string, string> = {
      ...policy.files,
      ...accounts,
      "/etc/hosts": network ? readFileSync("/etc/hosts", "utf8") : "127.0.0.1 localhost\n::1 localhost\n",
      "/tercet/empty": "",
      "/tercet/command": `exec 2>&1\n${line}\n`,
      "/tercet/start": `${variables.map(([key, value]) => `export ${shellWords([`${key}=${value}`])}\n`).join("")}exec "$@"`,
    };
    let argv = ["/bin/sh", inside("/tercet/command")];
    if (services.length || ports.length) {
      files["/tercet/supervise.mjs"] = readFileSync(new URL("./supervise.mjs", import.meta.url), "utf8");
      argv = [
        process.execPath,
        inside("/tercet/supervise.mjs"),
        JSON.stringify({ services, ports }),
        ...argv,
      ];
    }
    argv = ["/bin/sh", inside("/tercet/start"), ...argv];
    const resolver: Mount = { source: "/etc/resolv.conf", target: "/etc/resolv.conf", access: "read" };
    const mounts = this.layOut(root, home, {
      ...policy,
      files,
      mounts: [
        ...(network && statSync(resolver.source, { throwIfNoEntry: false }) ? [resolver] : []),
        ...policy.mounts,
      ],
    });
    if (ports.length) cleanUp.use(await forwardPorts(join(root, "tercet"), ports));

    const [program = "", ...args] =
      this.backend.wrap?.({ root, mounts, cwd, network, user, scratch }, argv) ?? argv;
    const { exitCode, stoppedFor, stdout, stderr } = await runProcess(program, args, {
      cwd: this.backend.wrap ? scratch : cwd,
      env: { PATH: "/usr/bin:/bin" },
      timeoutMs,
      signal,
      maxBytes: MAX_OUTPUT_BYTES,
    });
    return { exitCode, stoppedFor, output: `${stdout.toString()}${stderr.toString()}` };
  }
}
