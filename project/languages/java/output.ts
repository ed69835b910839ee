import { dirname, join } from "node:path";
import { isInside } from "../../../services/workspace/paths.ts";
import { foldersWith, ownerOf, type ProjectView } from "../../view.ts";
import { inPom, textOf } from "./pom.ts";

const OF_TESTS = ["target/test-classes", "target/generated-test-sources"];
export const OUTPUT: string[] = [
  "target/classes",
  "target/generated-sources",
  "target/maven-status",
  ...OF_TESTS,
];

/**
 * Maven leaves a deleted resource among the classes, and can be set to compile only the files that changed. So a
 * module's output is of no use once it has changed, or a module that it may need.
 */
export function outdated(changed: string[], project: ProjectView): string[] {
  const modules = foldersWith(project, "pom.xml").map((dir) => ({
    dir,
    pom: project.text(join(dir, "pom.xml")),
  }));
  const ownerOfSource = (path: string): (typeof modules)[number] | undefined => {
    const owner = ownerOf(dirname(path), modules);
    return owner && isInside(join(owner.dir, "src"), path) ? owner : undefined;
  };
  const owners = changed.map(ownerOfSource);
  const stale = new Set(owners.includes(undefined) ? modules : []);
  for (const [index, owner] of owners.entries())
    if (owner && !isInside(join(owner.dir, "src/test"), changed[index]!)) stale.add(owner);
  const needs = new Map(
    modules.map((module) => {
      const above = modules.filter(({ dir }) => isInside(dir, module.dir));
      const listed = above.flatMap(({ pom }) => inPom(pom, "dependencies/dependency"));
      return [module, listed.map((dependency) => textOf(dependency, "artifactId"))];
    }),
  );
  const reached = new Set([...stale, ...owners]);
  for (const module of reached) {
    const [name] = module ? inPom(module.pom, "artifactId").map(String) : [];
    for (const [other, names] of needs) {
      const isNamed =
        other.pom.includes(`>${name}<`) || names.some((each) => each === name || each.includes("$"));
      if (other !== module && isNamed) for (const set of [stale, reached]) set.add(other);
    }
  }
  return [...reached].flatMap((module) =>
    module ? (stale.has(module) ? ["target"] : OF_TESTS).map((folder) => join(module.dir, folder)) : [],
  );
}
