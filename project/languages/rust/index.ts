import { homedir } from "node:os";
import { basename, join } from "node:path";
import { parse } from "smol-toml";
import type { Language } from "../../language.ts";
import { checkIn } from "../../steps.ts";
import { foldersWith } from "../../view.ts";
import { cargoTest } from "./cargo-test.ts";
import { grammar } from "./grammar.ts";
import { cargoHome, installer } from "./installer.ts";

const COMMAND = "cargo test --workspace";

export const rust: Language = {
  name: "rust",
  role(path) {
    if (path.endsWith(".rs")) return /(^|\/)tests?\.rs$/.test(path) ? "test" : "source";
    return basename(path) === "Cargo.toml"
      ? "manifest"
      : basename(path) === "Cargo.lock"
        ? "lock"
        : undefined;
  },
  grammar: (path) => (path.endsWith(".rs") ? grammar : undefined),
  testSettings(path, text) {
    if (/(^|\/)\.cargo\/config(\.toml)?$/.test(path)) return { fixed: { "how tests are run": text } };
    if (basename(path) !== "Cargo.toml") return undefined;
    const { package: own, lib, test } = parse(text) as Record<string, any>;
    return {
      fixed: { autotests: own?.autotests, test: lib?.test, doctest: lib?.doctest, harness: lib?.harness },
      kept: { "the test targets": test },
    };
  },
  components: async (project) =>
    foldersWith(project, "Cargo.toml")
      .slice(0, 1)
      .map((dir) => ({ dir, language: "rust", checks: [checkIn(dir, "cargo", COMMAND)] })),
  infer: async (path) => (cargoTest.takes(path) ? checkIn(".", "cargo", COMMAND) : undefined),
  guide: async () => cargoTest.guide,
  runners: [cargoTest],
  toolchain: {
    identify: "rustc --print sysroot && cargo --version && cc -print-libgcc-file-name",
    variables: /^(CARGO_HOME|RUSTUP_(HOME|TOOLCHAIN|AUTO_INSTALL)|RUSTFLAGS)$/,
    folders: () => [process.env.RUSTUP_HOME ?? join(homedir(), ".rustup")],
    caches: () => ["registry", "git"].map(cargoHome),
    env: ({ cache, isOffline }) => ({
      CARGO_TARGET_DIR: join(cache, "cargo"),
      CARGO_NET_OFFLINE: String(isOffline),
    }),
  },
  installer,
};
