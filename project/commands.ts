import { existsSync, mkdirSync, statfsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { shellWords } from "../services/process.ts";
import { chooseBackend, NO_SANDBOX } from "../services/sandbox/backends.ts";
import type { Mount, Policy } from "../services/sandbox/policy.ts";
import { type Command, type Outcome, Sandbox } from "../services/sandbox/sandbox.ts";
import type { Secrets } from "../services/secrets/secrets.ts";
import type { Copy } from "../services/workspace/copy.ts";
import { isInside } from "../services/workspace/paths.ts";
import { type Moves, relocate } from "../services/workspace/relocate.ts";
import { TercetError } from "../state/errors.ts";
import type { RunSpec } from "../state/options.ts";
import type { Check, Needs } from "../state/project.ts";
import type { Installed } from "./installer.ts";
import type { Language } from "./language.ts";
import { LANGUAGES } from "./languages/index.ts";
import { type Surroundings, type SurroundingsParts, surroundingsOf } from "./surroundings.ts";
import { type Access, registryAccess, Toolchains } from "./toolchains.ts";

/** The packages of one tree. `mounts` holds the folders that they lie in. */
export interface TreePackages extends Omit<Installed, "folders" | "created"> {
  mounts: Mount[];
}

export interface Execution extends Needs {
  copy: Copy;
  line: string;
  timeoutMs: number;
  /** The folder of the project to run in. */
  dir?: string;
  packages?: TreePackages;
  /** A host folder that the command sees as `$TERCET_OUT`, for reports. */
  out?: string;
  /** Further host files to show. */
  inputs?: Mount[];
  /** Files of the copy that appear empty. */
  hidden?: string[];
  /** Leaves out what the user has installed in the project. */
  isBare?: boolean;
  /** Ends this command alone. */
  signal?: AbortSignal;
}

export interface CommandParts extends SurroundingsParts {
  spec: RunSpec;
  secrets: Secrets;
  signal?: AbortSignal;
  /** Wraps each command, so that a batch can share one limit on them. */
  gate?: <T>(start: () => Promise<T>) => Promise<T>;
}

/** A command that fails for want of room says nothing about the code. A server may have freed what it could not finish. */
function refuseFullDisk(folder: string, output: string): void {
  const { bavail, bsize, blocks } = statfsSync(folder);
  const freeMb = (bavail * bsize) / 2 ** 20;
  if (blocks && freeMb < (/No space left on device|ENOSPC/i.test(output) ? 1024 : 8))
    throw new TercetError(
      "store",
      `The disk of ${folder} is full`,
      "Free some space; `tercet prune` removes old runs.",
    );
}

/** Turns a command on a copy into a policy for the sandbox. */
export class Commands {
  readonly sandbox: Sandbox;
  readonly surroundings: Surroundings;
  private readonly toolchains: Toolchains;
  private readonly parts: CommandParts;

  private constructor(parts: CommandParts, sandbox: Sandbox, surroundings: Surroundings) {
    this.parts = parts;
    this.sandbox = sandbox;
    this.surroundings = surroundings;
    this.toolchains = Toolchains.around(surroundings.root);
  }

  static async open(parts: CommandParts): Promise<Commands> {
    const { spec, workDir } = parts;
    const unset = spec.env.find((name) => process.env[name] === undefined);
    if (unset)
      throw new TercetError("usage", `--env names ${unset}, which is not set`, "Export it and try again.");
    mkdirSync(workDir, { recursive: true, mode: 0o700 });
    const backend = spec.sandbox ? await chooseBackend(workDir) : NO_SANDBOX;
    // A document's folder may be HOME, and is none of the run's business.
    const surroundings = await surroundingsOf(spec.out ? "/tercet/work" : spec.dir, parts, backend.canMount);
    return new Commands(parts, new Sandbox(backend, workDir, parts.home), surroundings);
  }

  /** The project's folder as a command on `copy` sees it. */
  topOf(copy: Copy): string {
    return this.surroundings.topOf(copy);
  }

  /** What a command on `copy` has said, with the user's paths, so that it reads the same from every copy. */
  asUsers(text: string, copy: Copy): string {
    const { root } = this.surroundings;
    return text.replaceAll(relocate(root, this.surroundings.movesTo(copy)), () => root);
  }

  private mountOf(copy: Copy): Mount {
    return { source: copy.dir, target: this.surroundings.dir, access: "write" };
  }

  private async start(command: Command, policy: Policy): Promise<Outcome> {
    const { secrets, home, gate = (action) => action() } = this.parts;
    const signal = AbortSignal.any([this.parts.signal ?? [], command.signal ?? []].flat());
    // The store may lie in a folder that is shown.
    const isShown = policy.mounts.some(({ source, target }) => source === target && isInside(target, home));
    const hidden = [...(isShown ? [home] : []), ...(policy.hidden ?? [])];
    const outcome = await gate(() => this.sandbox.run({ ...command, signal }, { ...policy, hidden }));
    if (outcome.exitCode !== 0) refuseFullDisk(this.parts.workDir, outcome.output);
    return { ...outcome, output: await secrets.mask(outcome.output) };
  }

  private accessFor(copy: Copy, isOffline: boolean, programs?: string[]): Access {
    const cache: Mount = { source: copy.cacheDir, target: "/tercet/cache", access: "write" };
    const access = this.toolchains.access(
      this.surroundings.root,
      this.sandbox.pathOf(cache),
      isOffline,
      programs,
    );
    if (!this.sandbox.backend.wrap)
      Object.assign(access.env, ...LANGUAGES.map(({ toolchain }) => toolchain.unconfined));
    copy.touched = copy.hasRun = true;
    return { ...access, mounts: [...access.mounts, cache, this.mountOf(copy)] };
  }

  /** What leads the programs outside the project to a copy that stands on its own. */
  private guidesFor(moves: Moves): TreePackages[] {
    const folder = join(this.parts.workDir, "relocation");
    mkdirSync(folder, { recursive: true });
    const mounts: Mount[] = [{ source: folder, target: folder, access: "read" }];
    return LANGUAGES.flatMap(({ toolchain }) =>
      toolchain.relocate ? { ...toolchain.relocate(folder, moves), mounts } : [],
    );
  }

  /** Runs a line with the project's packages, and with neither the network nor a secret of the user's. */
  async execute(execution: Execution): Promise<Outcome> {
    const { copy, timeoutMs, services, dir = ".", packages = { mounts: [] }, inputs = [] } = execution;
    const { network, allowPort, env: passed } = this.parts.spec;
    const { surroundings } = this;
    if (execution.isBare) surroundings.installsIn(copy);
    const [top, moves] = [this.topOf(copy), surroundings.movesTo(copy)];
    const given = await surroundings.envFiles(execution.envFiles ?? []);
    // A build starts by removing its output, which it cannot do to a mount.
    const isRebuilt = ({ target }: Mount): boolean =>
      /\bbuild\b/.test(execution.setup ?? "") && /\/(dist|lib)$/.test(target);
    const installed = [
      ...(execution.isBare ? [] : surroundings.installed.filter((mount) => !isRebuilt(mount))),
      ...packages.mounts,
      ...given.mounts,
    ];
    const own = surroundings.programsFor(dir, installed);
    const { env, mounts, ...access } = this.accessFor(copy, !network, own.programs);
    const out: Mount | undefined = execution.out
      ? { source: execution.out, target: "/tercet/out", access: "write" }
      : undefined;
    const guides = moves.length ? this.guidesFor(moves) : [];
    using placed = await surroundings.placeIn(copy, installed, execution.hidden ?? []);

    const variables: Record<string, string> = {
      ...env,
      ...packages.env,
      ...given.env,
      ...execution.env,
      ...Object.fromEntries(passed.map((name) => [name, process.env[name] ?? ""])),
      TERCET_TOP: top,
      TERCET_OUT: out ? this.sandbox.pathOf(out) : "",
    };
    for (const { paths = {} } of [{ paths: { PATH: own.bins } }, packages, ...guides])
      for (const [name, folders] of Object.entries(paths))
        variables[name] = [...folders, variables[name]].filter(Boolean).join(delimiter);
    for (const [name, value] of Object.entries(variables)) variables[name] = relocate(value, moves);
    Object.assign(variables, ...guides.map((guide) => guide.env));
    const line = dir === "." ? execution.line : `cd ${shellWords([`./${dir}`])} || exit\n${execution.line}`;
    const outcome = await this.start(
      {
        line: relocate(line, moves),
        cwd: top,
        env: variables,
        timeoutMs,
        services,
        signal: execution.signal,
      },
      {
        ...access,
        mounts: [
          ...mounts,
          ...placed.mounts,
          ...guides.flatMap((guide) => guide.mounts),
          ...inputs,
          ...(out ? [out] : []),
        ],
        hidden: placed.hidden,
        network,
        ports: [...allowPort, ...(packages.ports ?? [])],
      },
    );
    return { ...outcome, output: this.asUsers(outcome.output, copy) };
  }

  /** Runs a package manager with the network and the user's registry settings, and with none of the project's programs. */
  fetch(language: Language, { copy, line, timeoutMs, dir = ".", inputs = [] }: Execution): Promise<Outcome> {
    const caches = language.toolchain.caches?.() ?? [];
    for (const folder of caches) if (!existsSync(folder)) mkdirSync(folder, { recursive: true });
    const registry = registryAccess(language.installer!, caches);
    const access = this.accessFor(copy, false);
    this.surroundings.installsIn(copy);
    return this.start(
      {
        line,
        cwd: join(this.sandbox.pathOf(this.mountOf(copy)), dir),
        env: { ...access.env, ...registry.env },
        timeoutMs,
      },
      {
        // The real settings take the place of those without credentials.
        mounts: [
          ...access.mounts.filter(({ access }) => access !== "overlay"),
          ...registry.mounts,
          ...inputs,
        ],
        links: { ...access.links, ...registry.links },
        network: true,
      },
    );
  }

  /** Whether a suite starts with a program that is neither on the PATH nor among the packages that the user installed. */
  mayLackProgram({ origin, command, dir = "." }: Check): boolean {
    const [program] = /^[\w.-]+(?= |$)/.exec(command) ?? [];
    const { bins } = this.surroundings.programsFor(dir, this.surroundings.installed);
    const holdsIt = (folder: string): boolean => existsSync(join(folder, program!));
    return origin === "tests" && Boolean(program) && ![...bins, ...this.toolchains.path].some(holdsIt);
  }

  /** Whether two commands at once could not meet: at a port, in a database or in a shared folder. */
  get areApart(): boolean {
    const { network, allowPort } = this.parts.spec;
    return Boolean(this.sandbox.backend.wrap) && !network && !allowPort.length;
  }

  /** Which programs the languages of these files run on, and the variables that steer them. */
  async describeToolchains(paths: string[]): Promise<{ programs: string[]; env: Record<string, string> }> {
    const programs = await this.confirmToolchains(paths);
    return { programs, env: this.toolchains.access("/tercet", "/tmp", true).env };
  }

  /** Throws unless checks would use the same programs as the user's shell, for each language of these files. */
  async confirmToolchains(paths: string[]): Promise<string[]> {
    const inSandbox = async (line: string): Promise<string> =>
      (await this.toolchains.ask(this.sandbox, line, this.parts.signal)).output;
    const used = LANGUAGES.filter((language) => paths.some((path) => language.role(path)));
    return Promise.all(used.map((language) => this.toolchains.confirm(language, inSandbox)));
  }
}
