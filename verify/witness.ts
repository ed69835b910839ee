import { isTestPath } from "../services/workspace/paths.ts";
import type { Job } from "./checker.ts";
import { passes, type Results, type Trial } from "./trial.ts";

const MISSING_NAME =
  /AttributeError|ImportError|ModuleNotFound|is not a (function|constructor)|is not defined|Cannot find/;

export interface Testimony {
  witnesses: string[];
  flaky: string[];
  /** Tests that the files hold and that never reported on the candidate, as when it exits half way. */
  vanished: string[];
}

/** Which newly written tests show the change at work: they pass with it, twice, and do not without it. */
export async function crossExamine(trial: Trial, jobs: Job[], now: Results): Promise<Testimony> {
  const testPaths = trial.changes.map((change) => change.path).filter(isTestPath);
  const withoutChange = await trial.graft(trial.base, trial.tree, testPaths);
  const before = await trial.results(withoutChange, jobs);
  let witnesses = [...now.keys()].filter((id) => passes(now, id) && !passes(before, id));

  // Failing for want of a file or a name shows only that the test mentions it.
  const isWeak = (id: string): boolean =>
    before.get(id)?.status !== "fail" || MISSING_NAME.test(before.get(id)?.message ?? "");
  const needsProbe =
    trial.sources.length > 0 && (trial.sources.some((change) => !change.before) || witnesses.every(isWeak));
  const second = await (needsProbe
    ? trial.results(await trial.hollowTree(), jobs)
    : trial.results(withoutChange, jobs, 2));
  witnesses = witnesses.filter((id) => !passes(second, id));

  const again = witnesses.length ? await trial.results(trial.tree, jobs, 2) : now;
  const flaky = [...now.keys()].filter((id) => passes(now, id) && !passes(again, id));
  // Generated cases may be named after values that the hollow code does not give.
  const declared = [...before.values(), ...second.values()].filter(
    ({ id, status }) => status !== "error" && id.includes("::"),
  );
  const isShort = new Set(declared.map(({ id }) => id)).size > now.size;
  return {
    witnesses: witnesses.filter((id) => passes(again, id)),
    flaky,
    vanished: isShort
      ? [...new Set(declared.map(({ id }) => id))].filter(
          (id) => !now.has(id) && !/[[/]/.test(id.split("::").at(-1) ?? ""),
        )
      : [],
  };
}

/** Of the user's tests that flipped, those that do not flip the same way when both trees are run again. */
export async function findFlakes(trial: Trial, flipped: string[], now: Results): Promise<string[]> {
  const isSlow = trial.performed.some((job) => job.timedOut);
  const jobs = isSlow ? [] : trial.jobsWith(flipped);
  if (!jobs.length) return [];
  const { before } = trial;
  const beforeAgain = await trial.results(trial.base, jobs, 2);
  const nowAgain = await trial.results(trial.tree, jobs, 2);
  const wavers = (first: Results, second: Results, id: string): boolean =>
    first.has(id) && second.has(id) && passes(first, id) !== passes(second, id);
  const unsteady = flipped.filter((id) => wavers(before, beforeAgain, id) || wavers(now, nowAgain, id));
  if (!unsteady.length || jobs.every((job) => !job.files)) return unsteady;

  // A test that passes alone may still fail every time in the whole suite, so the whole suite decides.
  const whole = jobs.map(({ check }) => ({ check }));
  const [beforeWhole, nowWhole] = [
    await trial.results(trial.base, whole, 2),
    await trial.results(trial.tree, whole, 2),
  ];
  return unsteady.filter(
    (id) => wavers(before, beforeAgain, id) || wavers(before, beforeWhole, id) || wavers(now, nowWhole, id),
  );
}
