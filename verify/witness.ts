import { basename } from "node:path";
import { isCode, isSourcePath, roleOf, syntaxOf } from "../project/files.ts";
import { splice } from "../project/syntax.ts";
import { changedUnits } from "../project/units.ts";
import { type Failure, failureOf } from "../state/evidence.ts";
import { declaredName, isTest, passes, passing, refOf, type Results } from "../state/tests.ts";
import type { Acceptance } from "./acceptance.ts";
import type { CheckRuns, Edit } from "./check-runs.ts";
import type { Job } from "./checker.ts";
import { isNumbered } from "./criteria.ts";
import { mentions, MISSING_NAME } from "./findings.ts";
import { isDocument } from "./kind.ts";

/** The same tests on four trees. */
export interface Testimony {
  now: Results;
  /** Without the change. */
  before: Results;
  /** Without it again, or with its behaviour taken out. */
  second: Results;
  /** With it again. */
  again: Results;
}

export interface Testified {
  witnesses: string[];
  flaky: string[];
  /** Tests that the files hold and that never reported on the candidate, as when it exits half way. */
  vanished: string[];
}

/** A witness passes with the change, twice, and does not without it, twice. */
export function readTestimony({ now, before, second, again }: Testimony): Testified {
  // Each tree is counted alone, since a name that the code computes differs between them.
  const [declared = []] = [before, second]
    .map((results) => [...results.values()].filter(({ id, status }) => status !== "error" && isTest(id)))
    .map((tests) => tests.map(({ id }) => id))
    .sort((a, b) => b.length - a.length);
  // Generated cases may be named after values that other code does not give.
  const isGenerated = (id: string): boolean => declaredName(id) !== refOf(id).names.at(-1);
  return {
    witnesses: passing(now).filter((id) => passes(again, id) && !passes(before, id) && !passes(second, id)),
    flaky: passing(now).filter((id) => again.has(id) && !passes(again, id)),
    vanished: declared.length > now.size ? declared.filter((id) => !now.has(id) && !isGenerated(id)) : [],
  };
}

/** Python's `getsource`, or `toString` on a JavaScript function. */
function printsCode(path: string, test: string, functions: string[]): boolean {
  const printed = /\.[cm]?[jt]sx?$/.test(path) ? [...test.matchAll(/([\w$]+)\.toString\(\)/g)] : [];
  return test.includes("getsource") || printed.some(([, name]) => functions.includes(name!));
}

/** Whether a test could tell the two trees apart without running the change: by a new name, or by reading its text. */
async function canBeSeen({ sources, edits }: CheckRuns, jobs: Job[]): Promise<boolean> {
  const tests = edits.filter(({ path }) => jobs.some(({ files }) => files?.includes(path)));
  const texts = await Array.fromAsync(tests, async ({ path, now }) =>
    splice(
      now,
      (await syntaxOf(path, now)).imports.map((span) => ({ ...span, text: "" })),
    ),
  );
  const names = async (path: string, text: string): Promise<Set<string>> =>
    new Set((await changedUnits(path, "", text)).map(({ name }) => name));
  const units = await Array.fromAsync(sources, ({ path, old, now }) => changedUnits(path, old, now));
  const functions = units.flat().flatMap(({ name }) => name.split("."));
  const seen = await Array.fromAsync(
    sources,
    async ({ path, before, old, now }) =>
      !before ||
      texts.some((text) => text.includes(basename(path)) || printsCode(path, text, functions)) ||
      !(await names(path, now)).isSubsetOf(await names(path, old)),
  );
  return seen.includes(true);
}

/** With a long suite, their run within it is their second. */
async function secondRun(runs: CheckRuns, jobs: Job[], first: Results): Promise<Results> {
  const isApart = jobs.every(
    ({ check, files }) => files && check.runner !== "exit" && runs.checks.includes(check),
  );
  if (isApart && !runs.isQuick) {
    const suite = runs.isPartial ? first : await runs.results(runs.trees.tree, runs.wholeSuite);
    if (passing(first).every((id) => passes(suite, id))) return suite;
  }
  return runs.results(runs.trees.tree, jobs, 2);
}

