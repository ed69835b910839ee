import { join } from "node:path";
import { parse } from "smol-toml";
import { isInside } from "../../../services/workspace/paths.ts";
import { foldersWith, ownerOf, type ProjectView } from "../../view.ts";

export type Table = Record<string, any>;

export interface Crate {
  dir: string;
  manifest: Table;
}

/** A workspace, or a crate outside any: what one `cargo` command and one lock file cover. */
export interface Workspace {
  dir: string;
  crates: Crate[];
  /** Its Rust files. */
  files: string[];
  /** The top one, or one with tests. Fuzzers and examples often need a toolchain that nobody has installed. */
  isTested: boolean;
}

export const HOLDS_TESTS = /^\s*(#\[[\w:]*test\b|\/\/[/!] *```(rust)?\s*$)/m;

/** Empty if it does not parse. Cargo says why when it runs. */
export function readToml(text: string): Table {
  try {
    return parse(text, { integersAsBigInt: "asNeeded" });
  } catch {
    return {};
  }
}

function rootOf({ dir, manifest }: Crate, crates: Crate[]): string {
  if (manifest.workspace) return dir;
  if (manifest.package?.workspace) return join(dir, manifest.package.workspace, ".");
  const takes = ({ dir: top, manifest: { workspace } }: Crate): boolean => {
    const covers = (paths: string[] = []): boolean => paths.some((path) => isInside(join(top, path), dir));
    return (
      workspace &&
      (!covers(workspace.exclude) || covers(workspace.members?.filter((path: string) => path !== ".")))
    );
  };
  return ownerOf(dir, crates.filter(takes))?.dir ?? dir;
}

export function workspacesOf(project: ProjectView): Workspace[] {
  const all = foldersWith(project, "Cargo.toml").map((dir) => ({
    dir,
    manifest: readToml(project.text(join(dir, "Cargo.toml"))),
  }));
  const sources = Map.groupBy(
    project.files.filter((path) => path.endsWith(".rs")),
    (path) => ownerOf(path, all),
  );
  return Array.from(
    Map.groupBy(all, (crate) => rootOf(crate, all)),
    ([dir, crates], index) => {
      const files = crates.flatMap((crate) => sources.get(crate) ?? []);
      const isTested = index === 0 || files.some((path) => HOLDS_TESTS.test(project.text(path)));
      return { dir, crates, files, isTested };
    },
  );
}

/** Every entry of a manifest that asks for a crate, or that says where to get one. */
export function dependenciesOf(manifest: Table): Table[] {
  const holders = [manifest, manifest.workspace ?? {}, ...Object.values<Table>(manifest.target ?? {})];
  const tables = holders.flatMap((holder) =>
    Object.keys(holder).flatMap((key) => (/(dependencies|^replace)$/.test(key) ? holder[key] : [])),
  );
  return [...tables, ...Object.values(manifest.patch ?? {})].flatMap((table) => Object.values<Table>(table));
}
