import { isBuiltin } from "node:module";
import { dirname, join, relative } from "node:path";
import type { Import } from "../../syntax.ts";
import type { ProjectView } from "../../view.ts";
import { CODE, isTestFile } from "./command.ts";
import { declares, packageNameOf, stringsIn } from "./manifest.ts";
import { type Package, packagesAbove, packagesOf } from "./workspace.ts";

const ENDINGS = ["js", "ts", "mjs", "mts", "cjs", "cts", "jsx", "tsx", "json"];

export function entriesOf({ dir, manifest: { main = "index.js", exports } }: Package): string[] {
  return stringsIn(exports ?? main)
    .filter(({ keys }) => !keys.includes("types"))
    .map(({ text }) => join(dir, text));
}

/** The paths that an import may mean, whether they exist or not. */
export function targetsOf(module: string, from: string, project: ProjectView): string[] {
  if (isBuiltin(module)) return [];
  const path = module.startsWith(".") ? join(dirname(from), module, ".") : undefined;
  const name = packageNameOf(module);
  const own = packagesOf(project).find(({ dir, manifest }) => (path ? dir === path : manifest.name === name));
  if (own) return [...entriesOf(own), path ?? join(own.dir, module.slice(name.length))];
  if (path) return [path];
  const above = packagesAbove(project, from);
  if (above.some(({ manifest }) => declares(manifest, name))) return [];
  // What is no package is an alias. Its settings may be code, so the usual places are tried.
  return ["", "src"].map((folder) => join(above[0]?.dir ?? ".", folder, module.replace(/^(#|[@~#]\/)/, "")));
}

/** The package whose `build` script writes `path`. */
export function builderOf(path: string, project: ProjectView): Package | undefined {
  return packagesAbove(project, path).find(({ dir, manifest }) => {
    const [folder = ""] = relative(dir, path).split("/");
    const hasSources = (): boolean => project.files.some((file) => file.startsWith(join(dir, "src/")));
    return (
      manifest.scripts.build && (/^(dist|build|out)$/.test(folder) || (folder === "lib" && hasSources()))
    );
  });
}

export function resolve({ module }: Import, from: string, project: ProjectView): string[] {
  return targetsOf(module, from, project).flatMap((path) => {
    // Any of a package's sources may have gone into its build.
    const builder = builderOf(path, project);
    if (builder)
      return project.files.filter(
        (file) =>
          file.startsWith(builder.dir === "." ? "" : `${builder.dir}/`) &&
          CODE.test(file) &&
          !isTestFile(file),
      );
    const stems = [path.replace(CODE, ""), join(path, "index")];
    return [path, ...stems.flatMap((stem) => ENDINGS.map((ending) => `${stem}.${ending}`))].filter((file) =>
      project.has(file),
    );
  });
}
