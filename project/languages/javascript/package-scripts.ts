import { z } from "zod";
import { TercetError } from "../../../state/errors.ts";
import type { Check } from "../../../state/evidence.ts";
import { shellWords } from "../../../services/process.ts";
import { lintCheck, type ProjectView, testCheck } from "../../runner.ts";

export const JS_TEST = /(^|\/)(([^/]*[._-])?(test|spec)|test-[^/]*|(tests?|__tests__)\/[^/]*)\.[cm]?[jt]sx?$/;
export const JS_MISSING = { pattern: /: not found$/m, install: "npm install (or pnpm or yarn)" };
const FRAMEWORK = /\b(vitest|jest|mocha)(?![\w/-])|\s--test(?![\w-])/;

const names = z.record(z.string(), z.string()).catch({});
const Manifest = z.object({
  type: z.string().optional(),
  scripts: names,
  dependencies: names,
  devDependencies: names,
});

export function manifestOf(project: ProjectView): z.output<typeof Manifest> {
  try {
    return Manifest.parse(JSON.parse(project.text("package.json").trim() || "{}"));
  } catch {
    throw new TercetError("input", "package.json is not valid JSON", "Correct it and try again.");
  }
}

/** A script with its pre-script and the scripts that it calls written out, so that it can be frozen as text. */
function expand(scripts: Record<string, string>, name: string, depth: number = 0): string {
  const body = (scripts[name] ?? "").replace(
    /\b(?:npm|pnpm|yarn)(?: run)? ([\w:.-]+)(?: --(?= |$))?/g,
    (call, other: string) => (scripts[other] && depth < 5 ? expand(scripts, other, depth + 1) : call),
  );
  return scripts[`pre${name}`] ? `${expand(scripts, `pre${name}`, depth + 1)} && ${body}` : body;
}

/** Yarn's Plug'n'Play has no `node_modules/.bin`, so its programs start through yarn. */
function launcher(project: ProjectView): string {
  const isPnp =
    project.text("yarn.lock").includes("__metadata") &&
    !/nodeLinker: *["']?(node-modules|pnpm)/.test(project.text(".yarnrc.yml"));
  return isPnp ? "yarn " : "";
}

/** The package's test script if it starts `program`, or the bare program if it is only a dependency. */
export function detectScript(project: ProjectView, runner: string, program: RegExp): Check[] {
  const { scripts, dependencies, devDependencies } = manifestOf(project);
  const script = expand(scripts, "test");
  const isDependency = runner in { ...dependencies, ...devDependencies };
  if (!program.test(script) && (!isDependency || FRAMEWORK.test(script) || hasOtherScript(project)))
    return [];
  const command = (program.test(script) ? script : runner).replace(
    /(^|&& *)(?=vitest|jest|mocha|node)/g,
    `$1${launcher(project)}`,
  );
  return project.files.some((path) => JS_TEST.test(path)) || isDependency ? [testCheck(runner, command)] : [];
}

export function hasOtherScript(project: ProjectView): boolean {
  const script = expand(manifestOf(project).scripts, "test");
  return script !== "" && !FRAMEWORK.test(script) && !script.includes("no test specified");
}

/** Checks that go by exit code: the type check, the linter, and a test script whose framework is unknown. */
export function scriptChecks(project: ProjectView): Check[] {
  const { scripts } = manifestOf(project);
  const linters = ["typecheck", "type-check", "check-types", "lint"].filter((name) => scripts[name]);
  return [
    ...(hasOtherScript(project) ? [testCheck("exit", expand(scripts, "test"))] : []),
    ...linters.map((name) => lintCheck(launcher(project) ? `yarn run ${name}` : expand(scripts, name))),
  ];
}

/** Adds reporter flags to each step that starts `program`. For given files, those replace the step's own. */
export function withFlags(
  command: string,
  program: RegExp,
  flags: (report: string) => string,
  files?: string[],
): string {
  const steps = command.split("&&").map((step, index) => {
    const match = program.exec(step);
    if (!match) return { step, isRunner: false };
    const end = match.index + match[0].length;
    const rest = step.slice(end).replace(/ --(watch(All)?|bail|forceExit=false)(?= |$)/g, "");
    // A word that follows a flag may be its value; any other word names tests.
    const own = files ? rest.replace(/(?<! --?[\w-]+) +[^-\s]\S*| +\S*\*\S*/g, "") : rest;
    const named = shellWords((files ?? []).map((path) => `./${path}`));
    return {
      step: `${step.slice(0, end)} ${flags(`"$TERCET_OUT/report${index}"`)}${own} ${named}`,
      isRunner: true,
    };
  });
  const needed = files ? steps.slice(0, steps.findIndex(({ isRunner }) => isRunner) + 1) : steps;
  return needed.map(({ step }) => step).join("&&");
}
