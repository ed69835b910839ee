import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { isInside } from "../../../services/workspace/paths.ts";
import type { Installed, InstallJob } from "../../installer.ts";
import type { ProjectView } from "../../view.ts";
import { usesPytest } from "./components.ts";
import { ownTests } from "./layout.ts";
import { lockFor, renewLocks } from "./lock.ts";
import { entriesIn, FROM_REGISTRY, manifestsIn, nameOf, needsOf, ownName } from "./manifest.ts";
import { helper, lastJson, Requirements, Wheels } from "./pip.ts";
import { at, configOf, settingsIn, stringsAt } from "./settings.ts";

const Survey = z.object({
  python: z.string(),
  markers: z.record(z.string(), z.string()),
  installed: z.array(z.string()),
  wanted: Requirements,
  missing: Requirements,
  limits: Requirements,
  /** What keeps the installed packages as they are. */
  kept: Requirements,
});
type Survey = z.output<typeof Survey>;

const TEST_EXTRAS = ["test", "tests", "testing"];
const INDEX = /^(-i|--(?:extra-)?index-url)[ =]+(https?:\/\/[^\s$]+)$/;
const READS_METADATA = /importlib([._]| import )metadata|pkg_resources|\b_version import|import _version\b/;

/** Whether tests can tell that the project is not installed: by its version, its commands or its compiled parts. */
function needsInstalling(project: ProjectView): boolean {
  const manifests = ["pyproject.toml", "setup.cfg", "setup.py"].map((path) => project.text(path)).join("\n");
  return (
    /\[(project|tool\.poetry)\.(scripts|entry-points|plugins)|entry_points|ext[-_]modules|version[-_]file|write_to/.test(
      manifests,
    ) ||
    project.files.some(
      (path) => path.endsWith(".py") && !/^docs?\//.test(path) && READS_METADATA.test(project.text(path)),
    )
  );
}

/** Gets what is missing, with the installed packages as they are if that can be. */
async function getMissing(
  wheels: Wheels,
  { wanted, missing, limits, kept }: Survey,
  added: string[],
): Promise<string[]> {
  const attempt = (lines: string[]): Promise<string> => wheels.install(lines, [...limits, ...kept]);
  try {
    return [await attempt(missing).catch(() => wheels.install(wanted, limits))];
  } catch (error) {
    // The user's own list may have a package that cannot be had here, and that no test needs.
    const isAdded = (line: string): boolean => added.some((other) => nameOf(other) === nameOf(line));
    if (missing.every(isAdded) || missing.length === 1) throw error;
    if (missing.some(isAdded)) return [await attempt(missing.filter(isAdded))];
    const folders = (await Array.fromAsync(missing, (line) => attempt([line]).catch(() => []))).flat();
    if (!folders.length) throw error;
    return folders;
  }
}

async function syncProject(
  job: InstallJob,
  dir: string,
  manifests: string[],
): Promise<{ folders: string[]; made: string[] }> {
  const project = job.project.within(dir);
  const [name, lock, needs] = [ownName(project), lockFor(dir, job.project), needsOf(job.project, dir)];
  const linesOf = (read: (path: string) => string): string[] =>
    manifests
      .flatMap((path) => entriesIn(path, read(path)))
      .flatMap(({ group, line }) => (/^\(|constraints/.test(group) ? [] : line));
  const [had, has] = [linesOf((path) => job.usersFile(path)), linesOf((path) => job.read(path))];
  const added = has.filter((line) => !had.includes(line) && FROM_REGISTRY.test(line));
  const settings = settingsIn(project, "pyproject.toml");
  const isPackage = project.has("setup.py") || "build-system" in settings;
  const isDynamic =
    isPackage &&
    (settings.project
      ? stringsAt(settings, "project", "dynamic").includes("dependencies")
      : project.has("setup.py") && !at(settings, "tool", "poetry"));
  const wanted = [...needs.wanted, ...added, ...(usesPytest(project) ? ["pytest"] : [])];
  const isInstallable = isPackage && (isDynamic || needsInstalling(project));
  const result = { folders: [] as string[], made: [] as string[] };
  if (!wanted.length && !isInstallable) return result;

  const survey = async (more: string[]): Promise<Survey> => {
    const question = JSON.stringify({
      wanted: [...wanted, ...more],
      extras: TEST_EXTRAS,
      limits: [...needs.limits, ...lock.packages.flatMap(({ line }) => line ?? [])],
      elsewhere: [name, ...needs.elsewhere, ...lock.packages.flatMap((each) => (each.line ? [] : each.name))],
    });
    const output = await project.ask(
      `python3 ${helper(new URL("./survey.py", import.meta.url), question)} || true`,
    );
    if (!output?.includes('\n{"python"'))
      throw new Error(`The project's Python cannot list its packages: ${output?.trim().split("\n").at(-1)}`);
    return Survey.parse(lastJson(output));
  };
  const isRewritten = job.changed.includes(join(dir, "setup.py"));
  let more = isDynamic && name && !isRewritten ? [`${name}[${TEST_EXTRAS.join()}]`] : [];
  let found = await survey(more);
  const indexes = had.flatMap((line) => INDEX.exec(line)?.slice(1) ?? []);
  const wheels = new Wheels(job, { ...found, indexes, prefersUv: lock.tool === "uv" });
  if (isInstallable && (isRewritten || (!found.installed.includes(name) && ownTests(project).length))) {
    // Most tests run without it, so a build that fails stops nothing that the user's own folder could do.
    const own = await wheels
      .installProject(dir)
      .catch((error: unknown) => (isRewritten ? Promise.reject(error as Error) : undefined));
    if (own) result.folders.push(own.folder);
    result.made =
      own?.made
        .map((path) => join(dir, path))
        .filter((path) => isInside(dir, path) && !job.project.has(path)) ?? [];
    if (own && isDynamic) found = await survey((more = own.requires));
  }
  // A fresh clone also gets the linters that it has settings for, and their stubs.
  const linters = has.filter(
    (line) =>
      FROM_REGISTRY.test(line) &&
      /^(ruff|mypy|types-.*)$/.test(nameOf(line)) &&
      configOf(nameOf(line).replace(/^types-.*/, "mypy"), project),
  );
  if (linters.length && found.missing.some((line) => nameOf(line) === "pytest"))
    found = await survey([...more, ...linters]);
  if (found.missing.length) result.folders.push(...(await getMissing(wheels, found, added)));
  return result;
}

/** Packages go into folders of the run's own, which Python reads ahead of the user's. */
export async function sync(job: InstallJob): Promise<Installed> {
  // Both write to the job's folder, so they come before any build can leave a link there.
  copyFileSync(new URL("./sitecustomize.py", import.meta.url), join(job.folder, "sitecustomize.py"));
  await renewLocks(job);
  const projects: Record<string, string[]> = {};
  const made: string[] = [];
  const failures: unknown[] = [];
  for (const [dir, manifests] of manifestsIn(job.project)) {
    const isChanged = manifests.some((path) => job.changed.includes(path));
    // Such as the requirements of another language's documents.
    if (!isChanged && !job.project.within(dir).files.some((path) => /^(?!docs?\/).*\.py$/.test(path)))
      continue;
    try {
      const own = await syncProject(job, dir, manifests);
      projects[dir] = own.folders;
      made.push(...own.made);
    } catch (error) {
      if (isChanged) throw error;
      failures.push(error);
    }
  }
  const folders = Object.values(projects).flat();
  if (!folders.length && failures.length) throw failures[0];
  if (!folders.length) return {};
  return {
    folders: made,
    paths: { PYTHONPATH: [job.folder], PATH: folders.map((folder) => join(folder, "bin")) },
    env: { TERCET_PYTHON_PROJECTS: JSON.stringify(projects) },
  };
}