/** Which of these tests show the change at work. */
async function findWitnesses(runs: CheckRuns, jobs: Job[], withoutChange: string): Promise<Testified> {
  const { tree } = runs.trees;
  const now = await runs.results(tree, jobs);
  const before = await runs.results(withoutChange, jobs);
  const hopeful = passing(now).filter((id) => !passes(before, id));
  if (!hopeful.length) return readTestimony({ now, before, second: before, again: now });

  // Failing for want of a file or a name shows only that the test mentions it.
  const isWeak = (id: string): boolean =>
    before.get(id)?.status !== "fail" || MISSING_NAME.test(before.get(id)?.message ?? "");
  const doubted = (await canBeSeen(runs, jobs)) ? hopeful : hopeful.filter(isWeak);
  const hollow = doubted.length ? await runs.hollowed() : tree;
  const second: Results = new Map(
    hollow === tree || doubted.length < hopeful.length ? await runs.results(withoutChange, jobs, 2) : [],
  );
  if (hollow !== tree) {
    const quiet = await runs.results(hollow, jobs);
    // A test that expects nothing back passes on code that does nothing, but not on code that fails when called.
    const loud = doubted.some((id) => passes(quiet, id))
      ? await runs.results(await runs.broken(runs.sources), jobs)
      : quiet;
    const listed = new Set([...second.keys()].filter(isTest).map((id) => refOf(id).holder));
    for (const [id, result] of quiet)
      if (doubted.includes(id) || !listed.has(refOf(id).holder)) second.set(id, result);
    for (const id of doubted)
      if (!passes(loud, id) && passes(quiet, id)) second.set(id, { id, status: "fail" });
  }
  const again = hopeful.some((id) => !passes(second, id)) ? await secondRun(runs, jobs, now) : now;
  return readTestimony({ now, before, second, again });
}

/** New tests may be rows in data files, which no runner takes. Then the suite is run with only the code put back. */
async function witnessesInData(runs: CheckRuns): Promise<string[]> {
  const { edits, sources, snapshots, trees } = runs;
  const isData = ({ path, after }: Edit): boolean =>
    Boolean(after) &&
    !isCode(path) &&
    !roleOf(path) &&
    !isDocument(path) &&
    !sources.some(({ now }) => mentions(now, path));
  if (!sources.length || !edits.some(isData)) return [];
  const oldCode = await snapshots.graft(
    trees.tree,
    trees.base,
    edits.map(({ path }) => path).filter(isSourcePath),
  );
  return (await findWitnesses(runs, runs.wholeSuite, oldCode)).witnesses;
}

/** The tester's tests are asked first. The coder's own are asked if they speak for a criterion, or no witness is known. */
export async function witnessStage(
  runs: CheckRuns,
  { jobs, accepted, written }: Acceptance,
  known: string[],
): Promise<{ witnesses: string[]; flaky: string[]; failures: Failure[] }> {
  const found = { witnesses: [...known], flaky: [] as string[], failures: [] as Failure[] };
  const hasOwnNumbers = written
    .keys()
    .some((id) => !accepted.has(id) && !runs.before.has(id) && isNumbered(id));
  for (const [index, group] of jobs.entries()) {
    if (!group.length || found.failures.length || (index > 0 && found.witnesses.length && !hasOwnNumbers))
      continue;
    const { witnesses, flaky, vanished } = await findWitnesses(runs, group, await runs.withoutChange());
    const unsteady = flaky.filter((id) => !runs.before.has(id));
    found.witnesses.push(...witnesses);
    found.flaky.push(...flaky);
    found.failures.push(
      ...vanished.map((id) => failureOf(id, "check", undefined)),
      ...unsteady.map((id): Failure => ({
        id,
        kind: accepted.has(id) ? "acceptance" : "new",
        message: "It passes only some of the time.",
      })),
    );
  }
  if (!found.witnesses.length && !found.failures.length) found.witnesses = await witnessesInData(runs);
  return { ...found, witnesses: [...new Set(found.witnesses)] };
}
