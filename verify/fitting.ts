import { literalsIn } from "../project/tokens.ts";
import type { CheckRuns } from "./check-runs.ts";

/**
 * The values of these tests that the change has newly put into the code, although `given` does not hold them.
 * One short value, or 0 or 1, is chance.
 */
export async function fittedValues(runs: CheckRuns, ids: string[], given: string): Promise<string[]> {
  const results = runs.performed.flatMap((job) => job.results);
  const paths = new Set(results.flatMap(({ id, file }) => (ids.includes(id) && file) || []));
  if (!paths.size) return [];
  const added = await Array.fromAsync(runs.sources, async ({ path, old, now }) => [
    ...new Set(await literalsIn(path, now)).difference(new Set(await literalsIn(path, old))),
  ]);
  const suspects = new Set(added.flat().filter((value) => !/^[01]?$/.test(value) && !given.includes(value)));
  if (!suspects.size) return [];
  using view = await runs.checker.project.view(runs.trees.tree);
  const tested = await Array.fromAsync(paths, (path) => literalsIn(path, view.text(path)));
  const shared = [...suspects.intersection(new Set(tested.flat()))];
  return shared.length > 1 || shared.some((value) => value.length > 3) ? shared : [];
}
