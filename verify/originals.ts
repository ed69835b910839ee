import { extname } from "node:path";
import { grammarOf, isCode, isTestPath, loadedBy, roleOf, syntaxOf } from "../project/files.ts";
import { changedUnits } from "../project/units.ts";
import type { ProjectView } from "../project/view.ts";
import type { Waiver } from "../state/evidence.ts";
import { declaredName, isRed, refOf, type Results, type TestResult } from "../state/tests.ts";
import type { CheckRuns, Edit } from "./check-runs.ts";
import type { GuardReport } from "./guard.ts";
import { namesFile, readersOf, viewBefore } from "./references.ts";

const FOR_TESTS =
  /(\b|_)(cases|fixtures?|mocks?|stubs?|fakes?|golden|expected|test_?(utils?|helpers?))(\b|_)[^/]*$/i;

/** A changed file that is no test, but that the user's tests read or import. */
export interface Input extends Edit {
  readers: string[];
}

/** Only tests import a library's own modules too. A table of cases differs in that it has no behaviour to change. */
async function mayBeTable(
  { path, old, now }: Edit,
  changed: string[],
  project: ProjectView,
): Promise<boolean> {
  if (!grammarOf(path)?.linker) return false;
  if (isTestPath(path) || FOR_TESTS.test(path)) return true;
  if ((await changedUnits(path, old, now)).some(({ isFunction }) => isFunction)) return false;
  return (await loadedBy(path, project))!.intersection(new Set(changed)).size === 1;
}

/** Finds the changed fixtures by their use, wherever they lie. */
export async function findInputs(runs: CheckRuns): Promise<Input[]> {
  const changed = runs.edits.map(({ path }) => path);
  const edits = runs.edits.filter(({ path, before }) => before && (roleOf(path) ?? "source") === "source");
  if (!edits.length || !runs.before.size) return [];
  using view = await runs.checker.project.view(runs.trees.tree);
  const project = viewBefore(view, runs.edits);
  const inputs = await Array.fromAsync(edits, async (edit) => {
    const isData = !isCode(edit.path) || (await mayBeTable(edit, changed, project));
    return { ...edit, readers: isData ? await readersOf(edit.path, project) : [] };
  });
  return inputs.filter(({ readers }) => readers.length);
}

/** The candidate's code under the user's own tests and fixtures. Files that wait for a waiver stay as they are. */
async function withUsersTests(
  runs: CheckRuns,
  { extended, waivers }: GuardReport,
  inputs: Edit[],
): Promise<string> {
  const isWaived = (path: string): boolean => waivers.some(({ name }) => name === path);
  const staying = runs.edits.filter(
    ({ path }) => isWaived(path) || !(isTestPath(path) || /\.(md|rst)$/.test(path)),
  );
  // A build file may list a new test, and a compiler joins files that do not name each other.
  const isNeeded = (path: string): boolean =>
    isCode(path) &&
    staying.some((other) =>
      grammarOf(path)?.linker
        ? isWaived(other.path) && namesFile(other.now, path)
        : namesFile(other.now, path) || (isWaived(other.path) && extname(other.path) === extname(path)),
    );
  const added = runs.edits.filter(({ path, before }) => !before && isTestPath(path) && !isNeeded(path));
  const paths = [...added, ...inputs].map(({ path }) => path).filter((path) => !isWaived(path));
  return runs.snapshots.graft(await runs.withOriginals(extended), runs.trees.base, paths);
}

/** Whether these are files of tests, on which no other test builds. */
async function areLeaves({ checker, trees, before }: CheckRuns, paths: string[]): Promise<boolean> {
  const unsure = paths.filter((path) => roleOf(path) !== "test");
  const known = new Set(before.values().map(({ file }) => file));
  if (!unsure.every((path) => isTestPath(path) && known.has(path))) return false;
  if (!unsure.length) return true;
  using view = await checker.project.view(trees.tree);
  const others = view.files.filter((path) => isCode(path) && isTestPath(path) && !paths.includes(path));
  const isUsed = async (path: string): Promise<boolean> =>
    grammarOf(path)?.linker
      ? (await readersOf(path, view)).some((other) => others.includes(other))
      : others.some((other) => namesFile(view.text(other), path));
  return !(await Array.fromAsync(unsure, isUsed)).includes(true);
}

/** The changes without which the user's tests fail on the new code, twice. `ids` are those that added lines prop up. */
export async function findPropped(
  runs: CheckRuns,
  guard: GuardReport,
  all: Input[],
  now: Results,
): Promise<{ ids: string[]; waivers: Waiver[] }> {
  const { before, edits, checks } = runs;
  const waived = guard.waivers.map(({ name }) => name);
  const inputs = all.filter(({ path }) => !isTestPath(path) && !waived.includes(path));
  // A new helper or fixture can take the place of an old one.
  const isHelper = async ({ path, before: was, now: text }: Edit): Promise<boolean> =>
    !was &&
    isTestPath(path) &&
    roleOf(path) !== "test" &&
    !waived.includes(path) &&
    !(await syntaxOf(path, text)).tests.length;
  const helpers = await Array.fromAsync(edits, async (edit) => ((await isHelper(edit)) ? edit : []));
  const suspects = [...guard.extended, ...inputs, ...(before.size ? helpers.flat() : [])];
  if (!suspects.length) return { ids: [], waivers: [] };

  const paths = suspects.map(({ path }) => path);
  const own = (await areLeaves(runs, paths)) ? await runs.jobsFor(paths) : [];
  const isSingled = own.flatMap((job) => job.files ?? []).length === paths.length;
  const jobs = isSingled ? own : checks.filter(({ origin }) => origin !== "lint").map((check) => ({ check }));
  const tree = await withUsersTests(runs, guard, inputs);
  const isUsers = ({ id, file = "" }: TestResult): boolean =>
    !waived.includes(file) &&
    (before.has(id) || !now.has(id)) &&
    !edits.some((edit) => edit.path === file && !edit.before);
  const red = async (attempt: number): Promise<TestResult[]> =>
    [...(await runs.results(tree, jobs, attempt)).values()].filter(
      (result) => isRed(result) && !isRed(now.get(result.id)) && isUsers(result),
    );
  // A test's parameters may differ from run to run.
  const keyOf = ({ id }: TestResult): string => `${refOf(id).holder} ${declaredName(id)}`;
  const first = await red(1);
  const again = new Set(first.length ? (await red(2)).map(keyOf) : []);

  const found = { ids: [] as string[], waivers: new Map<string, Waiver>() };
  for (const { id, file = "", status } of first.filter((result) => again.has(keyOf(result)))) {
    const read = all.filter(({ readers }) => readers.includes(file)).map(({ path }) => path);
    const near = suspects.filter(({ path }) => path === file || read.includes(path));
    const far = suspects.filter(({ path }) => !file || roleOf(path) !== "test" || status === "error");
    for (const edit of near.length ? near : far.length ? far : suspects) {
      const isExtended = guard.extended.includes(edit);
      // A test that was red may have been waiting for this very constant, or for a file that lets it load.
      const isFix = edit.before ? isCode(edit.path) && !FOR_TESTS.test(edit.path) : status === "error";
      if (!isExtended && isFix && isRed(before.get(id) ?? before.get(file))) continue;
      if (isExtended) found.ids.push(id);
      const what = isExtended ? "adds lines" : edit.before ? "edits a fixture," : "adds a file";
      const why = `${what} without which ${id} fails`;
      found.waivers.getOrInsert(edit.path, { name: edit.path, why, kind: "changed-tests" });
    }
  }
  return { ids: found.ids, waivers: [...found.waivers.values()] };
}
