import { basename, join, relative } from "node:path";
import { shellWords } from "../../../services/process.ts";
import { TercetError } from "../../../state/errors.ts";
import type { Check, Component } from "../../../state/project.ts";
import { checkIn } from "../../steps.ts";
import type { ProjectView } from "../../view.ts";
import { ASIDE, byProject, hasSrcLayout, ownTests, projectFolders, PYTHON_TEST } from "./layout.ts";
import { MANIFEST, needsOf } from "./manifest.ts";
import { ownChecks, toxOf, withEnv } from "./own-command.ts";
import { configOf } from "./settings.ts";

const OTHER_LANGUAGE = [
  "package.json",
  "go.mod",
  "Cargo.toml",
  "pom.xml",
  "build.gradle",
  "build.gradle.kts",
  "CMakeLists.txt",
];
const LOAD = `import os, runpy, sys
for path in sys.argv[1:]: sys.path.insert(0, os.path.dirname(path)); runpy.run_path(path)`;

async function hasPytest(project: ProjectView): Promise<boolean> {
  const line = `python3 -c 'import importlib.util as u; raise SystemExit(not u.find_spec("pytest"))'`;
  return (await project.ask(line)) !== undefined;
}

function importsPytest(project: ProjectView): boolean {
  return ownTests(project).some((path) => /^(import|from) pytest\b/m.test(project.text(path)));
}

/** Whether the project is written for pytest, installed or not. */
export function usesPytest(project: ProjectView): boolean {
  return (
    Boolean(configOf("pytest", project)) ||
    ["conftest.py", "tests/conftest.py", "test/conftest.py"].some((path) => project.has(path)) ||
    /\bpy\.?test\b/.test(toxOf(project).commands.join() + project.text("Makefile")) ||
    importsPytest(project)
  );
}

/** Where its settings name no paths, pytest is kept to the project's own tests, and shown all of them. */
function pytestCommand(project: ProjectView): string {
  const { testpaths, python_files } = configOf("pytest", project) ?? {};
  const own = new Set(ownTests(project));
  const others = [
    ...byProject(
      project.files.filter((path) => PYTHON_TEST.test(path) && !own.has(path)),
      project,
    ),
  ].flatMap(([dir, paths]) => (dir === "." ? paths.flatMap((path) => ASIDE.exec(path)?.[0] ?? []) : dir));
  const isMissed = !python_files && [...own].some((path) => /^tests?\.py$/.test(basename(path)));
  return shellWords([
    ...["python3", "-m", "pytest"],
    ...(testpaths ? [] : [...new Set(others)].map((folder) => `--ignore=${folder}`)),
    ...(isMissed ? ["-o", "python_files=test_*.py *_test.py test.py tests.py"] : []),
  ]);
}

/** For a project that names no command. */
async function usualChecks(dir: string, project: ProjectView): Promise<Check[]> {
  const isPytestDjango =
    configOf("pytest", project)?.DJANGO_SETTINGS_MODULE ??
    project.files.some((path) => MANIFEST.test(path) && /pytest[-_]django/.test(project.text(path)));
  if (/django/i.test(project.text("manage.py")) && !isPytestDjango) {
    const functions = ownTests(project).filter((path) => /^(async )?def test/m.test(project.text(path)));
    return [
      checkIn(dir, "django", "python3 manage.py test"),
      ...(functions.length && (await hasPytest(project))
        ? [checkIn(dir, "pytest", shellWords(["python3", "-m", "pytest", ...functions]))]
        : []),
    ];
  }
  return [
    (await hasPytest(project))
      ? checkIn(dir, "pytest", pytestCommand(project))
      : checkIn(dir, "unittest", "python3 -m unittest"),
  ];
}

/** The candidate's code comes first on Python's path, even if another copy of it is installed. */
function withPath(check: Check, dir: string, folders: string[]): Check {
  const path = folders.map((folder) =>
    `$PWD/${relative(check.dir ?? ".", join(dir, folder))}`.replace(/["`\\]|\$(?!PWD)/g, "\\$&"),
  );
  if (!path.length || check.command.includes("PYTHONPATH=")) return check;
  return { ...check, command: `PYTHONPATH="${path.join(":")}:$PYTHONPATH" ${check.command}` };
}

export async function firstCheck(project: ProjectView): Promise<Check> {
  const [check] = await usualChecks(".", project);
  return withEnv(withPath(check!, ".", hasSrcLayout(project) ? ["src"] : []), toxOf(project).env);
}

async function linters(dir: string, project: ProjectView): Promise<Check[]> {
  const mypy = configOf("mypy", project);
  const scope = (mypy?.files ?? mypy?.packages ?? mypy?.modules) ? "" : hasSrcLayout(project) ? " src" : " .";
  const checks: Check[] = [];
  for (const [tool, command] of Object.entries({ ruff: "ruff check --no-fix .", mypy: `mypy${scope}` }))
    if (configOf(tool, project) && (await project.ask(`${tool} --version`)))
      checks.push(checkIn(dir, "exit", command, "lint"));
  return checks;
}

async function checksIn(dir: string, top: ProjectView, isProject: boolean): Promise<Check[]> {
  const project = top.within(dir);
  const tests = ownTests(project);
  const own = isProject || tests.length ? await ownChecks(dir, project) : [];
  if (!own.length && !tests.length) return [];
  // Tests of another language's tooling count if they load here. They are no reason to stop a run.
  const isTooling = !isProject && OTHER_LANGUAGE.some((path) => project.has(path));
  if (isTooling && (await project.ask(shellWords(["python3", "-c", LOAD, ...tests]))) === undefined)
    return [];

  const { env } = toxOf(project);
  const checks = own.length ? own : (await usualChecks(dir, project)).map((check) => withEnv(check, env));
  if (checks[0]?.runner === "unittest" && !own.length && importsPytest(project))
    throw new TercetError(
      "toolchain",
      "The project's tests need pytest, which is not installed",
      "Install it, in .venv or with pip.",
    );
  const folders = [dir, ...needsOf(top, dir).locals]
    .map((folder) => relative(dir, hasSrcLayout(top.within(folder)) ? join(folder, "src") : folder))
    .filter(Boolean);
  return [...checks.map((check) => withPath(check, dir, folders)), ...(await linters(dir, project))];
}

export async function components(project: ProjectView): Promise<Component[]> {
  const dirs = projectFolders(project);
  const places = new Set([...(ownTests(project).length ? ["."] : []), ...dirs]);
  return Array.fromAsync(places, async (dir) => ({
    dir,
    language: "python",
    checks: await checksIn(dir, project, dirs.includes(dir)),
  }));
}
