import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CONFIG_FILE } from "../../project/config.ts";
import { createRun, type Host, openRun } from "../../runtime/open-run.ts";
import type { Run } from "../../runtime/run.ts";
import { readModelSettings } from "../../services/model/settings.ts";
import { excerpt } from "../../services/sandbox/excerpt.ts";
import { messageOf, TercetError } from "../../state/errors.ts";
import type { Check, Component } from "../../state/project.ts";
import { EXIT_CODES } from "../../state/result.ts";
import { byId, isRed, passing } from "../../state/tests.ts";
import { freezeChecks, type Ran, runBaseline, whyDead } from "../../verify/baseline.ts";
import { obstacleOf } from "../../verify/obstacles.ts";
import { interruptSignal } from "./interrupt.ts";
import { withKey } from "./key.ts";
import { asTyped, formatSeconds, print, printJson } from "./output.ts";
import { withStore } from "./store.ts";

const MAX_FAILURES = 5;

interface Tried extends Pick<Check, "runner" | "command" | "origin"> {
  dir: string;
  passed: number;
  failed: number;
  ms: number;
  /** The first of them. `remedy` is there for one that could not really run. */
  failures: { id: string; message: string; remedy?: string }[];
  /** Why no test at all could run. */
  problem?: string;
}

async function describe(run: Run, base: string, ran: Ran): Promise<Tried> {
  const { check, results, ms } = ran;
  const { dir = ".", runner, command, origin } = check;
  using project = await run.project.view(base);
  const red = results.filter(isRed);
  const failures = await Array.fromAsync(red.slice(0, MAX_FAILURES), async (result) => ({
    id: result.id,
    message: excerpt(result.message ?? "", 300),
    remedy: await obstacleOf({ result, check, project, spec: run.spec }),
  }));
  const problem = origin === "tests" ? (await whyDead(run.checker, base, ran))?.message : undefined;
  return {
    dir,
    runner,
    command,
    origin,
    passed: passing(byId(results)).length,
    failed: red.length,
    ms,
    failures,
    problem,
  };
}

function linesOf({ dir, command, passed, failed, ms, failures, problem }: Tried): string[] {
  const head = `${failed ? "✗" : "✓"} ${dir === "." ? "" : `${dir}: `}${command}: ${passed} pass, ${failed} fail, ${formatSeconds(ms)}`;
  if (problem) return [head, `    ${problem}`];
  return [
    head,
    ...failures.map(
      ({ id, message, remedy }) => `    ${id}: ${remedy ?? message.split("\n").slice(0, 2).join(" ")}`,
    ),
  ];
}

/** What was detected stands in comments, so that the file does not hold on to it when the project changes. */
function configFor(components: Component[]): string {
  const byDir = Map.groupBy(components.length ? components : [{ dir: ".", checks: [] }], ({ dir }) => dir);
  const sections = [...byDir].map(([dir, own]) => {
    const commands = (origin: string): string[] =>
      own
        .flatMap(({ checks }) => checks as Check[])
        .filter((check) => check.origin === origin)
        .map(({ command }) => command);
    const lines = [`# test = ${JSON.stringify(commands("tests").join(" && ") || "make test")}`];
    if (commands("lint").length) lines.push(`# checks = ${JSON.stringify(commands("lint"))}`);
    return ["[[component]]", `dir = ${JSON.stringify(dir)}`, ...lines].join("\n");
  });
  return `# How Tercet checks this project. What is not set here is detected. A component may also have:
#   setup = "make fixtures"
#   env = { APP_MODE = "test" }
#   env_files = [".env.local"]
#   services = [{ start = "redis-server --save ''", port = 6379 }]

${sections.join("\n\n")}
`;
}

function settingsProblem({ environment }: Host): string | undefined {
  try {
    readModelSettings(environment.layers);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

export const init = withStore(async ({ flags }, host) => {
  const dir: string = flags.dir ?? ".";
  if (!existsSync(dir)) throw new TercetError("input", `${dir} does not exist`, "Check --dir.");
  // A run lends its sandbox and its copies, and is not kept.
  const id = await createRun(host, "init", { ...flags, dir, requirement: "-" });
  await using cleanUp = new AsyncDisposableStack();
  cleanUp.defer(() => host.store.remove(id));
  const run = cleanUp.adopt(
    await openRun(host, id, { withoutModel: true, signal: interruptSignal() }),
    (opened) => opened.close(),
  );

  const base = await run.base();
  const checks: Tried[] = [];
  for (const check of await freezeChecks(run.project)) {
    const [ran] = await runBaseline(run.checker, base, [check]);
    checks.push(await describe(run, base, ran!));
    if (!flags.json) print(linesOf(checks.at(-1)!).join("\n"));
  }
  const file = join(run.spec.dir, CONFIG_FILE);
  const isNew = !existsSync(file);
  if (isNew) writeFileSync(file, configFor(await run.project.components()), { flag: "wx" });
  const settings = settingsProblem(flags.json ? host : await withKey(host));

  const ok = checks.every(({ problem, failures }) => !problem && failures.every(({ remedy }) => !remedy));
  process.exitCode = ok ? 0 : EXIT_CODES.error;
  if (flags.json) return printJson({ ok, file, written: isNew, checks, settings });
  if (!checks.some(({ origin }) => origin === "tests"))
    print(
      `No tests were found. A run writes the first ones. If there are some, set \`test\` in ${CONFIG_FILE}.`,
    );
  print(`${isNew ? "Wrote" : "Kept"} ${file}.`);
  if (settings) print(settings);
  if (!ok) print(asTyped("Mend what cannot run, then try again with: tercet init"));
  else
    print(
      asTyped(
        settings ? "With no model, you can judge a change: tercet check" : 'Next: tercet run "your task"',
      ),
    );
});
