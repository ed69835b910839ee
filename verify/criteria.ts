import { isSourcePath, loadedBy } from "../project/files.ts";
import type { Evidence } from "../state/evidence.ts";
import { numberedCriteria, type Plan } from "../state/plan.ts";
import { passes, passing, refOf, type Results } from "../state/tests.ts";
import type { CheckRuns } from "./check-runs.ts";
import type { Job } from "./checker.ts";

const MAX_LISTED = 12;
const MAX_BLANKED_FILES = 100;
/** The planner is asked to begin such a criterion with "Still". */
const STAYS =
  /\b(still|unchanged|unaffected|stays?|remains?|keeps?|kept|continues?|preserve[sd]?|existing|as (before|it was|they were)|same as|(does|do) not change)\b|仍|不变|保持|保留|不受影响|照旧|原有|现有/i;

type Criterion = Evidence["criteria"][number];

/** `test_c2_adds`, `c2 adds` and `TestC2Adds` carry the number 2. */
function carries(text: string, number: number | string = "\\d+"): boolean {
  return new RegExp(`(^|[^a-zA-Z]|[a-z](?=C))[cC]${number}(?!\\d)`).test(text);
}

export function isNumbered(id: string, number?: number): boolean {
  return carries(refOf(id).names.join(" "), number);
}

/** Each criterion with the passing tests that this run wrote for it. An earlier run's numbers were for other criteria. */
export function numberedTests(plan: Plan, before: Results, written: Results): Criterion[] {
  const fresh = passing(written).filter((id) => !before.has(id));
  return numberedCriteria(plan).map((text, index) => ({
    text,
    tests: fresh.filter((id) => isNumbered(id, index + 1)),
  }));
}

/** The results of `jobs` once every function that was changed, or that their files import, fails when it is called. */
async function withoutCode(runs: CheckRuns, jobs: Job[]): Promise<Results> {
  using view = await runs.checker.project.view(runs.trees.tree);
  const loaded = await Array.fromAsync(
    jobs.flatMap(({ files = [] }) => files),
    (path) => loadedBy(path, view),
  );
  const paths = new Set([
    ...runs.sources.map(({ path }) => path),
    ...loaded.flatMap((each) => [...(each ?? [])]),
  ]);
  const files = [...paths].filter(isSourcePath).slice(0, MAX_BLANKED_FILES);
  return await runs.results(
    await runs.broken(files.map((path) => ({ path, old: "", now: view.text(path) }))),
    jobs,
  );
}

export interface Testified {
  /** The jobs of the tests that this run wrote, and their results. */
  jobs: Job[];
  written: Results;
  witnesses: string[];
  /** The witnesses that are the user's own. */
  goals: string[];
  /** The text of the tester's files. */
  source: string;
}

/** Part 2 of the PASS rule: which criteria have a test of their own that bears them out. */
export async function findCriteria(
  runs: CheckRuns,
  plan: Plan,
  { jobs, written, witnesses, goals, source }: Testified,
): Promise<Criterion[]> {
  const criteria = numberedTests(plan, runs.before, written);
  const isAnyNumbered = criteria.some(({ tests }) => tests.length);
  const standIns = (number: number): string[] => {
    // A runner may report a whole program as one test, and the numbers are then only in its text.
    if (criteria.length === 1 || (!isAnyNumbered && carries(source, number))) return witnesses;
    return goals.length >= criteria.length ? goals : [];
  };
  const added = runs.sources.filter(({ before }) => !before);
  let blanked: Promise<Results> | undefined;
  return Array.fromAsync(criteria, async ({ text, tests }, index): Promise<Criterion> => {
    const proving = [tests.filter((id) => witnesses.includes(id)), standIns(index + 1)].find(
      (ids) => ids.length,
    );
    if (proving) return { text, tests: proving.slice(0, MAX_LISTED) };
    // A test that expects an error passes while the program is missing, and not once it is there and does nothing.
    const hollow = tests.length ? await runs.results(await runs.hollowed(added), jobs) : written;
    const results = tests.length && STAYS.test(text) ? await (blanked ??= withoutCode(runs, jobs)) : written;
    const holding = tests.filter((id) => !passes(hollow, id) || !passes(results, id));
    return {
      text,
      tests: holding.slice(0, MAX_LISTED),
      ...(!holding.length && tests.length && { weak: tests.slice(0, MAX_LISTED) }),
    };
  });
}
