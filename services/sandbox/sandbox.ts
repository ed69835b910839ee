import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { TercetError } from "../../state/errors.ts";
import { runProcess } from "../process.ts";
import { type Copy, removeFolder } from "../workspace/copy.ts";
import { isInside, linkOnTheWay } from "../workspace/paths.ts";
import type { Backend, Mount } from "./backend.ts";
import { bubblewrap } from "./bubblewrap.ts";
import { namespaces } from "./namespaces.ts";
import { findToolchains, type Toolchains } from "./toolchains.ts";

/** In order of preference. Each passes test/sandbox.test.ts. */
export const BACKENDS: Backend[] = [bubblewrap(true), namespaces(true), bubblewrap(false), namespaces(false)];

const LIMITS = [
  "/usr/bin/prlimit",
  `--data=${8 * 2 ** 30}`,
  `--fsize=${2 * 2 ** 30}`,
  "--nproc=4096",
  "--core=0",
];
const MAX_OUTPUT_BYTES = 32 * 2 ** 20;

export interface Project {
  dir: string;
  /** The user's ignored `node_modules`, `.venv` and the like, as absolute paths. */
  installed: string[];
  /** For a subfolder of a repository: the repository's top, and a copy of it. */
  surroundings?: { root: string; copy: string };
  /** Where the harness installs a plan's dependencies. */
  packages: string;
  network: boolean;
}

export interface Command {
  copy: Copy;
  line: string;
  timeoutMs: number;
  signal?: AbortSignal;
  /** A host folder that the command sees as `$TERCET_OUT`, for reports. */
  out?: string;
  /** Further host files to show read-only. */
  inputs?: Mount[];
}

export interface Outcome {
  exitCode: number | null;
  stoppedFor?: "time" | "output";
  output: string;
}

/** A command's PATH starts with the project's own folders, which must not supply the program that builds the sandbox. */
function onHostPath(program: string): string {
  const folders = (process.env.PATH ?? "")
    .split(":")
    .filter((folder) => /^\/.*s?bin$/.test(folder) && !folder.endsWith(".bin"));
  return ["/usr/bin", ...folders].map((folder) => resolve(folder, program)).find(existsSync) ?? program;
}

/** Runs commands on a copy, which they see at the project's own path. With no backend, nothing is isolated. */
export class Sandbox {
  private readonly toolchains: Toolchains;
  readonly backend: Backend | undefined;
  private readonly project: Project;

  constructor(backend: Backend | undefined, project: Project) {
    this.backend = backend;
    this.project = project;
    this.toolchains = findToolchains(project.surroundings?.root ?? project.dir);
  }

  private environment(
    dir: string,
    home: string,
    cache: string,
    out: string,
    packages: string,
  ): Record<string, string> {
    const root = this.project.surroundings?.root ?? dir;
    const own = [dir, root].flatMap((folder) =>
      [".venv/bin", "venv/bin", "node_modules/.bin"].map((bin) => join(folder, bin)),
    );
    return {
      ...this.toolchains.env,
      PATH: [...new Set(own), join(packages, "node_modules/.bin"), this.toolchains.env.PATH].join(":"),
      HOME: home,
      LANG: "C.UTF-8",
      CI: "true",
      NO_COLOR: "1",
      TERCET_OUT: out,
      XDG_CACHE_HOME: cache,
      CARGO_TARGET_DIR: join(cache, "cargo"),
      PYTHONPATH: join(packages, "python-packages"),
      PYTHONDONTWRITEBYTECODE: "1",
      GOTOOLCHAIN: "local",
      ...(this.project.network
        ? {}
        : { GOPROXY: "off", CARGO_NET_OFFLINE: "true", npm_config_offline: "true" }),
    };
  }

  /** Mount points are made here, not by the backend: a model's code may have left a link in their place. */
  private installedMounts(copy: Copy): Mount[] {
    const { dir, installed, surroundings } = this.project;
    return installed.filter(existsSync).flatMap((target): Mount | [] => {
      const [root, folder] =
        isInside(dir, target) || !surroundings ? [dir, copy.dir] : [surroundings.root, surroundings.copy];
      const point = join(folder, relative(root, target));
      if (
        linkOnTheWay(folder, relative(root, target)) ||
        !statSync(dirname(point), { throwIfNoEntry: false })?.isDirectory()
      )
        return [];
      const isFolder = statSync(target).isDirectory();
      if (existsSync(point)) {
        if (statSync(point).isDirectory() !== isFolder) return [];
      } else if (!this.backend) symlinkSync(target, point);
      else if (isFolder) mkdirSync(point);
      else writeFileSync(point, "");
      return { source: realpathSync(target), target, access: isFolder ? "overlay" : "read" };
    });
  }

