import { componentOf } from "../project/components.ts";
import { hollowOut, isSourcePath, isTestPath, loadedBy } from "../project/files.ts";
import { mutantsOf } from "../project/mutants.ts";
import { holds, splice } from "../project/syntax.ts";
import { blankUnits, changedUnits } from "../project/units.ts";
import type { ProjectView } from "../project/view.ts";
import { isRed, passes, passing } from "../state/tests.ts";
import type { CheckRuns } from "./check-runs.ts";
import type { Job } from "./checker.ts";
import { mentions } from "./findings.ts";
import { changedLines } from "./lines.ts";
import type { Subject } from "./subject.ts";

const MAX_FILES = 200;
const MAX_FAULTS = 12;
/** Each costs a run of the old suite. */
const MAX_CATCHES = 4;
const SLACK_MS = 3000;

/** A source file with something wrong put into it. */
interface Fault {
  path: string;
  now: string;
  what: string;
}

export interface Catch {
  /** The new tests that fail on it. */
  tests: string[];
  what: string;
  /** Whether the tests that were there already fail on it too. */
  wasCaught: boolean;
}

function wordsOf(text: string): Set<string> {
  return new Set(text.match(/[\p{L}\d_$]+/gu));
}

/** Faults in the functions that the requirement names, or else in those that the tests name, a few from each in turn. */
async function faultsFor(
  paths: string[],
  view: ProjectView,
  requirement: string,
  tests: string,
): Promise<Fault[]> {
  const units = (
    await Array.fromAsync(paths, async (path) =>
      (await changedUnits(path, "", view.text(path))).map((unit) => ({ ...unit, path })),
    )
  ).flat();
  const [asked, called] = [wordsOf(requirement), wordsOf(tests)];
  const isIn = (words: Set<string>, name: string): boolean => name.split(".").some((part) => words.has(part));
  const readings = [
    units.filter(({ name }) => requirement.includes(`${name.split(".").at(-1)}(`)),
    units.filter(({ name }) => isIn(asked, name) && isIn(called, name)),
    units.filter(({ name }) => called.has(name.split(".").at(-1)!)),
    units.filter(({ path }) => mentions(`${requirement} ${tests}`, path)),
  ];
  const lists = await Array.fromAsync(readings.find((some) => some.length) ?? [], async (unit) => {
    const { path, name } = unit;
    const text = view.text(path);
    const mutants = (await mutantsOf(path, text)).filter((mutant) => holds(unit, mutant));
    return [
      {
        path,
        now: await hollowOut(path, text, blankUnits(path, text, [unit])),
        what: `${name} in ${path} does nothing`,
      },
      ...mutants.map((mutant) => ({
        path,
        now: splice(text, [mutant]),
        what: `${mutant.what} at ${path}:${mutant.line}`,
      })),
    ];
  });
  return lists
    .flatMap((faults) => faults.map((fault, turn) => ({ fault, turn })))
    .sort((a, b) => a.turn - b.turn)
    .map(({ fault }) => fault);
}

/** Whether every line that the change adds to tests is one that a test already had, bar the names of the tests. */
export async function onlyRepeats(runs: CheckRuns): Promise<boolean> {
  using view = await runs.checker.project.view(runs.trees.base);
  const checksIn = (text: string): string[] => text.replace(/[ \t]/g, "").match(/(assert|expect).*/gi) ?? [];
  const known = new Set(view.files.filter(isTestPath).flatMap((path) => checksIn(view.text(path))));
  const added = await Array.fromAsync(runs.edits, async (edit) => {
    const lines = edit.now.split("\n");
    return (await changedLines(edit)).flatMap((line) => checksIn(lines[line - 1]!));
  });
  return added.flat().length > 0 && added.flat().every((line) => known.has(line));
}

/** What stands for a witness when only tests are added: a fault that they catch, and best one that the old tests miss. */
export async function findCatch(
  runs: CheckRuns,
  jobs: Job[],
  { requirement, given }: Subject,
): Promise<Catch | undefined> {
  const { project } = runs.checker;
  const { base, tree } = runs.trees;
  using view = await project.view(tree);
  const now = await runs.results(tree, jobs);
  const fresh = passing(now).filter((id) => !runs.before.has(id));
  const tests = runs.edits.filter(({ path }) => isTestPath(path));
  const written = tests.map((edit) => edit.now).join("\n");
  // A base class or a table of cases need not import the code: the files that run it do.
  const holders = new Set([
    ...tests.map(({ path }) => path),
    ...fresh.flatMap((id) => now.get(id)?.file ?? []),
  ]);
  const components = await project.components();
  const sources = view.files.filter(isSourcePath);
  const near = await Array.fromAsync(holders, async (path) => {
    const loaded = await loadedBy(path, view);
    return sources.filter((other) =>
      loaded ? loaded.has(other) : componentOf(other, components) === componentOf(path, components),
    );
  });
  const named = sources.filter((path) => mentions(`${requirement} ${written}`, path));
  const paths = [...new Set([...named, ...near.flat()])].slice(0, MAX_FILES);
  const faults = await faultsFor(paths, view, requirement, written);
  // An author need not say what the tests are about, and they may reach it under another name.
  const coarse = await Array.fromAsync(given ? paths.slice(0, MAX_FAULTS) : [], async (path) => ({
    path,
    now: await hollowOut(path, view.text(path), ""),
    what: `the code in ${path} does nothing`,
  }));

  // A fault can make a loop endless.
  const limitMs = SLACK_MS + 4 * Math.max(...[...runs.baseline, ...runs.performed].map(({ ms }) => ms));
  const limited = (some: Job[]): Job[] => some.map((job) => ({ ...job, limitMs }));
  const catches: Catch[] = [];
  for (const fault of [...faults.slice(0, MAX_FAULTS), ...coarse]) {
    if (catches.length && coarse.includes(fault)) break;
    const faulty = await runs.altered([fault], ({ now: text }) => text, false);
    const results = await runs.results(faulty, limited(jobs));
    const caught = (fresh.length ? fresh : passing(now)).filter((id) => results.get(id)?.status === "fail");
    if (!caught.length) continue;
    const old = await runs.results(
      await runs.snapshots.graft(base, faulty, [fault.path]),
      limited(runs.wholeSuite),
    );
    const wasCaught = [...old.values()].some((result) => isRed(result) && passes(runs.before, result.id));
    catches.push({ tests: caught, what: fault.what, wasCaught });
    if (!wasCaught || catches.length === MAX_CATCHES) break;
  }
  return catches.at(-1);
}
