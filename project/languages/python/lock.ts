import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { parse, stringify } from "smol-toml";
import { shellWords } from "../../../services/process.ts";
import { isInside } from "../../../services/workspace/paths.ts";
import type { InstallJob } from "../../installer.ts";
import { foldersWith, ownerOf, type ProjectView } from "../../view.ts";
import { nameOf, ownName } from "./manifest.ts";
import { at, listAt, settingsIn, settingsOf, stringsAt, type Table, tableAt } from "./settings.ts";

const PROJECT_KEYS = /^(name|version|requires-python|(optional-)?dependencies)$/;
const UV_KEYS =
  /^(sources|workspace|(extra-)?index(-url|-strategy)?|find-links|no-index|[a-z-]+(?<!extra-build)-dependencies|dependency-(groups|metadata)|default-groups|(required-)?environments|conflicts|package|resolution|prerelease|fork-strategy|exclude-newer(-package)?)$/;
const POETRY_KEYS = /^(name|version|package-mode|(dev-)?dependencies|group|source|extras)$/;
/** Stands for a version that only a build could tell. uv's lock has none for such a project. */
const UNBUILT = "0+unbuilt";

const pick = (table: Table, keys: RegExp): Table =>
  Object.fromEntries(Object.entries(table).filter(([key]) => keys.test(key)));

/** A pyproject.toml with what decides a lock, and nothing that names a program, a plugin or a build. */
function forLocking(settings: Table, tool: string): Table {
  const dynamic = stringsAt(settings, "project", "dynamic");
  const own = pick(tableAt(settings, "tool", tool), tool === "uv" ? UV_KEYS : POETRY_KEYS);
  const stated = tool === "uv" ? { ...(dynamic.includes("version") && { version: UNBUILT }) } : { dynamic };
  return {
    ...pick(settings, /^dependency-groups$/),
    ...("project" in settings && {
      project: { ...pick(tableAt(settings, "project"), PROJECT_KEYS), ...stated },
    }),
    tool: { [tool]: { ...(tool === "uv" && "build-system" in settings && { package: true }), ...own } },
  };
}

