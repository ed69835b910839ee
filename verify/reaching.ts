import type { Check } from "../state/project.ts";
import { isRed, type TestResult } from "../state/tests.ts";
import { runBaseline } from "./baseline.ts";
import type { Checker } from "./checker.ts";
import { reaches } from "./obstacles.ts";

/** The user's tests that fail before any change, and can reach one of `paths`. */
export async function failingNear(
  checker: Checker,
  base: string,
  checks: Check[],
  paths: string[],
): Promise<TestResult[]> {
  const red = (await runBaseline(checker, base, checks))
    .filter(({ check }) => check.origin !== "lint")
    .flatMap(({ check, results }) => results.filter(isRed).map((result) => ({ check, result })));
  if (!red.length) return [];
  using project = await checker.project.view(base);
  const { spec } = checker.project.parts;
  const near = await Array.fromAsync(
    Map.groupBy(red, ({ check, result }) => result.file ?? check).values(),
    async (group) =>
      (await reaches({ ...group[0]!, project, spec }, paths)) ? group.map(({ result }) => result) : [],
  );
  return near.flat();
}