  private mounts({ copy, out, inputs = [] }: Command, scratch: string): Mount[] {
    const { dir, surroundings, packages, network } = this.project;
    const read = (source: string, target: string): Mount[] =>
      existsSync(source) ? [{ source, target, access: "read" }] : [];
    const write = (source: string, target: string): Mount => ({ source, target, access: "write" });
    writeFileSync(join(scratch, "hosts"), "127.0.0.1 localhost\n::1 localhost\n");
    if (surroundings)
      mkdirSync(join(surroundings.copy, relative(surroundings.root, dir)), { recursive: true });
    return [
      ...this.toolchains.mounts,
      ...read(network ? "/etc/hosts" : join(scratch, "hosts"), "/etc/hosts"),
      ...(network ? read("/etc/resolv.conf", "/etc/resolv.conf") : []),
      // At the root, where Node's search for packages ends.
      ...["node_modules", "python-packages"].flatMap((name) => read(join(packages, name), `/${name}`)),
      write(join(scratch, "home"), "/tercet/home"),
      write(copy.cacheDir, "/tercet/cache"),
      ...(out ? [write(out, "/tercet/out")] : []),
      ...(surroundings
        ? [{ source: surroundings.copy, target: surroundings.root, access: "overlay" } as const]
        : []),
      write(copy.dir, dir),
      ...this.installedMounts(copy),
      ...inputs,
    ];
  }

  async run(command: Command): Promise<Outcome> {
    const { copy, line, timeoutMs, signal, out = "" } = command;
    const { dir, packages, network } = this.project;
    const scratch = mkdtempSync(join(copy.folder, "command-"));
    copy.touched = copy.hasRun = true;
    try {
      mkdirSync(join(scratch, "home"));
      const shell = ["/bin/sh", "-c", `exec 2>&1\n${line}`];
      const mounts = this.mounts(command, scratch);
      const [program = "", ...args] =
        this.backend?.wrap({ mounts, cwd: dir, network, scratch }, [...LIMITS, ...shell]) ?? shell;
      const env = this.backend
        ? this.environment(dir, "/tercet/home", "/tercet/cache", "/tercet/out", "/")
        : this.environment(copy.dir, join(scratch, "home"), copy.cacheDir, out, packages);
      const options = {
        cwd: this.backend ? scratch : copy.dir,
        env,
        timeoutMs,
        signal,
        maxBytes: MAX_OUTPUT_BYTES,
      };
      const { exitCode, stoppedFor, stdout, stderr } = await runProcess(onHostPath(program), args, options);
      return { exitCode, stoppedFor, output: `${stdout.toString()}${stderr.toString()}` };
    } finally {
      await removeFolder(scratch);
    }
  }
}

/** Whether a backend works here: it is installed, and the kernel lets this user make namespaces and overlays. */
export async function probeBackend(backend: Backend, folder: string): Promise<string | undefined> {
  const scratch = mkdtempSync(join(folder, "probe-"));
  try {
    mkdirSync(join(scratch, "lower"));
    const system = findToolchains(scratch).mounts.filter(({ target }) =>
      /^\/(usr|s?bin|lib\d*|nix\/store)$/.test(target),
    );
    const mounts: Mount[] = [
      ...system,
      { source: join(scratch, "lower"), target: "/probe", access: "overlay" },
    ];
    const [program = "", ...args] = backend.wrap({ mounts, cwd: "/", network: false, scratch }, [
      ...LIMITS,
      "true",
    ]);
    const { exitCode, stderr } = await runProcess(onHostPath(program), args, {
      cwd: scratch,
      env: { PATH: process.env.PATH },
      timeoutMs: 20_000,
    });
    return exitCode === 0 ? undefined : stderr.toString().trim().split("\n")[0] || `exit ${exitCode}`;
  } finally {
    await removeFolder(scratch);
  }
}

async function firstWorkingBackend(folder: string): Promise<Backend> {
  if (process.platform !== "linux") {
    const remedy = "Run Tercet in a Linux VM or WSL 2, or pass --no-sandbox to run the checks unisolated.";
    throw new TercetError("sandbox", `There is no sandbox for ${process.platform}`, remedy);
  }
  let problem: string | undefined;
  for (const backend of BACKENDS) {
    if (!(problem = await probeBackend(backend, folder))) return backend;
  }
  const remedy =
    "Allow user namespaces (on Ubuntu 24.04: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0), " +
    "install bubblewrap, or pass --no-sandbox to run the checks unisolated.";
  throw new TercetError("sandbox", `No sandbox works on this machine (${problem})`, remedy);
}

let chosen: Backend | undefined;

/** A fact about the machine, so it is found once for all runs of a process. */
export async function chooseBackend(folder: string): Promise<Backend> {
  return (chosen ??= await firstWorkingBackend(folder));
}
