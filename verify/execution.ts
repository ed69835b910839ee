import type { Coverage, FileCoverage } from "../project/coverage.ts";
import { grammarOf, hollowOut, isTestPath, languageOf } from "../project/files.ts";
import type { Named } from "../project/syntax.ts";
import { blankUnits, changedUnits } from "../project/units.ts";
import { isInside } from "../services/workspace/paths.ts";
import type { Lines } from "../state/evidence.ts";
import { idOf, isRed, passes, passing } from "../state/tests.ts";
import type { CheckRuns, Edit } from "./check-runs.ts";
import type { Job } from "./checker.ts";
import { changedLines, linesOf, rangesOf, unionOf } from "./lines.ts";

/** Beyond this many, functions are blanked file by file, since each blanking is a run of the tests. */
const MAX_BLANKINGS = 8;

/** A changed function or entry point. With no name, it is a whole file. */
interface Unit extends Named {
  edit: Edit;
}

/** Which of the changed code the tests ran. */
export interface Execution {
  /** Each function, entry point or file of which nothing ran, as `path::name` or a path. */
  unrun: string[];
  /** Whether anything that could run was changed. */
  hasUnits: boolean;
  lines: Lines;
}

function markOf(index: number): string {
  return `hollow #${index}.`;
}

function wholeFile(edit: Edit): Unit {
  return { edit, name: "", from: 0, to: edit.now.length };
}

function isPage(path: string): boolean {
  return /\.html?$/i.test(path);
}

/** A page is code if a script inside it has changed. */
function pagesIn({ edits }: CheckRuns): Unit[] {
  const scriptsIn = (text: string): string =>
    Array.from(text.matchAll(/<script\b(?![^>]*json)[^>]*>([^]*?)<\/script/gi), ([, code]) =>
      code!.trim(),
    ).join("");
  return edits
    .filter(
      ({ path, old, now }) =>
        isPage(path) && !isTestPath(path) && scriptsIn(now) && scriptsIn(now) !== scriptsIn(old),
    )
    .map(wholeFile);
}

async function unitsIn(edit: Edit, coverage: FileCoverage | undefined): Promise<Unit[]> {
  const { path, old, now } = edit;
  if (!grammarOf(path)) return old === now ? [] : [wholeFile(edit)];
  const units = (await changedUnits(path, old, now)).map((unit) => ({ ...unit, edit }));
  // In a language whose files are loaded one by one, new values need that much.
  const hasUnloadedValues =
    !units.length &&
    coverage?.ran.length === 0 &&
    languageOf(path)?.resolve &&
    (await hollowOut(path, now, old)) !== now;
  return hasUnloadedValues ? [wholeFile(edit)] : units;
}

/** Nothing if the lines cannot tell. A body's first line is passed over if it is also the header's. */
function hasRun(unit: Unit, file: FileCoverage | undefined): boolean | undefined {
  // A file that a test evaluates as text, as a web page's script, looks as if it was never loaded.
  if (!file?.ran.length) return undefined;
  const { now } = unit.edit;
  const [first, ...rest] = linesOf(now, unit);
  const known = (lines: number[]): number[] =>
    lines.filter((line) => file.ran.includes(line) || file.missed.includes(line));
  const sharesHeader = now.slice(now.lastIndexOf("\n", unit.from) + 1, unit.from).trim() !== "";
  const lines = known(sharesHeader && known(rest).length ? rest : [first!, ...rest]);
  return lines.length ? lines.some((line) => file.ran.includes(line)) : undefined;
}

/** The messages of the passing tests that stop passing once these groups are blanked. Each group fails with its mark. */
async function blanked(runs: CheckRuns, groups: Unit[][], jobs: Job[]): Promise<string[]> {
  const byFile = Map.groupBy(groups.flat(), ({ edit }) => edit);
  const mark = (unit: Unit): string => markOf(groups.findIndex((group) => group.includes(unit)));
  const tree = await runs.altered([...byFile.keys()], (edit) => {
    const own = byFile.get(edit)!;
    if (isPage(edit.path)) return edit.now.replace(/<script\b/gi, '$& type="text/plain"');
    return own[0]!.name ? blankUnits(edit.path, edit.now, own, mark) : "";
  });
  const [now, after] = [await runs.results(runs.trees.tree, jobs), await runs.results(tree, jobs)];
  return passing(now).flatMap((id) => (passes(after, id) ? [] : (after.get(id)?.message ?? "")));
}