/** Throws for a value that would lead the package manager out of its folder, or have it read a variable. */
function confirmClosed(value: unknown, dir: string, key: string = ""): void {
  if (Array.isArray(value)) for (const item of value) confirmClosed(item, dir, key);
  else if (value && typeof value === "object")
    for (const [name, inner] of Object.entries(value)) confirmClosed(inner, dir, name);
  if (typeof value !== "string" || key === "description") return;
  const path = /^(path|file|url|editable|directory|virtual|members|workspace)$/.test(key)
    ? value
    : /^[^:]*@ *([^:]*)$/.exec(value)?.[1];
  const leaves =
    path !== undefined &&
    (isAbsolute(path) ||
      !isInside(".", join(dir, path)) ||
      /^~|%2e|\*.*\.\./i.test(path.replace(/^https?:.*/, "")));
  if (leaves || /\$\{|\bfile:/i.test(value))
    throw new Error(`The lock file cannot be renewed here, because of "${value}". Renew it yourself first.`);
}

async function renew(job: InstallJob, dir: string, tool: string): Promise<void> {
  const lock = join(dir, `${tool}.lock`);
  const locked = pinned(job.project, lock).flatMap(({ name, line }) => (line ? [] : name));
  const members = foldersWith(job.project, "pyproject.toml")
    .filter(
      (folder) =>
        folder === dir ||
        locked.includes(ownName(job.project.within(folder))) ||
        (isInside(dir, folder) && !job.usersFile(join(folder, "pyproject.toml"))),
    )
    .map((folder) => join(folder, "pyproject.toml"));
  const reduced = (path: string, text: string = job.project.text(path)): Table =>
    forLocking(settingsOf(path, text), tool);
  if (members.every((path) => isDeepStrictEqual(reduced(path), reduced(path, job.usersFile(path))))) return;
  const dynamic = members.flatMap((path) => stringsAt(settingsIn(job.project, path), "project", "dynamic"));
  if (tool === "uv" && dynamic.some((key) => key.endsWith("dependencies")))
    throw new Error(`${lock} cannot be renewed here: only a build can tell the project's dependencies.`);

  // The package manager gets a folder with these files alone, so nothing else of the project's can steer it.
  const top = mkdtempSync(join(job.folder, "lock-"));
  const files = new Map(members.map((path) => [path, reduced(path)]));
  if (job.usersFile(join(dir, "uv.toml")))
    files.set(join(dir, "uv.toml"), pick(parse(job.usersFile(join(dir, "uv.toml"))), UV_KEYS));
  for (const [path, settings] of files) {
    confirmClosed(settings, dirname(path));
    mkdirSync(join(top, dirname(path)), { recursive: true });
    writeFileSync(join(top, path), stringify(settings));
  }
  confirmClosed(parse(job.read(lock)), dir);
  writeFileSync(join(top, lock), job.read(lock));
  // uv would send these to whichever address the project gives that name.
  const logins = [...files.values()]
    .flatMap((settings) => listAt(at(settings, "tool", "uv") ?? settings, "index"))
    .flatMap((index) => stringsAt(index, "name"))
    .flatMap((name) =>
      ["USERNAME", "PASSWORD"].map(
        (part) => `UV_INDEX_${name.toUpperCase().replace(/[^A-Z\d]/g, "_")}_${part}`,
      ),
    );
  const command =
    tool === "uv"
      ? `env ${logins.map((name) => `-u ${name} `).join("")}uv lock --no-build --no-python-downloads`
      : // Poetry builds a source package to read its metadata. With no way to make an environment, it cannot.
        "POETRY_VIRTUALENVS_CREATE=false VIRTUALENV_DISCOVERY=none poetry lock --no-interaction --no-cache";
  await job.fetch(
    `command -v ${tool} >/dev/null || { echo "${tool}.lock needs ${tool}, which is not on the PATH"; exit 1; }\ncd ${shellWords([join(top, dir)])} && ${command}`,
  );
  job.write(lock, readFileSync(join(top, lock), "utf8").replaceAll(`version = "${UNBUILT}"\n`, ""));
}

function locksIn(project: ProjectView): { dir: string; tool: string }[] {
  return ["uv", "poetry"].flatMap((tool) =>
    foldersWith(project, `${tool}.lock`).map((dir) => ({ dir, tool })),
  );
}

/** Has uv or Poetry bring each lock file into line with the manifests that changed. */
export async function renewLocks(job: InstallJob): Promise<void> {
  if (!job.changed.some((path) => path.endsWith("pyproject.toml"))) return;
  for (const { dir, tool } of locksIn(job.project)) await renew(job, dir, tool);
}

interface Pinned {
  name: string;
  /** Nothing for a package that does not come from a registry. */
  line?: string;
}

function pinned(project: ProjectView, lock: string): Pinned[] {
  const packages = Map.groupBy(listAt(settingsIn(project, lock), "package"), (each) =>
    nameOf(stringsAt(each, "name").join()),
  );
  return [...packages].flatMap(([name, versions]) =>
    versions.map((each) => {
      const source = at(each, "source");
      if (source && !at(source, "registry") && at(source, "type") !== "legacy") return { name };
      const markers = [
        at(each, "resolution-markers"),
        at(each, "markers"),
        Object.values(tableAt(each, "markers")),
      ].flatMap((list) => stringsAt(list));
      const marker = versions.length > 1 && markers.length ? `; (${markers.join(") or (")})` : "";
      return { name, line: `${name}==${stringsAt(each, "version").join()}${marker}` };
    }),
  );
}

/** The lock that holds for a folder: its own, or its workspace's. */
export function lockFor(dir: string, project: ProjectView): { tool?: string; packages: Pinned[] } {
  const lock = ownerOf(join(dir, "pyproject.toml"), locksIn(project));
  const packages = lock ? pinned(project, join(lock.dir, `${lock.tool}.lock`)) : [];
  const name = ownName(project.within(dir));
  return lock?.dir === dir || packages.some((each) => each.name === name)
    ? { tool: lock?.tool, packages }
    : { packages: [] };
}
