import { isBuiltin } from "node:module";
import { join } from "node:path";
import { shellWords } from "../../../services/process.ts";
import type { InstallJob } from "../../installer.ts";
import type { ProjectView } from "../../view.ts";
import { isTestFile } from "./command.ts";
import { declares, dependenciesOf, packageNameOf } from "./manifest.ts";
import { foldersUp, type Package, packagesAbove } from "./workspace.ts";

const PRINT_VERSIONS = `console.log(JSON.stringify(JSON.parse(process.argv[1]).map(([dir, name]) => {
  const folders = module.constructor._nodeModulePaths(path.resolve(dir));
  const file = folders.map((folder) => path.join(folder, name, "package.json")).find(fs.existsSync);
  return file ? String(JSON.parse(fs.readFileSync(file, "utf8")).version) : "";
})))`;

/** The version of each package that code in each folder would load. Empty for one that is not installed. */
async function versionsOf(project: ProjectView, wanted: [dir: string, name: string][]): Promise<string[]> {
  if (!wanted.length) return [];
  const answer = await project.ask(
    `${shellWords(["node", "-e", PRINT_VERSIONS, JSON.stringify(wanted)])} 2>/dev/null`,
  );
  return answer ? JSON.parse(answer) : wanted.map(() => "");
}

/** Whether the user's folder lacks a package that these declare, or has it in another version. */
export async function lacksPackages(job: InstallJob, members: Package[]): Promise<boolean> {
  const wanted = members.flatMap(({ dir, manifest }) =>
    Object.entries(dependenciesOf(manifest))
      .filter(([name]) => !(name in manifest.optionalDependencies))
      .map(([name, range]) => ({ dir, name, range })),
  );
  if (!wanted.length) return false;
  const { default: semver } = await import("semver");
  const fits = (version: string | undefined, range: string): boolean =>
    Boolean(version) &&
    (!semver.validRange(range) || semver.satisfies(version!, range, { includePrerelease: true }));
  // Most are plain folders, which takes no process. Node is asked about those behind links.
  const unsure = wanted.filter(({ dir, name, range }) => {
    const texts = foldersUp(dir).map((above) =>
      job.usersFile(join(above, "node_modules", name, "package.json")),
    );
    return !fits(JSON.parse(texts.find(Boolean) ?? "{}").version, range);
  });
  const versions = await versionsOf(
    job.project,
    unsure.map(({ dir, name }) => [dir, name]),
  );
  return unsure.some(({ range }, index) => !fits(versions[index], range));
}

export async function undeclared(modules: string[], path: string, project: ProjectView): Promise<string[]> {
  const manifests = packagesAbove(project, path).map(({ manifest }) => manifest);
  const isKnown = (name: string): boolean =>
    manifests.some((manifest) => {
      const types = `@types/${name.replace(/^@(.+)\//, "$1__")}`;
      // A test may load a part of its runner, as `@jest/globals` is.
      const isRunners =
        isTestFile(path) && manifest.scripts.test?.split(" ").includes(name.replace(/^@|\/.*/g, ""));
      return manifest.name === name || declares(manifest, name) || declares(manifest, types) || isRunners;
    });
  const names = [
    ...new Set(modules.filter((module) => /^[@\w]/.test(module) && !isBuiltin(module)).map(packageNameOf)),
  ];
  const unknown = names.filter((name) => !isKnown(name));
  const versions = await versionsOf(
    project,
    unknown.map((name) => [join(path, ".."), name]),
  );
  return unknown.filter((_, index) => versions[index]);
}
