import { shellWords } from "../../../services/process.ts";
import type { Check } from "../../../state/project.ts";
import type { Runner } from "../../runner.ts";
import { stepsOf } from "../../shell-line.ts";
import { checksOf } from "../../steps.ts";
import type { ProjectView } from "../../view.ts";
import { invocationOf, restart } from "./command.ts";
import { pytest } from "./pytest.ts";
import { at, settingsIn, stringsAt, tableAt } from "./settings.ts";
import { type Tox, toxIn } from "./tox.ts";
import { django, unittest } from "./unittest.ts";

type Recipe = Pick<Tox, "commands" | "env">;

/** Steps that make an environment or a report. The first is there already, and nobody reads the second. */
const CHORE =
  /\b(pip3?|uv|poetry|pdm|pipenv|venv|virtualenv|activate|coverage|echo|printf|touch|install|make|tox|docker)\b/;

function fromTaskRunner(project: ProjectView): Recipe {
  const tool = tableAt(settingsIn(project, "pyproject.toml"), "tool");
  const task = ["poe.tasks", "pdm.scripts", "taskipy.tasks", "hatch.envs.default.scripts"]
    .map((place) => at(tool, ...place.split("."), "test"))
    .find(Boolean);
  const given = Array.isArray(at(task, "cmd"))
    ? [shellWords(stringsAt(task, "cmd"))]
    : [task, at(task, "cmd"), at(task, "shell")].flatMap((each) => stringsAt(each));
  return {
    commands: given.map((line) => line.replace(/\{args:?(.*?)\}/g, "$1")),
    env: Object.fromEntries(
      Object.entries(tableAt(task, "env")).filter(
        (entry): entry is [string, string] => typeof entry[1] === "string",
      ),
    ),
  };
}

const MAKEFILES = ["GNUmakefile", "makefile", "Makefile"];

/** make says what `make test` would run. A prerequisite of that target has the variables that it has. */
async function fromMake(project: ProjectView): Promise<Recipe> {
  const makefile = MAKEFILES.map((path) => project.text(path)).join("\n");
  const target = /^(tests?)\b[^=\n]*:(?!=)/m.exec(makefile)?.[1];
  // They come as a makefile, since the make of macOS has no --eval.
  const rules = `printf '%s\\n' '${target}: tercet' 'tercet: ; +@env | sed "s/^/tercet-has /"'`;
  const name = MAKEFILES.find((path) => project.has(path));
  const output =
    target &&
    (await project.ask(
      `env | sed 's/^/tercet-had /'; ${rules} | make -n --no-print-directory -f ${name} -f - ${target} 2>/dev/null`,
    ));
  const lines = output?.replace(/\\\n\s*/g, "").split("\n") ?? [];
  const marked = (mark: string): Set<string> =>
    new Set(lines.flatMap((line) => (line.startsWith(mark) ? line.slice(mark.length) : [])));
  const had = marked("tercet-had ");
  const here = [...had].find((line) => line.startsWith("PWD="))?.slice(4) ?? "\0";
  const set = [...marked("tercet-has ").difference(had)].filter((line) =>
    /^(?!MAKE|MFLAGS|SHLVL|OLDPWD|_=)\w+=/.test(line),
  );
  return {
    commands: lines.filter((line) => !line.includes("tercet-ha")).map((line) => line.replaceAll(here, ".")),
    env: Object.fromEntries(set.map((line) => line.replaceAll(here, ".").split(/=(.*)/, 2))),
  };
}

async function checksFrom({ commands, env }: Recipe, dir: string, project: ProjectView): Promise<Check[]> {
  // A script of the project's own, such as runtests.py, that hands over to Django's runner.
  const script: Runner = {
    ...django,
    starts: (words) =>
      /\bdjango\.(core\.management|test\.(utils|runner))\b[^]*\b(test|run_tests)\b/.test(
        words.some((word) => word.endsWith("manage.py"))
          ? ""
          : project.text(invocationOf(words)?.target[0] ?? ""),
      ),
  };
  const runners = [pytest, unittest, django, script];
  const checks: Check[] = [];
  const earlier: string[] = [];
  // Each line has a shell of its own. One that starts no runner prepares those after it.
  for (const command of commands) {
    const steps = (await stepsOf(command)).filter(
      ({ text, words }) =>
        runners.some((runner) => runner.starts(words.map(({ value }) => value))) || !CHORE.test(text),
    );
    const line = steps.map(({ text }) => text).join(" && ");
    if (!line) continue;
    const found = await checksOf({ line: [...earlier, line].join(" && "), dir }, { runners });
    const known = found.filter(({ runner }) => runner !== "exit");
    checks.push(...known);
    if (!known.length && found.every(({ origin }) => origin === "tests")) earlier.push(`(${line})`);
  }
  return Array.fromAsync(checks, async (check) =>
    withEnv({ ...check, command: await restart(check.command) }, env),
  );
}

export function withEnv(check: Check, env: Record<string, string>): Check {
  return Object.keys(env).length ? { ...check, env } : check;
}

export function toxOf(project: ProjectView): Tox {
  return toxIn(
    settingsIn(project, ["tox.ini", "tox.toml"].find((path) => project.has(path)) ?? "pyproject.toml"),
  );
}

/** The runners that the project itself starts, by tox, a task in pyproject.toml or make. */
export async function ownChecks(dir: string, project: ProjectView): Promise<Check[]> {
  for (const recipeOf of [toxOf, fromTaskRunner, fromMake]) {
    const checks = await checksFrom(await recipeOf(project), dir, project);
    if (checks.length) return checks;
  }
  return [];
}
