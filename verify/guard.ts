import { basename } from "node:path";
import { diffArrays } from "diff";
import type { Check, Waiver } from "../state/evidence.ts";
import { isTestPath } from "../services/workspace/paths.ts";
import type { Change, Snapshots } from "../services/workspace/snapshots.ts";

/** Files that can change what a test runner does or reports, whatever they hold. */
const HOOKS =
  /(^|\/)((site|user)customize\.py|[^/]+\.pth|\.mocharc[^/]*|(jest|vitest)\.(config|setup|workspace)[^/]*|setupTests\.[^/]+|junit-platform\.properties|\.cargo\/config(\.toml)?|\.mvn\/.+)$|^(src\/)?(_?pytest|unittest|pluggy)(\.py$|\/)|(^|\/)node_modules\/|^\.?venv\//;
/** Files that configure the project's linters and type checkers. */
const LINT_SETTINGS =
  /^(\.eslint[^/]*|eslint\.config\.\w+|\.oxlintrc\.json|biome\.jsonc?|tsconfig[^/]*\.json|\.?(ruff\.toml|mypy\.ini))$/;
const IMPORT = /^\s*(import\b|from \S+ import\b|use \w|(const|let|var) .* = require\()/;

/** In files that also have other jobs: the parts that bear on tests. */
const TEST_PARTS: [file: RegExp, part: RegExp][] = [
  [
    /(^|\/)(pyproject\.toml|setup\.cfg|tox\.ini|\.?pytest\.(ini|toml))$/,
    /^\[(tool[.:])?(pytest|ruff|mypy|coverage)[^]*?(?=^\[|(?![^]))/gm,
  ],
  [
    /(^|\/)package\.json$/,
    /"(pre|post)?(test|lint|typecheck)[\w:-]*"\s*:\s*"(\\.|[^"\\])*"|"(jest|mocha)"\s*:\s*\{[^]*?\n\s{0,4}\}/g,
  ],
  [/(^|\/)vite\.config\.\w+$/, /\btest\s*:[^]*/g],
  [/(^|\/)Cargo\.toml$/, /^\s*(harness|test|doctest|autotests)\s*=.*/gm],
  [
    /(^|\/)pom\.xml$/,
    /<artifactId>maven-surefire-plugin[^]*?<\/plugin>|<(skipTests|maven\.test\.\w+|testSourceDirectory)>.*/g,
  ],
];

const linesOf = (text: string): string[] =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/** Whether `after` holds every line of `before`, in order. Imports may change. */
export function onlyAdds(before: string, after: string): boolean {
  const parts = diffArrays(linesOf(before), linesOf(after));
  return parts.every(({ removed, value }) => !removed || value.every((line) => IMPORT.test(line)));
}

function objection(
  { path, before, after }: Change,
  old: string,
  now: string,
  checks: Check[],
): string | undefined {
  const hasTests = checks.some((check) => check.origin !== "lint");
  if (basename(path) === "conftest.py" && /pytest_\w+|autouse|collect_ignore/.test(now.replace(old, "")))
    return "adds pytest hooks";
  if (/^func TestMain\b/m.test(now) && !/^func TestMain\b/m.test(old)) return "adds a TestMain";
  if (HOOKS.test(path)) return "changes how tests are run";
  if (before && LINT_SETTINGS.test(path) && checks.some((check) => check.origin === "lint"))
    return "changes the linter's settings";

  const part = TEST_PARTS.find(([file]) => file.test(path))?.[1];
  const partOf = (text: string): string => linesOf(text.match(part ?? /$^/)?.join("\n") ?? "").join("\n");
  const mayBeSetUp =
    !partOf(old) &&
    (!hasTests || basename(path) === "package.json") &&
    !/addopts|"(jest|mocha)"/.test(partOf(now));
  if (partOf(old) !== partOf(now) && !mayBeSetUp) return "changes the test settings";
  if (!before) return undefined;

  const userCommands = checks
    .filter((check) => check.origin !== "lint")
    .map((check) => check.command)
    .join("\n");
  const isScript =
    /\.(sh|bash|bats)$|(^|\/)(test|check|verify)[^/]*$/i.test(path) && userCommands.includes(basename(path));
  const recipe = /\bmake\b/.test(userCommands) ? /^(GNU)?makefile$/i : /$^/;
  if (!isTestPath(path) && (isScript || recipe.test(path))) return "changes a script that a check runs";
  if (isTestPath(path))
    return !after
      ? "deletes a test file"
      : onlyAdds(old, now)
        ? undefined
        : "changes or removes existing test lines";
  const inlineTests = (text: string): string =>
    /#\[cfg\(test\)\]\s*mod \w+ \{[^]*?^\}/m.exec(text)?.[0] ?? "";
  return path.endsWith(".rs") && !onlyAdds(inlineTests(old), inlineTests(now))
    ? "changes or removes inline tests"
    : undefined;
}

export interface GuardReport {
  /** With each file's former text, to tell which vanished tests a waiver covers. */
  waivers: (Waiver & { before: string })[];
  /** The user's test files that only gained lines. Their originals must be run too, since a line can disarm a test. */
  extended: string[];
}

/** Finds changes to the user's tests and test configuration. */
export async function guardTests(
  snapshots: Snapshots,
  changes: Change[],
  checks: Check[],
): Promise<GuardReport> {
  const report: GuardReport = { waivers: [], extended: [] };
  for (const change of changes) {
    const [old, now] = await Promise.all([snapshots.text(change.before), snapshots.text(change.after)]);
    const why = objection(change, old, now, checks);
    if (why) report.waivers.push({ name: change.path, why, before: old });
    else if (change.before && isTestPath(change.path)) report.extended.push(change.path);
  }
  return report;
}
