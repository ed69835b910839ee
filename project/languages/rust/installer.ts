import { dirname, isAbsolute, join } from "node:path";
import { stringify } from "smol-toml";
import { shellWords } from "../../../services/process.ts";
import { withFolders } from "../../../services/workspace/access.ts";
import { isInside } from "../../../services/workspace/paths.ts";
import type { Installer, InstallJob } from "../../installer.ts";
import { dependenciesOf, readToml, type Table, workspacesOf } from "./crates.ts";
import { cargoHome, CONFIG_NAMES, indexesOf, usersToml } from "./toolchain.ts";

const CREDENTIALS = ["credentials", "credentials.toml"];
const OFFLINE = 'cargo fetch --offline --target "$(rustc --print host-tuple)"';

const withParents = (dir: string): string[] => [...withFolders(dir), "."];

function configIn(dir: string, job: InstallJob): Table {
  return readToml(CONFIG_NAMES.map((name) => job.read(join(dir, ".cargo", name))).find(Boolean) ?? "");
}

/** A project may name registries of its own, but none for which the user has an address or a token. */
function isUsers(registry: string): boolean {
  const plain = (name: string): string => name.toUpperCase().replaceAll("-", "_");
  const named = [CONFIG_NAMES, CREDENTIALS].flatMap((names) =>
    Object.keys(usersToml(names).registries ?? {}),
  );
  const isSet = Object.keys(process.env).some((name) =>
    name.startsWith(`CARGO_REGISTRIES_${plain(registry)}_`),
  );
  return isSet || ["crates-io", ...named].map(plain).includes(plain(registry));
}

function foreignSources(path: string, text: string): string[] {
  const isOutside = (folder: string): boolean =>
    isAbsolute(folder) || !isInside(".", join(dirname(path), folder));
  return dependenciesOf(readToml(text)).flatMap(
    (entry) =>
      entry.git ?? entry["registry-index"] ?? (entry.path && isOutside(entry.path) ? entry.path : []),
  );
}

export const installer: Installer = {
  prefix: "cargo",
  spec: /^[a-z][\w-]*(@[=^~]?\d[\w.+-]*)?$/i,
  registry: {
    files: () => [...CONFIG_NAMES, ...CREDENTIALS].map(cargoHome),
    variables: /^CARGO_(REGISTR|HTTP_|NET_)/,
  },
  settings: /(^|\/)(\.cargo(\/.*)?|rust-toolchain(\.toml)?)$/,
  // This goes by folders, since the copy has the user's settings even where the tree has lost them.
  confine(job) {
    const manifests = job.project.files.filter((path) => path.endsWith("Cargo.toml"));
    for (const dir of new Set([".", ...manifests.flatMap((path) => withParents(dirname(path)))])) {
      const { resolver, patch, registries } = configIn(dir, job);
      for (const name of [".cargo", "rust-toolchain", "rust-toolchain.toml"]) job.remove(join(dir, name));
      const own = Object.entries(indexesOf(registries)).filter(([name]) => !isUsers(name));
      if (resolver ?? patch ?? registries)
        job.write(
          join(dir, ".cargo/config.toml"),
          stringify({ resolver, patch, registries: Object.fromEntries(own) }),
        );
    }
  },
  async add(job, spec, near) {
    if (!job.read(join(near, "Cargo.toml"))) await job.build("cargo init --vcs=none --name=app", near);
    // The manifest of a workspace need not be a package's.
    const { dir = near } =
      workspacesOf(job.project)
        .flatMap(({ crates }) => crates)
        .find((crate) => crate.manifest.package && isInside(near, crate.dir)) ?? {};
    await job.fetch(shellWords(["cargo", "add", spec]), dir);
    return [join(dir, "Cargo.toml")];
  },
  // No lock file is ever created: a library that commits none wants none.
  async sync(job) {
    const wanted: { dir: string; isNeeded: boolean }[] = [];
    for (const [index, { dir, crates, isTested }] of workspacesOf(job.project).entries()) {
      const isEdited = crates.some((crate) => job.changed.includes(join(crate.dir, "Cargo.toml")));
      const needsCrates = crates.some(({ manifest }) => dependenciesOf(manifest).some(({ path }) => !path));
      const isVendored = withParents(dir).some((folder) =>
        Object.values<Table>(configIn(folder, job).source ?? {}).some(({ directory }) => directory),
      );
      if (isVendored || !needsCrates) {
        if (isEdited) await job.build(OFFLINE, dir);
      } else if (isEdited || (isTested && (await job.project.within(dir).ask(OFFLINE)) === undefined))
        wanted.push({ dir, isNeeded: isEdited || index === 0 });
    }
    // A side crate whose packages cannot be had fails its own check, and stands in the way of no other.
    for (const { dir, isNeeded } of wanted) await job.fetch(`cargo fetch || ${!isNeeded}`, dir);
    return {};
  },
  refusal(path, before, after) {
    const added = foreignSources(path, after).find(
      (source) => !foreignSources(path, before).includes(source),
    );
    return added && `a crate comes from ${added}`;
  },
};
