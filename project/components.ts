import { join, relative } from "node:path";
import { isInside } from "../services/workspace/paths.ts";
import type { Check, Component, Needs } from "../state/project.ts";
import { type Configured, readConfig } from "./config.ts";
import { languageOf } from "./files.ts";
import { LANGUAGES, RUNNERS, runnerNamed } from "./languages/index.ts";
import { checkIn, checksOf, type LineReader } from "./steps.ts";
import { ownerOf, type ProjectView } from "./view.ts";

/** `check`, with what its component needs. */
export function withNeeds(check: Check, { setup, env, envFiles, services }: Needs = {}): Check {
  return {
    ...check,
    ...(setup && { setup: check.setup ? `${setup} && ${check.setup}` : setup }),
    ...(env && { env: { ...check.env, ...env } }),
    ...(envFiles && { envFiles }),
    ...(services && { services }),
  };
}

async function configure(
  given: Configured,
  detected: Component[],
  project: ProjectView,
): Promise<Component[]> {
  const { dir, test, checks: linters, setup, env, env_files, services } = given;
  const needs: Needs = { setup, env, services, envFiles: env_files?.map((path) => join(dir, path)) };
  const isKept = ({ origin }: Check): boolean => !(origin === "lint" ? linters : test);
  const expand: LineReader["expand"] = (words, inner) =>
    LANGUAGES.map((language) => language.expand?.(words, inner, project)).find(Boolean);
  const own = [
    ...(test ? await checksOf({ line: test, dir }, { runners: RUNNERS, expand }) : []),
    ...(linters ?? []).map((command) => checkIn(dir, "exit", command, "lint")),
  ];
  const [first = { dir, checks: [] }, ...others] = detected.map((found) => ({
    ...found,
    checks: found.checks.filter(isKept),
  }));
  return [{ ...first, checks: [...own, ...first.checks] }, ...others].map((component) => ({
    ...component,
    ...needs,
    checks: component.checks.map((check) => withNeeds(check, needs)),
  }));
}

/** What the languages detect, with the project's own file laid over it. */
export async function findComponents(project: ProjectView, config: string): Promise<Component[]> {
  const holds = (dir: string): boolean => dir === "." || project.within(dir).files.length > 0;
  const configured = await readConfig(config, holds);
  const detected = (await Promise.all(LANGUAGES.map((language) => language.components(project)))).flat();
  const hasOwnTests = ({ dir }: Component): boolean =>
    detected.some(
      (other) => other.language && other.dir === dir && other.checks.some(({ origin }) => origin === "tests"),
    );
  // A command of no language, such as `make test`, mostly wraps a runner that a language has found.
  const needed = detected.filter((component) => component.language || !hasOwnTests(component));
  const components = needed.filter(({ dir }) => !configured.some((given) => given.dir === dir));
  for (const given of configured)
    components.push(
      ...(await configure(
        given,
        needed.filter(({ dir }) => dir === given.dir),
        project,
      )),
    );
  return components;
}

/** Every check once, although a workspace's script and its package may both name it. */
export function checksIn(components: Component[]): Check[] {
  const checks = components.flatMap((component) => component.checks);
  return [...Map.groupBy(checks, ({ dir, command }) => `${dir} ${command}`).values()].map((same) =>
    same.at(-1)!,
  );
}

export function componentOf(path: string, components: Component[]): Component | undefined {
  const language = languageOf(path)?.name;
  return (
    ownerOf(
      path,
      components.filter((component) => component.language === language),
    ) ?? ownerOf(path, components)
  );
}

/** The check that runs a test file: one of the project's own, or else one that its language infers. */
export async function checkFor(
  path: string,
  frozen: Check[],
  components: Component[],
  project: ProjectView,
): Promise<Check | undefined> {
  const language = languageOf(path);
  const component = componentOf(path, components);
  const tests = frozen
    .filter(({ origin, dir = "." }) => origin === "tests" && isInside(dir, path))
    .map((check) => ({ check, dir: check.dir ?? "." }));
  const taker = ownerOf(
    path,
    tests.filter(({ check, dir }) => runnerNamed(check.runner).takes(relative(dir, path))),
  );
  // A command of no known runner is the only judge of the files in its folder.
  const unknown = ownerOf(
    path,
    tests.filter(({ check }) => check.runner === "exit"),
  );
  const own = ownerOf(path, [taker ?? [], unknown ?? []].flat());
  if (own) return own.check;
  const dir = component?.language === language?.name ? (component?.dir ?? ".") : ".";
  const inferred = await language?.infer(relative(dir, path), project.within(dir));
  return inferred && withNeeds({ ...inferred, ...(dir !== "." && { dir }) }, component);
}
