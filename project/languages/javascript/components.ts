import { join } from "node:path";
import { TercetError } from "../../../state/errors.ts";
import type { Check, Component } from "../../../state/project.ts";
import type { Runner } from "../../runner.ts";
import { checkIn, checksOf, type Expansion } from "../../steps.ts";
import { foldersWith, ownerOf, type ProjectView } from "../../view.ts";
import { JS_TEST } from "./command.ts";
import { jest, vitest } from "./jest.ts";
import { dependenciesOf, type Manifest, parseManifest } from "./manifest.ts";
import { mocha } from "./mocha.ts";
import { nodeTest } from "./node-test.ts";

export const RUNNERS: Runner[] = [vitest, jest, mocha, nodeTest];
const LINT_SCRIPTS = ["typecheck", "type-check", "check-types", "lint"];

function manifestIn(project: ProjectView, dir: string): Manifest {
  const path = join(dir, "package.json");
  try {
    return parseManifest(project.text(path));
  } catch {
    throw new TercetError("input", `${path} is not valid JSON`, "Correct it and try again.");
  }
}

/** What `npm run NAME` stands for, so that it can be frozen as text. */
function expand(
  project: ProjectView,
  [program = "", ...words]: string[],
  dir: string,
): Expansion[] | undefined {
  const [name = "", ...rest] = words[0] === "run" ? words.slice(1) : words;
  const { scripts } = manifestIn(project, dir);
  if (!["npm", "pnpm", "yarn"].includes(program) || !scripts[name]) return undefined;
  const line = [scripts[name], ...rest.filter((word) => word !== "--")].join(" ");
  return [scripts[`pre${name}`] ?? [], line]
    .flat()
    .map((each) => ({ line: each, dir, isLint: LINT_SCRIPTS.includes(name) }));
}

async function checksFor(project: ProjectView, dir: string, tests: string[]): Promise<Check[]> {
  const manifest = manifestIn(project, dir);
  const reader = {
    runners: RUNNERS,
    expand: (words: string[], inner: string) => expand(project, words, inner),
  };
  const script = (name: string): Promise<Check[]> => checksOf({ line: `npm run ${name}`, dir }, reader);
  const linters = (
    await Promise.all(LINT_SCRIPTS.filter((name) => manifest.scripts[name]).map(script))
  ).flat();
  if (manifest.scripts.test && !manifest.scripts.test.includes("no test specified"))
    return [...(await script("test")), ...linters];
  const installed = RUNNERS.find(({ name }) => name in dependenciesOf(manifest));
  if (installed) return [checkIn(dir, installed.name, installed.name), ...linters];
  const isBare = tests.some((path) => project.text(path).includes("node:test"));
  return [...(isBare ? [checkIn(dir, nodeTest.name, "node --test")] : []), ...linters];
}

export function components(project: ProjectView): Promise<Component[]> {
  const dirs = foldersWith(project, "package.json");
  const places = [...new Set([...dirs, "."])].map((dir) => ({ dir }));
  const tests = Map.groupBy(
    project.files.filter((path) => JS_TEST.test(path)),
    (path) => ownerOf(path, places)?.dir,
  );
  const wanted = places.filter(({ dir }) => tests.has(dir) || dirs.includes(dir));
  return Array.fromAsync(wanted, async ({ dir }) => ({
    dir,
    language: "javascript",
    checks: await checksFor(project, dir, tests.get(dir) ?? []),
  }));
}
