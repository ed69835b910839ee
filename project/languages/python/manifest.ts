import { basename, dirname, join, relative } from "node:path";
import { isInside } from "../../../services/workspace/paths.ts";
import { foldersWith, type ProjectView } from "../../view.ts";
import { byProject } from "./layout.ts";
import { at, listAt, settingsIn, settingsOf, stringsAt, type Table, tableAt } from "./settings.ts";
import { toxIn } from "./tox.ts";

export const MANIFEST =
  /(^|\/)(pyproject\.toml|setup\.(cfg|py)|tox\.(ini|toml)|[\w.-]*(requirements|constraints)[\w.-]*\.txt|requirements\/[\w.-]+\.txt)$/;
/** A name, with perhaps extras, versions and a marker. A URL, a path, a variable or a flag never matches. */
export const FROM_REGISTRY =
  /^[a-z\d][\w.-]*(?<!\.(whl|t?gz|zip|bz2|xz|tar|tbz|txz|tlz|lz|lzma)) *(\[[\w ,.-]*\])? *(\(? *[<>=~!][\w <>=~!.,*+-]*\)?)? *(;[\w <>=~!.,*()'"-]*)?$/i;
export const INCLUDE = /^(?:-r|-c|--requirement|--constraint)[ =]*([\w./-]+)$/;
/** The project itself, for the sake of some of its groups. */
export const ITSELF = /^(?:-e +)?\.\/?(?:\[(.*)\])?$/;

/** The manifests of each project, by its folder. */
export function manifestsIn(top: ProjectView): Map<string, string[]> {
  const paths = top.files.filter((path) => MANIFEST.test(path));
  return byProject(paths, top);
}

/** One line of a manifest, as a requirements file would have it. Group "" is what the code itself needs. */
export interface Entry {
  group: string;
  line: string;
}

export function nameOf(spec: string): string {
  return (/^\w[\w.-]*/.exec(spec)?.[0] ?? "").toLowerCase().replace(/[-_.]+/g, "-");
}

/** Poetry's `^1.2`, `~1.2` and `1.2` in the standard's words. The lock file decides between alternatives. */
function standardRange(range: string): string {
  if (range.includes("|")) return "";
  const clauses = Array.from(range.matchAll(/([\^~<>=!]*) *(\d[\w.*+!-]*)/g), ([, sign, version = ""]) => {
    const parts = version.split(".").map((part) => parseInt(part));
    const kept = sign === "^" ? parts.findIndex(Boolean) : Math.min(1, parts.length - 1);
    if (sign !== "^" && sign !== "~") return `${sign?.replace(/^=?$/, "==")}${version}`;
    return `>=${version},<${[...parts.slice(0, kept), parts.at(kept)! + 1].join(".")}`;
  });
  return clauses.join();
}

/** Where a table of uv's or Poetry's says that a package comes from, if not from a registry. */
function sourceLine(name: string, source: unknown): string | undefined {
  const place = at(source, "workspace")
    ? "workspace"
    : ["path", "git", "url", "file"].flatMap((key) => stringsAt(source, key))[0];
  return place && `${name} @ ${place}`;
}

function poetryLines(dependencies: Table): string[] {
  return Object.entries(dependencies).flatMap(([name, value]) =>
    (name === "python" ? [] : [value].flat()).flatMap((given) => {
      const [range = ""] = typeof given === "string" ? [given] : stringsAt(given, "version");
      const pythons = standardRange(stringsAt(given, "python").join()).split(",").filter(Boolean);
      const markers = [
        ...pythons.map((clause) => clause.replace(/^(\D+)(.*)/, 'python_version $1 "$2"')),
        ...stringsAt(given, "platform").map((platform) => `sys_platform == "${platform}"`),
        ...stringsAt(given, "markers").map((marker) => `(${marker})`),
        ...(at(given, "optional") ? ['extra == "optional"'] : []),
      ];
      const extras = `[${stringsAt(given, "extras").join()}]`.replace("[]", "");
      return (
        sourceLine(name, given) ??
        `${name}${extras}${standardRange(range)};${markers.join(" and ")}`.replace(/;$/, "")
      );
    }),
  );
}

function groupsIn(path: string, text: string): [string, string[]][] {
  const settings = settingsOf(path, text);
  const each = (table: Table, lines: (value: unknown) => string[]): [string, string[]][] =>
    Object.entries(table).map(([group, value]) => [nameOf(group), lines(value)]);
  const { deps, groups } = toxIn(settings);
  const { uv, poetry, pdm, hatch } = tableAt(settings, "tool");
  const indexes = [...listAt(uv, "index"), ...listAt(poetry, "source")].flatMap((index) => {
    const isFirst = at(index, "default") ?? /^(primary|default)$/.test(stringsAt(index, "priority").join());
    return stringsAt(index, "url").map((url) => `--${isFirst ? "" : "extra-"}index-url ${url}`);
  });
  return [
    [
      "",
      [
        ...stringsAt(settings, "project", "dependencies"),
        ...stringsAt(settings, "options", "install_requires"),
      ],
    ],
    ["", poetryLines(tableAt(poetry, "dependencies"))],
    ["", [...indexes, ...stringsAt(uv, "index-url").map((url) => `--index-url ${url}`)]],
    [
      "",
      ["extra-index-url", "find-links"].flatMap((key) => stringsAt(uv, key).map((url) => `--${key} ${url}`)),
    ],
    [
      "test",
      [
        ...deps,
        ...groups.map((group) => `.[${group}]`),
        ...stringsAt(hatch, "envs", "hatch-test", "extra-dependencies"),
      ],
    ],
    ["dev", [...stringsAt(uv, "dev-dependencies"), ...poetryLines(tableAt(poetry, "dev-dependencies"))]],
    ["(build)", stringsAt(settings, "build-system", "requires")],
    ["(limits)", ["constraint", "override"].flatMap((kind) => stringsAt(uv, `${kind}-dependencies`))],
    [
      "(sources)",
      Object.entries(tableAt(uv, "sources")).flatMap(([name, sources]) =>
        listAt(sources).flatMap((source) => sourceLine(name, source) ?? []),
      ),
    ],
    ...each(tableAt(settings, "project", "optional-dependencies"), stringsAt),
    ...each(tableAt(settings, "options.extras_require"), stringsAt),
    ...each(tableAt(pdm, "dev-dependencies"), stringsAt),
    ...each(tableAt(hatch, "envs"), (env) => stringsAt(env, "dependencies")),
    ...each(tableAt(poetry, "group"), (group) => poetryLines(tableAt(group, "dependencies"))),
    ...each(tableAt(settings, "dependency-groups"), (items) =>
      listAt(items).map((item) =>
        typeof item === "string" ? item : `.[${stringsAt(item, "include-group").join()}]`,
      ),
    ),
  ];
}

/** `path` starts at the project that it belongs to, since a requirements file's group is told by its place. */
export function entriesIn(path: string, text: string): Entry[] {
  const place = path
    .replace(/\.\w+$/, "")
    .replace(/[-_./]?requirements[-_./]?/g, "")
    .replace(/^(base|common|main|prod\w*)$/, "");
  const groups: [string, string[]][] = /\.(toml|cfg|ini|py)$/.test(path)
    ? groupsIn(path, path.endsWith(".py") ? "" : text)
    : [[place, text.replace(/\\\r?\n/g, "").split("\n")]];
  return groups.flatMap(([group, lines]) =>
    lines
      .map((line) => ({ group, line: line.replace(/(^|\s)#.*|\s--hash[ =]\S+/g, "").trim() }))
      .filter(({ line }) => line),
  );
}

export function ownName(project: ProjectView): string {
  const [settings, old] = ["pyproject.toml", "setup.cfg"].map((path) => settingsIn(project, path));
  const [name] = [settings?.project, at(settings, "tool", "poetry"), old?.metadata].flatMap((table) =>
    stringsAt(table, "name"),
  );
  return nameOf(name ?? /\bname *= *["'](.+?)["']/.exec(project.text("setup.py"))?.[1] ?? "");
}

/** What a project's tests need. */
export interface Needs {
  /** From a registry. */
  wanted: string[];
  /** Versions to keep to, of packages that may or may not be needed. */
  limits: string[];
  /** The folders of the repository's other packages that it uses. */
  locals: string[];
  /** The names that no registry may be asked for. */
  elsewhere: string[];
}

/** What no test uses, of all that a `dev` group holds. */
const TOOLING =
  /^(pre-commit|tox|nox|sphinx|mkdocs|twine|build|ipython|jupyter|ruff|mypy|pyright|pylint|flake8|black|isort|types)(-|$)/;

/** Of the project in `dir`. All paths start at the top. */
export function needsOf(top: ProjectView, dir: string): Needs {
  const manifests = manifestsIn(top).get(dir) ?? [];
  const needs: Needs = { wanted: [], limits: [], locals: [], elsewhere: [] };
  const read = (path: string): (Entry & { path: string })[] =>
    entriesIn(relative(dir, path), top.text(path)).map((entry) => ({ ...entry, path }));
  const packages = new Map(
    foldersWith(top, "pyproject.toml", "setup.py").map((folder) => [ownName(top.within(folder)), folder]),
  );
  // A workspace's root names the sources for all of its members.
  const sources = new Map(
    foldersWith(top, "pyproject.toml")
      .filter((folder) => isInside(folder, dir))
      .flatMap((folder) => read(join(folder, "pyproject.toml")).filter(({ group }) => group === "(sources)"))
      .map(({ line }) => [nameOf(line), line]),
  );
  const seen = new Set<string>();
  const takeGroups = (folder: string, groups: string[]): void => {
    const paths =
      folder === dir ? manifests : ["pyproject.toml", "setup.cfg"].map((name) => join(folder, name));
    for (const { group, line, path } of paths.flatMap(read))
      if (groups.map(nameOf).includes(group) && !(/dev|local/.test(group) && TOOLING.test(nameOf(line))))
        take(line, path, folder);
  };
  const take = (line: string, path: string, folder: string): void => {
    if (seen.has(`${path} ${line}`)) return;
    seen.add(`${path} ${line}`);
    const [name, included] = [nameOf(line), INCLUDE.exec(line)?.[1]];
    const extras = /\[(.*?)\]/.exec(line)?.[1]?.split(/ *, */) ?? [];
    const isElsewhere = sources.has(name) || !FROM_REGISTRY.test(line);
    if (included) {
      for (const entry of read(join(dirname(path), included)))
        if (/^--?c/.test(line)) needs.limits.push(entry.line);
        else take(entry.line, entry.path, folder);
    } else if (ITSELF.test(line) || (name && packages.get(name) === folder))
      takeGroups(folder, ["", ...extras]);
    else if (!isElsewhere) needs.wanted.push(line);
    else {
      const named = /^(?:-e +)?(\.[\w./-]*)/.exec(line)?.[1];
      const local = named ? join(folder, named, ".") : name && packages.get(name);
      needs.elsewhere.push(local ? ownName(top.within(local)) : name);
      if (!local || !isInside(".", local)) return;
      if (local !== dir && !needs.locals.includes(local)) needs.locals.push(local);
      takeGroups(local, ["", ...extras]);
    }
  };
  const entries = manifests.flatMap(read);
  const groups = [...new Set(entries.map(({ group }) => group))];
  const forTests = groups.filter((group) => /^(unit-?)?test(s|ing)?$/.test(group));
  const isTested = entries.some(
    ({ group, path }) => forTests.includes(group) && !basename(path).startsWith("tox"),
  );
  takeGroups(dir, [
    "",
    ...forTests,
    ...(isTested ? [] : ["dev", "develop", "development", "local", "default"]),
  ]);
  needs.limits.push(...entries.filter(({ group }) => group === "(limits)").map(({ line }) => line));
  return {
    ...needs,
    limits: needs.limits.filter((line) => FROM_REGISTRY.test(line)),
    elsewhere: [...needs.elsewhere, ...sources.keys()],
  };
}
