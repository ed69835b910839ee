import { shellWords } from "../../../services/process.ts";
import { parse } from "../../syntax.ts";
import type { ProjectView } from "../../view.ts";
import { grammar } from "./grammar.ts";
import { isUnderPlugNPlay } from "./managers.ts";
import { declares } from "./manifest.ts";
import { builderOf, entriesOf, targetsOf } from "./resolve.ts";
import { membersOf, type Package } from "./workspace.ts";

async function importsOwnBuild(own: Package, tests: string[], project: ProjectView): Promise<boolean> {
  const { name, scripts } = own.manifest;
  if (!scripts.build) return false;
  const mayImportIt = (text: string): boolean =>
    /\/(dist|build|out|lib)\b|["'][./]+["']/.test(text) || (name !== "" && text.includes(name));
  for (const path of tests.filter((each) => mayImportIt(project.text(each)))) {
    const { imports } = await parse(grammar(path), project.text(path));
    const targets = imports.flatMap(({ module }) => targetsOf(module, path, project));
    if (targets.some((target) => builderOf(target, project) === own)) return true;
  }
  return false;
}

/** The packages of its workspace that `own` needs, each after those that it needs itself. */
function neededBy(own: Package, project: ProjectView, seen: Set<Package> = new Set([own])): Package[] {
  return membersOf(project, own.root).flatMap((other) =>
    declares(own.manifest, other.manifest.name) && !seen.has(other)
      ? [...neededBy(other, project, seen.add(other)), other]
      : [],
  );
}

/** The line that renews the build output which a package's tests load. Without it they would run the old code. */
export async function buildFor(own: Package, tests: string[], project: ProjectView): Promise<string> {
  const built = neededBy(own, project).filter((other) =>
    entriesOf(other).some((path) => builderOf(path, project) === other),
  );
  if (await importsOwnBuild(own, tests, project)) built.push(own);
  const run = isUnderPlugNPlay(project, own.dir) ? "yarn run" : "node --run";
  return built
    .map(({ dir, manifest }) => {
      const steps = ["prebuild", "build", "postbuild"].filter((name) => manifest.scripts[name]);
      return `(cd "$TERCET_TOP"/${shellWords([dir])} && ${steps.map((name) => `${run} ${name}`).join(" && ")})`;
    })
    .join(" && ");
}
