import { basename, dirname, join } from "node:path";
import { inTestFolder } from "../../../services/workspace/paths.ts";
import type { Component } from "../../../state/project.ts";
import { stepsOf } from "../../shell-line.ts";
import { checkIn } from "../../steps.ts";
import { foldersWith, type ProjectView } from "../../view.ts";
import { RUNNERS } from "../index.ts";
import { MAKEFILES } from "./exit.ts";

const TARGETS = ["test", "check", "tests"];
const PACKAGE_SCRIPT = /^(npm|pnpm|yarn|bun)\b.* test\b|^(tox|nox)\b/;
const SHELL_SUITE = /^(sh|bash|zsh|bats|prove|perl)$/;

function targetIn(folder: ProjectView): string | undefined {
  const included = folder.files.filter((path) => path.endsWith(".mk"));
  const text = [...MAKEFILES, ...included].map((path) => folder.text(path)).join("\n");
  const targets = Array.from(text.matchAll(/^([^\s:=#][^:=#\n]*):(?!:*=)/gm), ([, names = ""]) => names);
  return TARGETS.find((target) => targets.some((names) => names.split(/\s+/).includes(target)));
}

async function plainCommands(script: string): Promise<string[][]> {
  const lines = script.replaceAll("\\\n", " ").split("\n");
  const steps = await Array.fromAsync(new Set(lines), (line) => stepsOf(line.replace(/^\((.*)\)$/, "$1")));
  return steps.flat().flatMap(({ words }) => (words.length ? [words.map(({ value }) => value)] : []));
}

const startsRunner = (words: string[]): boolean =>
  PACKAGE_SCRIPT.test(words.join(" ")) || RUNNERS.some((runner) => runner.starts(words));

/** Whether a command runs tests that no language would find: a script in a test folder, which starts no known runner. */
async function isOwnSuite(words: string[], folder: ProjectView): Promise<boolean> {
  const [program = ""] = words;
  const scripts = SHELL_SUITE.test(basename(program)) ? words.slice(1) : [program];
  const script = scripts.find((word) => inTestFolder(`${word}/`) || /^(\.\/)?t\//.test(word));
  return (
    script !== undefined &&
    program !== "test" &&
    !(await plainCommands(folder.text(script))).some(startsRunner)
  );
}

/** The Makefiles whose test target does more than wrap runners, which their languages read better. */
export async function makeComponents(project: ProjectView): Promise<Component[]> {
  const components: Component[] = [];
  const entered = new Set<string>();
  for (const dir of foldersWith(project, ...MAKEFILES)) {
    const folder = project.within(dir);
    // One deep in a test folder came with a test framework or a fixture.
    const target = !entered.has(dir) && !inTestFolder(dirname(dir)) && targetIn(folder);
    if (!target) continue;
    const recipe = (await folder.ask(`make --dry-run --print-directory ${target}`)) ?? "";
    // The make that comes with macOS opens the quote with a backtick.
    const [top = "", ...inner] = Array.from(
      recipe.matchAll(/Entering directory [`'](.*)'/g),
      ([, path]) => path,
    );
    const commands = await plainCommands(recipe);
    const hasOwnSuite = (await Array.fromAsync(commands, (words) => isOwnSuite(words, folder))).includes(
      true,
    );
    // A wrapper leaves each Makefile below it to be judged alone.
    if (!hasOwnSuite && commands.some(startsRunner)) continue;
    for (const path of inner) entered.add(join(dir, path?.slice(top.length) ?? "."));
    const checks = [checkIn(dir, "exit", `make ${target}`)];
    // Without a language, it gives way to one that has tests in the same folder.
    components.push({ dir, checks, ...(hasOwnSuite && { language: "any" }) });
  }
  return components;
}