/** Those of `groups` on which none of these tests depends. */
async function idleUnder(runs: CheckRuns, groups: Unit[][], jobs: Job[]): Promise<Unit[][]> {
  if (!groups.length || !jobs.length) return groups;
  const messages = await blanked(runs, groups, jobs);
  if (!messages.length) return groups;
  if (groups.length === 1) return [];
  // One run settles each function that a test reaches first. Not so where a `catch` may lead from one trap to another.
  const isSettled = (group: Unit[], index: number): boolean =>
    /\.(java|rs)$/.test(group[0]!.edit.path) && messages.some((message) => message.includes(markOf(index)));
  const left = groups.filter((group, index) => !isSettled(group, index));
  if (left.length < groups.length) return idleUnder(runs, left, jobs);
  return (await Array.fromAsync(groups, (group) => idleUnder(runs, [group], jobs))).flat();
}

/** Those of `units` on which no test depends. The new tests are quick, and so are asked first. */
async function findIdle(runs: CheckRuns, units: Unit[], quick: Job[]): Promise<Unit[]> {
  const groups =
    units.length > MAX_BLANKINGS
      ? [...Map.groupBy(units, ({ edit }) => edit).values()]
      : units.map((unit) => [unit]);
  const left = await idleUnder(runs, groups, quick);
  return (await idleUnder(runs, left, runs.isPartial ? runs.nearest : runs.wholeSuite)).flat();
}

async function countLines(runs: CheckRuns, coverage: Coverage, units: Unit[], idle: Unit[]): Promise<Lines> {
  const lines: Lines = { executed: [], notExecuted: [], unmeasured: 0 };
  for (const edit of runs.sources) {
    const { ran = [], missed = [] } = coverage[edit.path] ?? {};
    const changed = new Set(await changedLines(edit));
    const within = (some: Unit[]): Set<number> =>
      new Set(some.filter((unit) => unit.edit === edit).flatMap((unit) => linesOf(edit.now, unit)));
    const notExecuted = changed.intersection(ran.length ? new Set(missed) : within(idle));
    lines.executed.push(...rangesOf(edit.path, [...changed.intersection(new Set(ran))]));
    lines.notExecuted.push(...rangesOf(edit.path, [...notExecuted]));
    if (!ran.length) lines.unmeasured += changed.intersection(within(units)).difference(notExecuted).size;
  }
  return lines;
}

/** The changed files of which the passing jobs so far leave a changed line or function unrun. */
export async function unseenFiles(runs: CheckRuns): Promise<string[]> {
  const green = unionOf(runs.performed.filter(({ results }) => !results.some(isRed)));
  const unseen = await Array.fromAsync(runs.sources, async (edit) => {
    const file = green[edit.path];
    const isSeen =
      file?.ran.length &&
      !(await changedLines(edit)).some((line) => file.missed.includes(line)) &&
      (await unitsIn(edit, file)).every((unit) => hasRun(unit, file));
    return isSeen ? [] : edit.path;
  });
  return unseen.flat();
}

/**
 * Part 3 of the PASS rule. Coverage says what ran. Where there is none, or only that of jobs with a red test,
 * blanking says whether a passing test depends on it. With no `quick` jobs given, nothing more is run.
 */
export async function findExecution(
  runs: CheckRuns,
  quick?: Job[],
  hasWitness: boolean = false,
): Promise<Execution> {
  const coverage = unionOf(runs.performed);
  const green = unionOf(runs.performed.filter(({ results }) => !results.some(isRed)));
  const units = (await Array.fromAsync(runs.sources, (edit) => unitsIn(edit, coverage[edit.path]))).flat();
  // A witness has already failed with the one changed function taken out.
  const isSettled = hasWitness && units.length === 1 && runs.sources.length === 1 && !pagesIn(runs).length;
  units.push(...pagesIn(runs));
  // A job that could not measure a file may still have run it.
  const isWhole = (path: string): boolean =>
    runs.performed.every(
      (job) => job.check.origin === "lint" || !isInside(job.check.dir ?? ".", path) || job.coverage?.[path],
    );
  const missed = units.filter(
    (unit) => isWhole(unit.edit.path) && hasRun(unit, coverage[unit.edit.path]) === false,
  );
  const unknown = units.filter((unit) => !missed.includes(unit) && !hasRun(unit, green[unit.edit.path]));
  const idle = quick && !isSettled ? await findIdle(runs, unknown, quick) : [];
  return {
    unrun: [
      ...new Set(
        [...missed, ...idle].map(({ edit, name }) =>
          idOf(edit.path, name.replace(/:\s+/g, ":") || undefined),
        ),
      ),
    ],
    hasUnits: units.length > 0,
    lines: await countLines(runs, coverage, units, idle),
  };
}
