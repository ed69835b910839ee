import { basename } from "node:path";
import { foldersWith, ownerOf, type ProjectView } from "../../view.ts";

export const PYTHON_TEST = /(^|\/)(test_[^/]*|[^/]*_test|tests?)\.py$/;
/** Tests in these are shown, not run, unless the project's own settings name them. */
export const ASIDE = /^(.*?\/)??(docs?|(examples?|samples?|demos?)(_[^/]*)?)(?=\/)/;

/** The folders that are Python projects. A lone list of requirements inside one is a part of it. */
export function projectFolders(project: ProjectView): string[] {
  const holding = (...names: string[]): string[] =>
    foldersWith(project, ...names).filter((dir) => !ASIDE.test(`${dir}/`) && !/(^|\/)tests?(\/|$)/.test(dir));
  const dirs = holding("pyproject.toml", "setup.py", "manage.py", "pytest.ini", "tox.ini").filter(
    (dir) => dir === "." || !project.has(`${dir}/__init__.py`),
  );
  for (const dir of holding("requirements.txt", "setup.cfg"))
    if (!dirs.some((outer) => [".", dir].includes(outer) || dir.startsWith(`${outer}/`))) dirs.push(dir);
  return dirs;
}

/** Sorts paths by the project that each belongs to. What belongs to none is the top's. */
export function byProject(paths: string[], project: ProjectView): Map<string, string[]> {
  const places = projectFolders(project).map((dir) => ({ dir }));
  return Map.groupBy(paths, (path) => ownerOf(path, places)?.dir ?? ".");
}

/** A project's test files, without those of its documents and of the projects inside it. */
export function ownTests(project: ProjectView): string[] {
  const isPackage = (path: string): boolean => project.has(`${ASIDE.exec(path)?.[0]}/../__init__.py`);
  const tests = project.files.filter(
    (path) =>
      PYTHON_TEST.test(path) &&
      (!ASIDE.test(path) || /^tests?\//.test(path) || isPackage(path)) &&
      // A module of this name may as well be a script, or help for other people's tests.
      (basename(path) !== "test.py" || /\bdef test/.test(project.text(path))),
  );
  return byProject(tests, project).get(".") ?? [];
}

export function hasSrcLayout(project: ProjectView): boolean {
  return project.files.some((path) => /^src\/.*\.py$/.test(path));
}
