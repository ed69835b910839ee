import { existsSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { hostEnvironment, runProcess } from "../services/process.ts";
import { HostView } from "../services/sandbox/host-view.ts";
import type { Policy } from "../services/sandbox/policy.ts";
import { isProgram, Programs } from "../services/sandbox/programs.ts";
import type { Outcome, Sandbox } from "../services/sandbox/sandbox.ts";
import { systemView } from "../services/sandbox/system.ts";
import { isInside } from "../services/workspace/paths.ts";
import { realPath } from "../services/workspace/places.ts";
import { TercetError } from "../state/errors.ts";
import type { Installer } from "./installer.ts";
import type { Language } from "./language.ts";
import { LANGUAGES } from "./languages/index.ts";

const VARIABLES =
  /^(TZ|CC|CXX|(C|CXX|CPP|LD)FLAGS|(LD_)?LIBRARY_PATH|PKG_CONFIG_PATH|CONDA_PREFIX|DEVELOPER_DIR|SDKROOT|MACOSX_DEPLOYMENT_TARGET|VOLTA_HOME|(ASDF|MISE)_(\w+_)?(DIR|VERSION))$/;
const NETWORK_VARIABLES =
  /^((https?|all|no)_proxy|SSL_CERT_(FILE|DIR)|\w+_CA_(BUNDLE|CERTS)|GIT_SSL_CAINFO)$/i;
/** Version managers look for these in every folder above the project, HOME included. */
const VERSION_FILES = [
  ".tool-versions",
  ".python-version",
  ".node-version",
  ".java-version",
  "rust-toolchain.toml",
];
const PATH_IN_TEXT = /(?<=^|[=\s"'>,]|file:\/\/)\/[^\s"'<,]+/g;
/** The system's own programs need no looking at, and WSL puts all of Windows on the PATH. */
const NOT_SEARCHED = /^(\/usr|\/opt\/homebrew)?\/s?bin$|^\/mnt\/[a-z]\//;

export interface Access extends Policy {
  env: Record<string, string>;
}

function variablesMatching(...patterns: (RegExp | undefined)[]): Record<string, string> {
  const isWanted = ([name]: [string, unknown]): boolean => patterns.some((pattern) => pattern?.test(name));
  return Object.fromEntries(Object.entries(process.env).filter(isWanted)) as Record<string, string>;
}

/** `npx` and `npm run` put the packages of the current folder, and of those above it, on the PATH. */
function isAddedByNpm(folder: string): boolean {
  return folder.endsWith("/node_modules/.bin") && isInside(join(folder, "../.."), process.cwd());
}

/** The programs that the user's shell would run, as a sandbox is to see them. */
export class Toolchains {
  /** The user's PATH, without the folders that a project can fill. */
  readonly path: string[];
  private readonly view = systemView();
  private readonly programs = new Programs(this.view);
  private readonly confirmed = new Map<Language, Promise<string>>();

  private constructor(path: string[]) {
    this.path = path;
    for (const folder of path) if (!NOT_SEARCHED.test(folder)) this.programs.showFolder(folder);
    for (const program of [process.execPath, process.env.CC, process.env.CXX])
      this.programs.showProgram(program ?? "");
    const named = ["TERCET_TOOLCHAINS", "LD_LIBRARY_PATH"].flatMap(
      (name) => process.env[name]?.split(delimiter) ?? [],
    );
    const folders = LANGUAGES.flatMap(({ toolchain }) => toolchain.folders?.() ?? []);
    const managers = [".config/mise/config.toml", ".local/share/mise"].map((part) => join(homedir(), part));
    for (const folder of [...named, ...folders, ...managers].filter(isAbsolute)) this.view.show(folder);
  }

  private static readonly known = new Map<string, Toolchains>();

  /** A fact about the machine, so the runs of a process share it. */
  static around(root: string): Toolchains {
    const given = [...(process.env.PATH ?? "").split(delimiter), dirname(process.execPath)];
    const path = [...new Set(given)].filter(
      (folder) => isAbsolute(folder) && !isInside(root, realPath(folder)) && !isAddedByNpm(folder),
    );
    return Toolchains.known.getOrInsertComputed(
      JSON.stringify([path, homedir()]),
      () => new Toolchains(path),
    );
  }

  /** For a command in `root`. `programs` are further ones to show; `cache` is a folder that outlasts the command. */
  access(root: string, cache: string, isOffline: boolean, programs: string[] = []): Access {
    const view = new HostView();
    for (const program of programs) new Programs(view).showProgram(program);
    for (let folder = dirname(root); folder !== "/"; folder = dirname(folder))
      for (const name of VERSION_FILES) view.show(join(folder, name));
    const toolchains = LANGUAGES.map(({ toolchain }) => toolchain);
    for (const folder of toolchains.flatMap((each) => each.caches?.() ?? [])) view.show(folder, "overlay");
    const [shared, own] = [this.view.policy(), view.policy()];
    return {
      mounts: [...shared.mounts, ...own.mounts],
      links: { ...shared.links, ...own.links },
      files: Object.assign({}, ...toolchains.map((each) => each.files?.())),
      env: Object.assign(
        variablesMatching(VARIABLES, ...toolchains.map((each) => each.variables)),
        {
          PATH: this.path.join(delimiter),
          LANG: process.platform === "darwin" ? "en_US.UTF-8" : "C.UTF-8",
          CI: "true",
          XDG_CACHE_HOME: cache,
        },
        ...toolchains.map((each) => each.env?.({ cache, isOffline })),
      ),
    };
  }

  /** Runs a line with these programs, far from any project. */
  ask(sandbox: Sandbox, line: string, signal?: AbortSignal): Promise<Outcome> {
    const { env, ...policy } = this.access("/tercet", "/tmp", true);
    return sandbox.run({ line, cwd: "/", env, timeoutMs: 60_000, signal }, policy);
  }

  /**
   * Throws unless a language's programs are the same in the sandbox as in the user's shell. Both are asked far from
   * any project, so that none can choose what runs outside. Gives what they said.
   */
  confirm(language: Language, inSandbox: (line: string) => Promise<string>): Promise<string> {
    const line = `{ ${language.toolchain.identify}; } 2>/dev/null`;
    const compare = async (): Promise<string> => {
      const env = { ...hostEnvironment(), PATH: this.path.join(delimiter) };
      const asked = runProcess("/bin/sh", ["-c", line], { cwd: "/", env, timeoutMs: 60_000 });
      let inside = await inSandbox(line);
      const outside = (await asked).stdout.toString();
      if (inside === outside) return outside;
      // A shim or a wrapper has led somewhere that its text does not name.
      for (const path of outside.match(PATH_IN_TEXT) ?? []) {
        if (isProgram(path)) this.programs.showProgram(path);
        else if (existsSync(path))
          this.programs.showInstallation(realPath(path.replace(/\/lib\/gcc\/.*/, "")));
      }
      if ((inside = await inSandbox(line)) === outside) return outside;
      throw new TercetError(
        "toolchain",
        `The sandbox would not use your ${language.name} toolchain: your shell has "${outside.trim()}", and it has "${inside.trim()}"`,
        "Name the folders that it is installed in, as in: export TERCET_TOOLCHAINS=/one/folder:/another",
      );
    };
    return this.confirmed.getOrInsertComputed(language, () =>
      compare().catch((error: unknown) => {
        this.confirmed.delete(language);
        throw error;
      }),
    );
  }
}

/** The user's own registry settings: their files and variables, and the variables and files that those name. */
export function registryAccess({ registry }: Installer, caches: string[]): Access {
  const view = new HostView();
  const env = variablesMatching(NETWORK_VARIABLES, registry.variables);
  const files = registry.files().filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
  const texts = files.map((path) => readFileSync(path, "utf8"));
  for (const [, name = ""] of texts.join("\n").matchAll(/\$\{(?:env\.)?(\w+)/g))
    if (process.env[name] && name !== "PATH" && name !== "HOME") env[name] = process.env[name];
  for (const path of [...files, ...([...texts, ...Object.values(env)].join("\n").match(PATH_IN_TEXT) ?? [])])
    view.show(path);
  for (const folder of caches) view.show(folder, "write");
  return { ...view.policy(), env: { ...env, ...registry.env }, network: true };
}
