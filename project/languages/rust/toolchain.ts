import { existsSync, lstatSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { stringify } from "smol-toml";
import { readUserText } from "../../../services/text-file.ts";
import { isInside } from "../../../services/workspace/paths.ts";
import type { Keeps, Toolchain } from "../../language.ts";
import { ownerOf } from "../../view.ts";
import { readToml, type Table } from "./crates.ts";

/** Cargo reads the first of these that exists. */
export const CONFIG_NAMES: string[] = ["config", "config.toml"];

export function cargoHome(name: string): string {
  return join(process.env.CARGO_HOME ?? join(homedir(), ".cargo"), name);
}

const usersFile = (names: string[]): string | undefined => names.map(cargoHome).find(existsSync);

export function usersToml(names: string[]): Table {
  const path = usersFile(names);
  return readToml(path ? readFileSync(path, "utf8") : "");
}

/** Each registry with its address alone: the rest is a token, or a program that gives one. */
export function indexesOf(registries: Table = {}): Table {
  return Object.fromEntries(Object.entries(registries).map(([name, { index }]) => [name, { index }]));
}

/** The user's settings that say where cached crates came from and how to build them. */
function offlineSettings(): Record<string, string> {
  const { source, registries, patch, resolver, target, profile, alias, build = {} } = usersToml(CONFIG_NAMES);
  // A wrapper such as sccache needs a server or a cache of its own, and the result is the same without it.
  const { rustflags, rustdocflags, jobs } = build;
  const kept = { source, patch, resolver, target, profile, alias, registries: indexesOf(registries) };
  const text = stringify({ ...kept, build: { rustflags, rustdocflags, jobs } });
  const path = usersFile(CONFIG_NAMES);
  return path ? { [path]: text.replace(/(?<=https?:\/\/)[^/"@]*@/g, "") } : {};
}

function localSources(): string[] {
  return Object.values<Table>(usersToml(CONFIG_NAMES).source ?? {})
    .flatMap((source) => source.directory ?? source["local-registry"] ?? [])
    .map((path) => resolve(cargoHome(".."), path));
}

/** The registry's crates in the user's `target`. Their own crates may hold what the user's variables did, and are left. */
const builtPackages: Keeps["borrows"] = (dir, files) =>
  files
    .filter((path) => basename(path) === "Cargo.toml")
    .map((manifest) => join(dirname(manifest), "Cargo.lock"))
    .filter((lock) => lstatSync(join(dir, lock), { throwIfNoEntry: false })?.isFile())
    .map((lock) => {
      const { package: locked = [] } = readToml(readUserText(join(dir, lock)));
      const plain = (name: string): string => name.replaceAll("-", "_");
      const names = new Set(locked.flatMap(({ name, source }: Table) => (source ? plain(name) : [])));
      const takes = (path: string): boolean => {
        const [profile, kind, unit] = path.split("/");
        if (!unit) return kind ? /^(build|deps|\.fingerprint)$/.test(kind) : /^(\.|debug)$/.test(profile!);
        const name = plain(unit.replace(/-[\da-f]{16}(\..*)?$/, ""));
        return names.has(name) || (kind === "deps" && names.has(name.replace(/^lib/, "")));
      };
      return { from: join(dirname(lock), "target"), to: "cargo", takes };
    });

/** Cargo misses a file that a macro or a build script reads without saying so, as the `cc` crate does with C sources. */
const readers: Keeps["readers"] = (changed, files) => {
  const crates = files.flatMap((path) => (basename(path) === "Cargo.toml" ? { dir: dirname(path) } : []));
  const inputs = changed.filter((path) => !/(\.rs|\.md|Cargo\.(toml|lock))$/.test(path));
  const dirs = [...new Set(inputs.map((path) => ownerOf(path, crates)?.dir ?? "."))];
  return files.filter((path) => path.endsWith(".rs") && dirs.some((dir) => isInside(dir, path)));
};

export const toolchain: Toolchain = {
  identify: "rustc --print sysroot && cargo --version && cc -print-libgcc-file-name",
  variables: /^(CARGO_(HOME|REGISTRIES_\w+_INDEX)|RUSTUP_(HOME|TOOLCHAIN)|RUST(DOC)?FLAGS|RUST_MIN_STACK)$/,
  folders: () => [process.env.RUSTUP_HOME ?? join(homedir(), ".rustup"), ...localSources()],
  caches: () => ["registry", "git"].map(cargoHome),
  files: offlineSettings,
  keeps: { cache: ["cargo"], goesByTime: true, readers, borrows: builtPackages },
  env: ({ cache, isOffline }) => ({
    CARGO_TARGET_DIR: join(cache, "cargo"),
    CARGO_NET_OFFLINE: String(isOffline),
    RUSTUP_AUTO_INSTALL: "0",
    // The runner reads Cargo's ordinary words.
    CARGO_TERM_COLOR: "never",
    CARGO_TERM_QUIET: "false",
    CARGO_TERM_VERBOSE: "false",
  }),
};
