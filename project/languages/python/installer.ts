import { homedir } from "node:os";
import { dirname, join, relative } from "node:path";
import { usersSettingsFolder } from "../../../services/platform.ts";
import { shellWords } from "../../../services/process.ts";
import { isInside } from "../../../services/workspace/paths.ts";
import type { Installer, InstallJob } from "../../installer.ts";
import type { ProjectView } from "../../view.ts";
import { resolve } from "./grammar.ts";
import { byProject } from "./layout.ts";
import {
  entriesIn,
  FROM_REGISTRY,
  INCLUDE,
  ITSELF,
  MANIFEST,
  manifestsIn,
  nameOf,
  ownName,
} from "./manifest.ts";
import { at, settingsOf, stringsAt } from "./settings.ts";
import { sync } from "./sync.ts";

const PROVIDERS = `import sys
sys.path[:] = filter(None, sys.path)
from importlib.metadata import packages_distributions
found = packages_distributions()
for name in set(sys.argv[1:]) - sys.stdlib_module_names:
    if name in found: print("provided", name, *found[name])`;
/** Every environment that runs tests or checks types has these. */
const ALWAYS_THERE = /^(_?pytest|typing_extensions|setuptools|pip)$/;

/** `pyproject` with one more dependency, and otherwise as it was. Nothing if it does not list them itself. */
function withDependency(pyproject: string, spec: string): string | undefined {
  const settings = settingsOf("pyproject.toml", pyproject);
  const isStatic = settings.project && !stringsAt(settings, "project", "dynamic").includes("dependencies");
  const [, name, extras, range = "*"] = /^([\w.-]+)(?:\[(.*)\])?(.+)?$/.exec(spec) ?? [];
  const forPoetry = extras
    ? `{ version = "${range}", extras = ${JSON.stringify(extras.split(","))} }`
    : `"${range}"`;
  const list = /^\[project\][^\n]*\n(?:(?!^\[)[^])*?^dependencies *= *\[(\r?\n[ \t]*(?=["']))?(\s*\])?/m;
  if (isStatic && at(settings, "project", "dependencies"))
    return pyproject.replace(list, (whole, indent = "", end?: string) =>
      end ? `${whole.slice(0, -end.length)}"${spec}"]` : `${whole}"${spec}",${indent || " "}`,
    );
  if (at(settings, "tool", "poetry", "dependencies"))
    return pyproject.replace(
      /^\[tool\.poetry\.dependencies\].*\r?\n(python *=.*\r?\n)?/m,
      `$&${nameOf(name!)} = ${forPoetry}\n`,
    );
  return isStatic
    ? pyproject.replace(/^\[project\][^\n]*\n(?:(?!^\[)[^])*?^name *=.*/m, `$&\ndependencies = ["${spec}"]`)
    : undefined;
}

async function add(job: InstallJob, spec: string, near: string): Promise<string[]> {
  const [dir = "."] = byProject([join(near, "requirements.txt")], job.project).keys();
  const manifests = manifestsIn(job.project).get(dir) ?? [];
  const project = job.project.within(dir);
  const declared = manifests.flatMap((path) => entriesIn(relative(dir, path), job.read(path)));
  const isNeeded = !declared.some(
    ({ group, line }) => nameOf(line) === nameOf(spec) && (!group || nameOf(spec).startsWith("pytest")),
  );
  const isBuiltIn = shellWords([
    "python3",
    "-I",
    "-c",
    "import sys; sys.exit(sys.argv[1] not in sys.stdlib_module_names)",
    spec,
  ]);
  if (!isNeeded || nameOf(spec) === ownName(project) || (await project.ask(isBuiltIn)) !== undefined)
    return [];

  const pyproject = withDependency(project.text("pyproject.toml"), spec);
  const list = join(
    dir,
    ["requirements.txt", "requirements/base.txt"].find((path) => project.has(path)) ?? "requirements.txt",
  );
  // An application may keep its dependencies in a list, and only its tools' settings in pyproject.toml.
  const isListed =
    job.project.has(list) && !/^(dependencies *=|\[tool\.poetry)/m.test(project.text("pyproject.toml"));
  if (pyproject && !isListed) {
    job.write(join(dir, "pyproject.toml"), pyproject);
    return [];
  }
  job.write(list, `${job.read(list).replace(/[^\n]$/, "$&\n")}${spec}\n`);
  return [list];
}

async function undeclared(modules: string[], path: string, project: ProjectView): Promise<string[]> {
  const manifests = project.files.filter(
    (each) =>
      MANIFEST.test(each) && isInside(dirname(each).replace(/(^|\/)(requirements|tests?)$/, "") || ".", path),
  );
  const declared = new Set([
    ...manifests.flatMap((each) => entriesIn(each, project.text(each)).map(({ line }) => nameOf(line))),
    ...manifests.flatMap((each) =>
      each.endsWith(".py") ? (project.text(each).match(/(?<=["'])\w[\w.-]*/g) ?? []).map(nameOf) : [],
    ),
    ...manifests.map((each) => ownName(project.within(dirname(each)))),
  ]);
  const foreign = modules
    .map((module) => module.split(".")[0]!)
    .filter((module) => module && !ALWAYS_THERE.test(module) && !declared.has(nameOf(module)))
    .filter(
      (module) => !resolve({ module, from: 0, to: 0 }, path, project).some((file) => file.includes(module)),
    );
  // A pyproject.toml may hold nothing but settings for tools.
  const listsAny = manifests.some(
    (each) => /\.(txt|py)$/.test(each) || /^\[(project|tool\.poetry|options)\]/m.test(project.text(each)),
  );
  if (!listsAny || !foreign.length) return [];
  const [dir = "."] = byProject([path], project).keys();
  const output = await project.within(dir).ask(shellWords(["python3", "-c", PROVIDERS, ...foreign]));
  return Array.from(output?.matchAll(/^provided (\S+) (.+)/gm) ?? []).flatMap(
    ([, module = "", packages = ""]) =>
      packages.split(" ").some((name) => declared.has(nameOf(name)))
        ? []
        : nameOf(packages) === nameOf(module)
          ? module
          : `${module} (${packages})`,
  );
}

export const installer: Installer = {
  prefix: "pip",
  spec: /^[a-z\d][\w.-]*(?<!\.whl|\.gz|\.zip)(\[[\w,-]+\])?(([<>]=?|[=~!]=)\d[\w.*]*(,(?=.)|$))*$/i,
  registry: {
    files() {
      const config = process.env.XDG_CONFIG_HOME ?? join(homedir(), ".config");
      return [
        ...[
          "/etc/pip.conf",
          "/etc/xdg/pip/pip.conf",
          "/etc/uv/uv.toml",
          "/Library/Application Support/pip/pip.conf",
        ],
        ...["pip/pip.conf", "uv/uv.toml"].map((path) => join(config, path)),
        ...["pip/pip.conf", "pypoetry/config.toml"].map((path) => join(usersSettingsFolder(), path)),
        ...[".pip/pip.conf", ".netrc"].map((path) => join(homedir(), path)),
      ];
    },
    // Poetry's logins go by a source's name, and the project says which address that stands for.
    variables:
      /^(PIP_|UV_(?!FROZEN|LOCKED|PROJECT|WORKING|PYTHON$)|POETRY_(PYPI_MIRROR|CERTIFICATES|REQUESTS|SOLVER)|NETRC$|XDG_CONFIG_HOME$)/,
    // A build can write to the cache.
    env: {
      PIP_NO_CACHE_DIR: "1",
      UV_NO_CACHE: "1",
      PIP_REQUIRE_VIRTUALENV: "0",
      PIP_DISABLE_PIP_VERSION_CHECK: "1",
      POETRY_KEYRING_ENABLED: "false",
    },
  },
  add,
  sync,
  refusal(path, before, after) {
    const old = entriesIn(path, before).map(({ line }) => line);
    const isPlain = (line: string): boolean =>
      [FROM_REGISTRY, INCLUDE, ITSELF, / @ workspace$/].some((form) => form.test(line));
    const odd = entriesIn(path, after).find(({ line }) => !old.includes(line) && !isPlain(line));
    return odd && `${odd.line} is not a registry package`;
  },
  undeclared,
};
