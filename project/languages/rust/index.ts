import { basename } from "node:path";
import { parse } from "smol-toml";
import { shellWords } from "../../../services/process.ts";
import type { Language, TestSettings } from "../../language.ts";
import { checkIn } from "../../steps.ts";
import type { ProjectView } from "../../view.ts";
import { cargoTest } from "./cargo-test.ts";
import { HOLDS_TESTS, type Table, type Workspace, workspacesOf } from "./crates.ts";
import { grammar } from "./grammar.ts";
import { installer } from "./installer.ts";
import { toolchain } from "./toolchain.ts";

const COMMAND = "cargo test --workspace";
const SCRIPTS = /(^|\/)(Makefile(\.toml)?|justfile|\.github\/workflows\/[^/]+|\.gitlab-ci\.yml)$/i;

/** The flags for a second run, if some tests need features that are off by default and those build here. */
async function featureFlags(
  { dir, crates, files }: Workspace,
  project: ProjectView,
): Promise<string | undefined> {
  const isOptional = ({ features = {}, dependencies = {} }: Table): boolean =>
    Object.keys(features).some((name) => name !== "default" && !features.default?.includes(name)) ||
    Object.values<Table>(dependencies).some(({ optional }) => optional);
  if (!crates.some(({ manifest }) => isOptional(manifest))) return undefined;
  const required = crates.flatMap(({ manifest }) =>
    [manifest.test ?? []]
      .flat()
      .flatMap((target) => target["required-features"] ?? [])
      .map((name) => (name.includes("/") ? name : `${manifest.package?.name}/${name}`)),
  );
  const isGated = (text: string): boolean =>
    /cfg\(.*\bfeature\b.*\s+(pub\S* )?mod /.test(text) ||
    (HOLDS_TESTS.test(text) && /cfg\(.*\bfeature\b/.test(text));
  const isWanted =
    required.length > 0 ||
    files.some((path) => isGated(project.text(path))) ||
    project.files.some(
      (path) => SCRIPTS.test(path) && /cargo .*test.*--all-features/.test(project.text(path)),
    );
  if (!isWanted) return undefined;
  // Features may exclude each other, or need a nightly compiler.
  for (const flags of [
    "--all-features",
    ...(required.length ? [`--features ${shellWords([[...new Set(required)].join()])}`] : []),
  ])
    if ((await project.within(dir).ask(`${COMMAND} --no-run ${flags}`, true)) !== undefined) return flags;
  return undefined;
}

function testSettings(path: string, text: string): TestSettings | undefined {
  const isConfig = /(^|\/)\.cargo\/config(\.toml)?$/.test(path);
  if (!isConfig && basename(path) !== "Cargo.toml") return undefined;
  const { package: own, lib, test = [], profile, build, target, env }: Table = parse(text);
  // These decide whether an assertion or an overflow fails a test.
  const checked = ["dev", "test"].flatMap((name) =>
    ["debug-assertions", "overflow-checks"].map((key) => [`profile.${name}.${key}`, profile?.[name]?.[key]]),
  );
  const fixed = isConfig
    ? { "how tests are built": build, "how tests are run": target, "the tests' variables": env }
    : { autotests: own?.autotests, test: lib?.test, doctest: lib?.doctest, harness: lib?.harness };
  return {
    fixed: { ...fixed, ...Object.fromEntries(checked) },
    kept: Object.fromEntries(test.map((each: Table) => [`the test target ${each.name}`, each])),
  };
}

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
  testSettings,
  components: (project) =>
    Array.fromAsync(workspacesOf(project), async (workspace) => {
      const { dir, isTested } = workspace;
      const flags = isTested && (await featureFlags(workspace, project));
      // The first check is the one that runs a new test file.
      const commands = isTested ? [...(flags ? [`${COMMAND} ${flags}`] : []), COMMAND] : [];
      return { dir, language: "rust", checks: commands.map((command) => checkIn(dir, "cargo", command)) };
    }),
  infer: async (path) => (cargoTest.takes(path) ? checkIn(".", "cargo", COMMAND) : undefined),
  guide: async () => cargoTest.guide,
  runners: [cargoTest],
  toolchain,
  installer,
};
