import type { Check } from "../../../state/evidence.ts";
import { lintCheck, type ProjectView } from "../../runner.ts";

export const PYTHON_TEST = /(^|\/)(test_[^/]*|[^/]*_test|tests?)\.py$/;

/** A `src` layout is imported from the candidate, even if another copy of the package is installed. */
export function python(project: ProjectView): string {
  const hasSrc = project.files.some((path) => /^src\/.*\.py$/.test(path));
  return hasSrc ? 'PYTHONPATH="$PWD/src:$PYTHONPATH" python3' : "python3";
}

export function pythonTests(project: ProjectView): string[] {
  return project.files.filter((path) => PYTHON_TEST.test(path));
}

/** A project in another language may hold a few Python tests of its tooling, which are not its checks. */
export function isPythonProject(project: ProjectView): boolean {
  const has = (pattern: RegExp): boolean => project.files.some((path) => pattern.test(path));
  const isOther = has(/^(package\.json|go\.mod|Cargo\.toml|pom\.xml)$/);
  return (
    has(PYTHON_TEST) &&
    (!isOther || has(/^(pyproject\.toml|setup\.(py|cfg)|requirements.*\.txt|pytest\.ini|tox\.ini)$/))
  );
}

export async function pythonLinters(project: ProjectView): Promise<Check[]> {
  const isConfigured = (tool: string): boolean =>
    project.text("pyproject.toml").includes(`[tool.${tool}`) ||
    project.files.some((path) => new RegExp(`^\\.?${tool}\\.(toml|ini)$`).test(path));
  const checks: Check[] = [];
  for (const [tool, command] of Object.entries({ ruff: "ruff check .", mypy: "mypy ." })) {
    if (isConfigured(tool) && (await project.succeeds(`command -v ${tool}`))) checks.push(lintCheck(command));
  }
  return checks;
}
