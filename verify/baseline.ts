import { hash } from "node:crypto";
import { checksIn, withNeeds } from "../project/components.ts";
import { isTestPath, roleOf, syntaxOf } from "../project/files.ts";
import { runnerNamed } from "../project/languages/index.ts";
import type { Project } from "../project/project.ts";
import { checkIn } from "../project/steps.ts";
import { excerpt } from "../services/sandbox/excerpt.ts";
import { TercetError } from "../state/errors.ts";
import { type Check, describeCheck } from "../state/project.ts";
import { byId, isRed, type TestResult } from "../state/tests.ts";
import type { Checker, Job, JobResult } from "./checker.ts";
import { mentions, MISSING_NAME } from "./findings.ts";
import { unmetNeed } from "./obstacles.ts";

const TIMEOUT_MS = 900_000;
const MAX_FILES_A_JOB = 50;
const ABOUT_THE_BUILD = /compil|\bbuild|syntax error|import error|编译|构建/i;

export type Ran = Job & JobResult;

/** The checks of the user's folder, once it is sure that they would run on the user's own toolchains. */
export async function freezeChecks(project: Project): Promise<Check[]> {
  const { snapshots, spec } = project.parts;
  const files = await snapshots.files(await project.base());
  // A plan for an empty folder is in Python, unless it says otherwise.
  await (await project.commands()).confirmToolchains(files.some(roleOf) ? files : ["app.py"]);
  const components = await project.components();
  const top = components.find(({ dir }) => dir === ".");
  return [
    ...checksIn(components),
    ...spec.checks.map((command) => withNeeds(checkIn(".", "exit", command, "user"), top)),
  ];
}

/** The job that runs these tests again: their files where the runner can single those out, else the whole check. */
export function jobFor(check: Check, tests: TestResult[]): Job {
  const files = [...new Set(tests.map(({ file = "" }) => file))];
  const canSingleOut =
    files.length < MAX_FILES_A_JOB && files.every((path) => runnerNamed(check.runner).takes(path));
  return canSingleOut ? { check, files } : { check };
}

function nameOf(base: string, check: Check): string {
  return `baseline/${hash("sha256", JSON.stringify([base, check.dir, check.command, check.origin])).slice(0, 16)}`;
}

/** Whether these tests of an earlier run still end as they did then. */
async function stillHolds(
  checker: Checker,
  base: string,
  check: Check,
  tests: TestResult[],
): Promise<boolean> {
  if (!tests.length) return true;
  const job = jobFor(check, tests);
  const now = byId((await checker.job(base, job, TIMEOUT_MS, job.files ? 2 : 1)).results);
  return tests.every(({ id, status }) => now.get(id)?.status === status);
}

/** An old failure excuses a new one, so only passes are taken from memory unseen. */
async function baselineOf(checker: Checker, base: string, check: Check): Promise<JobResult> {
  const { record } = checker.project.parts;
  const name = nameOf(base, check);
  let recalled = await record.get<JobResult | false>(name);
  if (recalled === undefined) {
    const kept = await checker.memory.recall(base, check);
    const red = kept?.results.filter(isRed) ?? [];
    recalled =
      (kept && jobFor(check, red).files && (await stillHolds(checker, base, check, red)) && kept) ?? false;
    if (!recalled) await checker.memory.keep(base, check, await checker.job(base, { check }, TIMEOUT_MS));
    await record.put(name, recalled || false);
  }
  return recalled || checker.job(base, { check }, TIMEOUT_MS);
}

/** The project's own checks, on its folder as the run found it. */
export function runBaseline(checker: Checker, base: string, checks: Check[]): Promise<Ran[]> {
  return Array.fromAsync(checks, async (check) => ({ check, ...(await baselineOf(checker, base, check)) }));
}

/**
 * Before a remembered result counts against a change, its test is run on the old tree again. If it ends otherwise, the
 * baseline is run anew. Gives whether it was.
 */
export async function renewIfStale(
  checker: Checker,
  base: string,
  baseline: Ran[],
  ids: string[],
): Promise<boolean> {
  let isStale = false;
  for (const { check, results, isRecalled } of baseline) {
    const doubted = isRecalled ? results.filter(({ id }) => ids.includes(id)) : [];
    if (await stillHolds(checker, base, check, doubted)) continue;
    await checker.memory.keep(base, check, await checker.job(base, { check }, TIMEOUT_MS));
    await checker.project.parts.record.put(nameOf(base, check), false);
    isStale = true;
  }
  return isStale;
}

/** Whether a log that names a file is about a test: the file is one, or the line is in a block of them. */
async function pointsAtTest(log: string, path: string, text: string): Promise<boolean> {
  if (isTestPath(path)) return true;
  const { inlineTests } = await syntaxOf(path, text);
  const lineAt = (offset: number): number => text.slice(0, offset).split("\n").length;
  const places = log.matchAll(new RegExp(`${RegExp.escape(path.split("/").at(-1)!)}:(\\d+)`, "g"));
  return places.some(([, line]) =>
    inlineTests.some(({ from, to }) => lineAt(from) <= Number(line) && Number(line) <= lineAt(to)),
  );
}

/** Why not one test of a check could run, unless that may be the very work that is asked for. */
export async function whyDead(
  checker: Checker,
  base: string,
  { check, results, timedOut }: Ran,
): Promise<TercetError | undefined> {
  const { project } = checker;
  const { spec } = project.parts;
  const red = results.filter(isRed);
  const [first] = red;
  if (!first || results.some(({ status }) => status === "pass")) return undefined;
  using view = await project.view(base);
  const needs = await Array.fromAsync(red, (result) => unmetNeed({ result, check, project: view, spec }));
  if (red.some(({ status }, index) => status !== "error" && !needs[index])) return undefined;

  const { problems } = await project.packages.of(base);
  const said = red.map(({ message }) => message).join("\n");
  const named = view.files.filter((path) => said.includes(path.split("/").at(-1)!) && mentions(said, path));
  const inTests = await Array.fromAsync(named, (path) => pointsAtTest(said, path, view.text(path)));
  const lacksOwnCode = MISSING_NAME.test(said) && inTests.includes(true);
  const isAskedFor =
    named.some((path) => mentions(spec.requirement, path)) ||
    (named.length > 0 && ABOUT_THE_BUILD.test(spec.requirement));
  const [need] = needs;
  if (!problems.length && !timedOut && (isAskedFor || (lacksOwnCode && !need))) return undefined;

  const cause = `The project's tests (${describeCheck(check)}) cannot start: ${excerpt(first.message ?? "", 500)}`;
  const remedy = timedOut
    ? "Raise --check-timeout."
    : need
      ? `I${need.slice(1)}.`
      : (problems[0] ??
        "Install what they need, or set `test` in tercet.toml. If mending this is the task, name the file in the requirement.");
  return new TercetError("toolchain", cause, remedy);
}
