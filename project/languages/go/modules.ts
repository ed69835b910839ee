import { basename, dirname, join } from "node:path";
import type { Import } from "../../syntax.ts";
import { foldersWith, ownerOf, type ProjectView } from "../../view.ts";

export interface Module {
  dir: string;
  /** What imports call it. */
  path: string;
}

/** The arguments of each `verb` in a go.mod or go.work, whether it has a line of its own or is in a block. */
export function directives(text: string, verb: string): string[][] {
  let block: string[] = [];
  return text.split("\n").flatMap((line) => {
    const tokens = line.replace(/\/\/.*/, "").match(/"[^"]*"|`[^`]*`|[()]|[^\s()]+/g) ?? [];
    const [first, ...rest] = [...block, ...tokens.map((token) => token.replace(/^["`]|["`]$/g, ""))];
    if (rest[0] === "(" || rest[0] === ")") block = rest.at(-1) === "(" ? [first!] : [];
    else if (first === verb && rest.length) return [rest];
    return [];
  });
}

const known = new WeakMap<ProjectView, Module[]>();

export function modulesOf(project: ProjectView): Module[] {
  return known.getOrInsertComputed(project, () =>
    foldersWith(project, "go.mod").map((dir) => ({
      dir,
      path: directives(project.text(join(dir, "go.mod")), "module")[0]?.[0] ?? "",
    })),
  );
}

/** The top module, and those with tests. The others, such as examples, often need packages that nobody has fetched. */
export function testedModules(project: ProjectView): Module[] {
  const modules = modulesOf(project);
  const tests = project.files.filter((path) => path.endsWith("_test.go") && !/(^|\/)testdata\//.test(path));
  const tested = new Set(tests.map((path) => ownerOf(path, modules)));
  return modules.filter((module, index) => index === 0 || tested.has(module));
}

/** The go.work that `go` finds from a module, and whether it lists that module. */
export function workspaceOf(dir: string, project: ProjectView): { dir: string; lists: boolean } | undefined {
  const found = ownerOf(
    dir,
    foldersWith(project, "go.work").map((dir) => ({ dir })),
  );
  if (!found) return undefined;
  const used = directives(project.text(join(found.dir, "go.work")), "use");
  return { ...found, lists: used.some(([path = ""]) => join(found.dir, path, ".") === dir) };
}

const listed = new WeakMap<ProjectView, Map<string, string[]>>();

function filesIn(dir: string, project: ProjectView): string[] {
  const byFolder = listed.getOrInsertComputed(project, () =>
    Map.groupBy(
      project.files.filter((path) => path.endsWith(".go")),
      (path) => dirname(path),
    ),
  );
  return byFolder.get(dir) ?? [];
}

/** The files of the package with this import path, if it is the project's own. */
export function filesOfPackage(name: string, project: ProjectView): string[] {
  return modulesOf(project)
    .filter(({ path }) => `${name}/`.startsWith(`${path}/`))
    .flatMap(({ dir, path }) => filesIn(join(dir, `.${name.slice(path.length)}`), project));
}

export function resolve({ module }: Import, from: string, project: ProjectView): string[] {
  const isTest = (path: string): boolean => path.endsWith("_test.go");
  const imported = filesOfPackage(module, project).filter((path) => !isTest(path));
  if (!isTest(from)) return imported;
  const { dir = "." } = ownerOf(from, modulesOf(project)) ?? {};
  // A test that starts programs may build any of the module's own.
  const programs =
    module === "os/exec"
      ? project.files.filter((path) => basename(path) === "main.go" && ownerOf(path, [{ dir }]))
      : [];
  const packages = [from, ...programs].flatMap((path) => filesIn(dirname(path), project));
  return [...imported, ...packages, join(dir, "go.mod")];
}
