import { basename, extname } from "node:path";
import type { Failure, TestResult } from "../state/evidence.ts";
import type { GuardReport } from "./guard.ts";
import { fileOf, isRed, passes, type Results, type Trial } from "./trial.ts";
import { findFlakes } from "./witness.ts";

const NO_SERVICE =
  /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|Connection ?refused|could not connect|Network is unreachable|name resolution/i;

export interface Comparison {
  now: Results;
  failures: Failure[];
  witnesses: string[];
  oldFailures: string[];
  flaky: string[];
}

export function failureOf(id: string, kind: Failure["kind"], result: TestResult | undefined): Failure {
  const message = !result
    ? "This test no longer runs."
    : result.status === "skip"
      ? `Skipped: ${result.message}`
      : result.message;
  return { id, kind, message: message ?? "" };
}

/** Runs the frozen checks in full and sets each result beside the baseline's. `written` are the new tests' results. */
export async function compareWithBaseline(
  trial: Trial,
  guard: GuardReport,
  goals: string[],
  written: Results,
): Promise<Comparison> {
  const { before, checks } = trial;
  const everything = checks.map((check) => ({ check }));
  const now = await trial.results(trial.tree, everything);
  if (guard.extended.length) {
    const withOriginals = await trial.graft(trial.tree, trial.base, guard.extended);
    const original = await trial.results(
      withOriginals,
      everything.filter(({ check }) => check.origin !== "lint"),
    );
    for (const [id, result] of original) if (isRed(result) && passes(now, id)) now.set(id, result);
  }

  // A test that a waived file held may be gone; the waiver then stands or falls with the review.
  const isWaived = (id: string): boolean => {
    const name =
      id
        .split(/::| > /)
        .at(-1)
        ?.replace(/[[(/].*| #\d+$/, "") ?? id;
    return (
      !now.has(id) &&
      guard.waivers.some((waiver) => waiver.name === fileOf(id) || waiver.before.includes(name))
    );
  };
  const hadLoadError = [...before.values()].some(({ status }) => status === "error");
  const wasRed = (id: string): boolean =>
    isRed(before.get(id)) || (hadLoadError && !before.has(id) && !written.has(id));
  const originOf = (id: string): string | undefined => checks.find((check) => check.command === id)?.origin;
  const broke = [...before.keys()].filter((id) => passes(before, id) && !passes(now, id) && !isWaived(id));
  const fixed = [...now.keys()].filter(
    (id) => passes(now, id) && wasRed(id) && (originOf(id) !== "lint" || goals.includes(id)),
  );
  const flaky = await findFlakes(
    trial,
    [...broke.filter((id) => now.get(id)?.status === "fail"), ...fixed],
    now,
  );
  const isFlaky = new Set(flaky);

  const failures = new Map<string, Failure>();
  const fail = (id: string, kind: Failure["kind"]): void => {
    if (!failures.has(id)) failures.set(id, failureOf(id, kind, now.get(id)));
  };
  const oldFailures: string[] = [];
  for (const [id, result] of now) {
    if (!isRed(result)) continue;
    if (originOf(id) === "user") fail(id, "check");
    else if (goals.includes(id)) fail(id, "goal");
    else if (isRed(before.get(id))) oldFailures.push(id);
    else if (!before.has(id) && !written.has(id)) fail(id, "new");
  }
  for (const id of broke) if (!isFlaky.has(id)) fail(id, "regression");
  // A red test that is now skipped or gone has been hidden, not fixed.
  for (const [id, { status }] of before) {
    if (
      status === "fail" &&
      !isWaived(id) &&
      (now.get(id)?.status === "skip" || (!now.has(id) && id.includes("::")))
    )
      fail(id, "regression");
  }
  return {
    now,
    failures: [...failures.values()],
    witnesses: fixed.filter((id) => !isFlaky.has(id)),
    oldFailures,
    flaky,
  };
}

/** A test file about the changed code in which nothing could run, or a whole runner that could not. */
export function blindSpot(
  trial: Trial,
  now: Results,
  textOf: (path: string) => string,
): TestResult | undefined {
  const stems = trial.sources.map(({ path }) => basename(path, extname(path)));
  const withPasses = new Set([...now.keys()].filter((id) => passes(now, id)).map(fileOf));
  const isAbout = (path: string): boolean => {
    const words = new Set(
      `${path} ${basename(path).replace(/_?test_?/, " ")} ${textOf(path)}`.match(/[\w-]+/g),
    );
    return stems.some((stem) => words.has(stem));
  };
  const deadRunner = trial.performed.find(
    ({ check, files, results }) =>
      check.origin === "tests" &&
      !files &&
      results.length &&
      results.every(({ status }) => status === "error"),
  );
  const couldNotRun = ({ status, message = "" }: TestResult): boolean =>
    status === "error" || status === "skip" || NO_SERVICE.test(message);
  return (
    deadRunner?.results[0] ??
    [...now.values()].find(
      (result) => !withPasses.has(fileOf(result.id)) && couldNotRun(result) && isAbout(fileOf(result.id)),
    )
  );
}
