import { isTestPath, syntaxOf } from "../project/files.ts";
import type { Syntax } from "../project/syntax.ts";
import { type Failure, failureOf } from "../state/evidence.ts";
import { declaredName, isRed, isTest, type Results, type TestResult } from "../state/tests.ts";
import type { CheckRuns } from "./check-runs.ts";
import type { Job } from "./checker.ts";
import { mentions } from "./findings.ts";

/** The tests that this run wrote, and how they fare on the candidate. */
export interface Acceptance {
  /** The tester's, then the coder's own. */
  jobs: [Job[], Job[]];
  accepted: Results;
  written: Results;
  failures: Failure[];
  /** Why the tester's files must go back to it. */
  flaw?: string;
}

interface Parsed {
  path: string;
  syntax: Syntax;
}

/** A failure that lies in the test file's own text, and not in the code under test. */
export function faultInTest(
  { id, status, message = "" }: TestResult,
  tests: Parsed[],
  sources: Parsed[],
  canMend: boolean,
): string | undefined {
  const test = tests.find(({ path }) => mentions(`${id} ${message}`, path));
  if (!test || sources.some(({ path }) => mentions(message, path))) return undefined;
  const real = new Set(sources.flatMap(({ syntax }) => syntax.definitions.map(({ name }) => name)));
  const copied = test.syntax.definitions.find(({ name }) => real.has(name) && name !== "main");
  if (copied && canMend)
    return `${test.path} defines ${copied.name} itself, so it does not test the real one.`;
  // An undefined name may be the coder's omission after all, so it goes back to the tester once but never drops a suite.
  const isUndefined =
    canMend && /(Name|Reference)Error|fixture '\w+' not found|Cannot find module '\w/.test(message);
  if (!isUndefined && !(status === "error" && test.syntax.hasErrors)) return undefined;
  return `${id} fails by itself:\n${message}\nImport every name that you use. The code is in ${sources.map(({ path }) => path).join(", ")}.`;
}

/** A new test that is red, or one of the tester's that all skip. */
export function readAcceptance(before: Results, accepted: Results, written: Results): Failure[] {
  const allSkip = [...accepted.values()].every(({ status }) => status === "skip");
  return [...written.values()]
    .filter((result) => !before.has(result.id) && (isRed(result) || (allSkip && accepted.has(result.id))))
    .map((result) => failureOf(result.id, accepted.has(result.id) ? "acceptance" : "new", result));
}

/** The first stage, and the quickest: the tester's files, then any tests that the coder wrote. */
export async function runAcceptance(
  runs: CheckRuns,
  acceptance: string[],
  canMend: boolean,
): Promise<Acceptance> {
  const { tree } = runs.trees;
  const parsed = (edits: { path: string; now: string }[]): Promise<Parsed[]> =>
    Array.fromAsync(edits, async ({ path, now }) => ({ path, syntax: await syntaxOf(path, now) }));
  const theirs = await runs.jobsFor(acceptance);
  const files = theirs.flatMap((job) => job.files ?? []);
  const tests = await parsed(runs.edits.filter(({ path }) => files.includes(path)));
  const stage: Acceptance = { jobs: [theirs, []], accepted: new Map(), written: new Map(), failures: [] };
  const idle = tests.find(({ syntax }) => syntax.tests.length && !syntax.asserts && !syntax.hasErrors);
  if (idle) return { ...stage, flaw: `${idle.path} asserts nothing.` };

  const accepted = await runs.results(tree, theirs);
  const sources = await parsed(runs.sources);
  const flaw = [...accepted.values()]
    .filter(isRed)
    .map((result) => faultInTest(result, tests, sources, canMend))
    .find(Boolean);
  if (flaw) return { ...stage, flaw };
  const ranNothing = theirs.length > 0 && !accepted.size;
  if (ranNothing && ![...(await runs.results(await runs.hollowed(), theirs)).keys()].some(isTest))
    return {
      ...stage,
      flaw: `The runner finds no test in ${files.join(", ")}, or leaves them all out. It is run as: ${theirs[0]!.check.command}`,
    };

  const ownFiles = runs.edits.filter(
    ({ path, after }) => after && isTestPath(path) && !acceptance.includes(path),
  );
  const own = await runs.jobsFor(
    [...ownFiles, ...(await runs.withChangedInlineTests())].map(({ path }) => path),
  );
  const written = new Map([...(await runs.results(tree, own)), ...accepted]);
  const failures = readAcceptance(runs.before, accepted, written);
  if (ranNothing)
    failures.push({
      id: "(no test ran)",
      kind: "check",
      message: "The process ended before any test reported. Does the code exit on import?",
    });
  return { jobs: [theirs, own], accepted, written, failures };
}

/** `stage`, with the new tests that only the whole suite showed, as a base class in a helper file gives them. */
export function withInherited(runs: CheckRuns, stage: Acceptance, now: Results): Acceptance {
  const words = new Set(
    runs.edits.filter(({ path }) => isTestPath(path)).flatMap((edit) => edit.now.match(/\w+/g) ?? []),
  );
  const inherited = [...now].filter(
    ([id]) => !runs.before.has(id) && !stage.written.has(id) && words.has(declaredName(id)),
  );
  const [theirs, own] = stage.jobs;
  return {
    ...stage,
    jobs: [theirs, [...own, ...runs.jobsWith(inherited.map(([id]) => id))]],
    written: new Map([...stage.written, ...inherited]),
  };
}
