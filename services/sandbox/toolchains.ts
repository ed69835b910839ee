import { existsSync, readdirSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { isInside } from "../workspace/paths.ts";
import type { Mount } from "./backend.ts";

const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"];
// /etc also holds passwords and keys, so only what programs need is named.
const SYSTEM_SETTINGS =
  /^(alternatives|ld\.so\..*|passwd|group|nsswitch\.conf|localtime|timezone|os-release|protocols|services|mime\.types|fonts|java.*|maven|python.*|matplotlibrc|crypto-policies)$/;
const TOOLS = ["node", "npm", "pnpm", "yarn", "python3", "pytest", "go", "cargo", "java", "mvn"];

export interface Toolchains {
  mounts: Mount[];
  env: Record<string, string>;
}

/** Where a program's whole installation lies: two levels above the real file, or above its virtual environment. */
function installations(path: string[]): string[] {
  const programs = TOOLS.flatMap((tool) => path.map((folder) => join(folder, tool)).find(existsSync) ?? []);
  const roots = [...programs, process.execPath]
    .flatMap((program) => [program, realpathSync(program)])
    .map((file) => dirname(dirname(file)));
  return roots.flatMap((root) => {
    // Go's and a JDK's folders are theirs alone. Any other may be shared, as ~/.local is.
    if (["pkg/tool", "lib/modules", "boot"].some((mark) => existsSync(join(root, mark)))) return root;
    const parts = [
      "bin",
      "lib",
      "lib64",
      "libexec",
      "include",
      "pyvenv.cfg",
      "dist",
      "shims",
      "versions",
      "installs",
    ];
    return [...parts, ...(existsSync(join(root, "shims")) ? ["version", "plugins", "pyenv.d"] : [])].map(
      (part) => join(root, part),
    );
  });
}

/** The system, the toolchains on the user's PATH and their package caches, without credential files. */
export function findToolchains(projectRoot: string): Toolchains {
  const { env } = process;
  const home = homedir();
  const path = [...(env.PATH ?? "").split(delimiter), dirname(process.execPath)].filter(
    (folder) => isAbsolute(folder) && /^(s?bin|shims|pnpm)$/.test(basename(folder)) && existsSync(folder),
  );
  const places = {
    CARGO_HOME: env.CARGO_HOME ?? join(home, ".cargo"),
    RUSTUP_HOME: env.RUSTUP_HOME ?? join(home, ".rustup"),
    GOMODCACHE: env.GOMODCACHE ?? join(env.GOPATH?.split(delimiter)[0] ?? join(home, "go"), "pkg/mod"),
    MAVEN_REPOSITORY: join(home, ".m2/repository"),
    COREPACK_HOME: env.COREPACK_HOME ?? join(home, ".cache/node/corepack"),
    PYTHONUSERBASE: env.PYTHONUSERBASE ?? join(home, ".local"),
    PYENV_ROOT: env.PYENV_ROOT ?? join(home, ".pyenv"),
  };
  const readable = [
    ...SYSTEM,
    ...readdirSync("/etc").flatMap((name) => (SYSTEM_SETTINGS.test(name) ? `/etc/${name}` : [])),
    ...["/etc/ssl/certs", "/etc/pki/ca-trust", "/etc/pki/tls/certs"],
    ...path,
    ...installations([join(projectRoot, ".venv/bin"), ...path]),
    ...installations(path),
    ...[env.JAVA_HOME, env.GOROOT].flatMap((folder) => folder ?? []),
    ...[places.RUSTUP_HOME, places.GOMODCACHE, places.COREPACK_HOME, join(places.PYTHONUSERBASE, "lib")],
  ];
  // These tools write locks and unpacked sources into their caches even when offline.
  const overlaid = [
    places.MAVEN_REPOSITORY,
    join(places.CARGO_HOME, "registry"),
    join(places.CARGO_HOME, "git"),
  ];
  const wanted = [...new Set([...readable, ...overlaid])].filter(
    (folder) => existsSync(folder) && !isInside(folder, home) && !isInside(projectRoot, folder),
  );
  const outermost = wanted.filter((folder) => !wanted.some((other) => folder.startsWith(`${other}/`)));
  const passedOn = ["JAVA_HOME", "GOROOT", "PYENV_VERSION", "RUSTUP_TOOLCHAIN", "TZ"].filter(
    (name) => env[name],
  );
  return {
    mounts: outermost.map((target) => ({
      source: realpathSync(target),
      target,
      access: overlaid.includes(target) ? "overlay" : "read",
    })),
    env: {
      ...places,
      ...Object.fromEntries(passedOn.map((name) => [name, env[name]])),
      PATH: [...new Set(path)].join(delimiter),
    },
  };
}
