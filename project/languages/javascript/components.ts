import { join } from "node:path";
import { shellWords } from "../../../services/process.ts";
import { TercetError } from "../../../state/errors.ts";
import type { Check, Component } from "../../../state/project.ts";
import type { Runner } from "../../runner.ts";
import { stepsOf } from "../../shell-line.ts";
import { checkIn, checksOf } from "../../steps.ts";
import { ownerOf, type ProjectView } from "../../view.ts";
import { buildFor } from "./builds.ts";
import { isTestFile } from "./command.ts";
import { isUnderPlugNPlay } from "./managers.ts";
import { dependenciesOf, parseManifest } from "./manifest.ts";
import { nodeTest, RUNNERS } from "./runners.ts";
import { expand, LINT_SCRIPT, LINT_SCRIPTS, testScriptOf, wordsForMembers } from "./scripts.ts";
import { membersOf, type Package, packagesOf } from "./workspace.ts";

const isCheck = (script: string): boolean => /^test(:|$)/.test(script) || LINT_SCRIPT.test(script);
/** Marks a step such as `pnpm -r test`, which is then replaced by each package's own checks. */
const IN_MEMBERS: Runner = {
  ...nodeTest,
  name: "members",
  starts: (words) => wordsForMembers(words).some(isCheck),
};

function after(setup: string | undefined, check: Check): Check {
  return setup ? { ...check, setup: check.setup ? `${setup} && ${check.setup}` : setup } : check;
}

async function checksOfScript(project: ProjectView, { dir }: Package, name: string): Promise<Check[]> {
  const checks = await checksOf(
    { line: `npm run ${name}`, dir, isLint: LINT_SCRIPT.test(name) },
    { runners: [IN_MEMBERS, ...RUNNERS], expand: (words, inner) => expand(words, inner, project) },
  );
  const spread = await Array.fromAsync(checks, async (check) => {
    if (check.runner !== IN_MEMBERS.name) return check;
    const [step] = await stepsOf(check.command);
    const names = wordsForMembers(step!.words.map(({ value }) => value)).filter(isCheck);
    const members = membersOf(project, dir).filter((member) => member.dir !== dir);
    const calls = members.flatMap((member) =>
      names
        .filter((script) =>
          script === "test" ? testScriptOf(member.manifest) : member.manifest.scripts[script],
        )
        .map((script) => checksOfScript(project, member, script)),
    );
    // The tool knows of tasks that no manifest shows.
    if (!calls.length)
      return {
        ...check,
        runner: "exit",
        origin: names.every((each) => LINT_SCRIPT.test(each)) ? "lint" : "tests",
      } as const;
    const setup = check.setup && `(cd "$TERCET_TOP"/${shellWords([check.dir ?? "."])} && ${check.setup})`;
    return (await Promise.all(calls)).flat().map((own) => after(setup, own));
  });
  return spread.flat();
}

/** With no script to go by, only a runner that the manifest or the tests themselves name will do. */
function withoutScript(project: ProjectView, { dir, manifest }: Package, tests: string[]): Check[] {
  const declared = RUNNERS.find(({ name }) => name in dependenciesOf(manifest));
  if (declared) return [checkIn(dir, declared.name, declared.name)];
  return tests.some((path) => project.text(path).includes("node:test"))
    ? [checkIn(dir, nodeTest.name, "node --test")]
    : [];
}

/** Under Plug'n'Play, only what Yarn starts can find a package or its programs. */
function throughYarn(check: Check, project: ProjectView): Check {
  if (!isUnderPlugNPlay(project, check.dir ?? ".")) return check;
  const inShell = (line: string): string => shellWords(["yarn", "exec", "sh", "-c", line]);
  const command = check.runner === "exit" ? inShell(check.command) : `yarn exec env ${check.command}`;
  return { ...check, command, ...(check.setup && { setup: inShell(check.setup) }) };
}

function confirmManifest(project: ProjectView, { dir }: Package): void {
  const path = join(dir, "package.json");
  try {
    parseManifest(project.text(path));
  } catch {
    throw new TercetError("input", `${path} is not valid JSON`, "Correct it and try again.");
  }
}

export async function components(project: ProjectView): Promise<Component[]> {
  const found = packagesOf(project);
  const top: Package = { dir: ".", root: ".", manifest: parseManifest(""), isAside: false };
  const places = found[0]?.dir === "." ? found : [top, ...found];
  const tests = Map.groupBy(project.files.filter(isTestFile), (path) => ownerOf(path, places));
  const packages = places.filter((each) => (each === top ? tests.has(top) : !each.isAside));

  // A workspace's root comes first, so a package's check keeps the set-up that the root gives it.
  const checks = new Map<string, Check>();
  for (const own of packages) {
    confirmManifest(project, own);
    const { dir, root, manifest } = own;
    const isTestedAbove = checks
      .values()
      .some((check) => check.origin === "tests" && (check.dir ?? ".") === root);
    const hasScript = Boolean(testScriptOf(manifest));
    // A package that has no tests and stands alone is seldom even installed.
    const linters = LINT_SCRIPTS.filter((name) => manifest.scripts[name] && (hasScript || root === "."));
    const scripted = await Array.fromAsync([...(hasScript ? ["test"] : []), ...linters], (name) =>
      checksOfScript(project, own, name),
    );
    const implied =
      hasScript || isTestedAbove || (dir !== "." && !tests.has(own))
        ? []
        : withoutScript(project, own, tests.get(own) ?? []);
    for (const check of [...implied, ...scripted.flat()])
      checks.getOrInsert(`${check.dir} ${check.command}`, check);
  }

  const byPackage = Map.groupBy(checks.values(), ({ dir = "." }) => ownerOf(dir, packages) ?? packages[0]);
  return Array.fromAsync(packages, async (own) => {
    const listed = byPackage.get(own) ?? [];
    const lacksBuild = ({ origin, setup = "" }: Check): boolean =>
      origin === "tests" &&
      !/\bbuild\b/.test(setup) &&
      !setup.includes(own.manifest.scripts.build ?? "build");
    const build = listed.some(lacksBuild) ? await buildFor(own, tests.get(own) ?? [], project) : "";
    return {
      dir: own.dir,
      language: "javascript",
      checks: listed.map((check) => throughYarn(lacksBuild(check) ? after(build, check) : check, project)),
    };
  });
}
