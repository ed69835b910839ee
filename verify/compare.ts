import { type Failure, failureOf } from "../state/evidence.ts";
import { declaredName, isRed, isTest, passes, refOf, type Results } from "../state/tests.ts";
import { newFindings } from "./findings.ts";

/** The whole suite's results on both trees, and what else bears on reading them. */
export interface Suites {
  before: Results;
  now: Results;
  /** The results of the tests that this run wrote. */
  written: Results;
  /** The ids of checks that must pass outright, and of those that are linters. */
  required: string[];
  linters: string[];
  goals: string[];
  /** The files whose tests may go, each with the tests that it declared. */
  waivers: { name: string; tests: string[] }[];
  changed: string[];
  /** Those of them that only gained lines, with their old text. */
  extended?: { path: string; old: string }[];
}

export interface Comparison {
  failures: Failure[];
  witnesses: string[];
  oldFailures: string[];
}

/** The tests that are gone for a reason: a waived file held them, or their names are computed and others took their place. */
function excused({ before, now, waivers, changed, extended = [] }: Suites): Set<string> {
  const counted = (results: Results): Map<string, string[]> =>
    Map.groupBy(
      [...results.keys()].filter((id) => passes(results, id)),
      (id) => refOf(id).holder,
    );
  const [was, is] = [counted(before), counted(now)];
  const isExcused = (id: string): boolean => {
    const [{ holder }, file] = [refOf(id), before.get(id)?.file];
    if (waivers.some(({ name, tests }) => (file ? name === file : tests.includes(declaredName(id)))))
      return true;
    const isRenamed = passes(before, id) && (is.get(holder)?.length ?? 0) >= (was.get(holder)?.length ?? 0);
    const isComputed = extended.some(
      ({ path, old }) => path === file && !old.includes(refOf(id).names.at(-1) ?? ""),
    );
    return isRenamed && file !== undefined && (isComputed || !changed.includes(file));
  };
  return new Set([...before.keys()].filter((id) => !now.has(id) && isExcused(id)));
}

/** The user's tests that changed sides, and so must be run again before they are believed. */
export function flipsIn(suites: Suites): { broke: string[]; fixed: string[] } {
  const { before, now, written, linters, goals } = suites;
  const hadLoadError = [...before.values()].some(({ status }) => status === "error");
  const wasRed = (id: string): boolean =>
    isRed(before.get(id)) || (hadLoadError && !before.has(id) && !written.has(id));
  const gone = excused(suites);
  return {
    broke: [...before.keys()].filter((id) => passes(before, id) && !passes(now, id) && !gone.has(id)),
    fixed: [...now.keys()].filter(
      (id) => passes(now, id) && wasRed(id) && (!linters.includes(id) || goals.includes(id)),
    ),
  };
}

/** Sets each result beside the baseline's. A flaky test is neither a regression nor a witness. */
export function compareSuites(suites: Suites, flaky: string[]): Comparison {
  const { before, now, written, required, goals } = suites;
  const { broke, fixed } = flipsIn(suites);
  const failures = new Map<string, Failure>();
  const fail = (id: string, kind: Failure["kind"], message?: string): void =>
    void failures.getOrInsert(id, { ...failureOf(id, kind, now.get(id)), ...(message && { message }) });
  const oldFailures: string[] = [];

  for (const [id, result] of now) {
    const old = before.get(id);
    if (!isRed(result) || flaky.includes(id)) continue;
    const added = isRed(old) ? newFindings(old?.findings, result.findings) : [];
    if (required.includes(id)) fail(id, "check");
    else if (goals.includes(id) || (!old && goals.includes(refOf(id).holder))) fail(id, "goal");
    else if (added.length)
      fail(id, "regression", `It failed before too, but not with:\n${added.slice(0, 10).join("\n")}`);
    else if (isRed(old)) oldFailures.push(id);
    else if (old) fail(id, "regression");
    else if (!isRed(written.get(id))) fail(id, "new");
  }
  for (const id of broke) if (!flaky.includes(id)) fail(id, "regression");
  // A red test that is now skipped or gone has been hidden, not fixed.
  const gone = excused(suites);
  for (const [id, { status }] of before) {
    const isHidden = now.get(id)?.status === "skip" || (!now.has(id) && isTest(id) && !gone.has(id));
    if (status === "fail" && isHidden) fail(id, "regression");
  }
  return {
    failures: [...failures.values()],
    witnesses: fixed.filter((id) => !flaky.includes(id)),
    oldFailures,
  };
}
