import { join, matchesGlob } from "node:path";
import { shellWords } from "../../../services/process.ts";
import { isInside } from "../../../services/workspace/paths.ts";
import type { Expansion } from "../../steps.ts";
import type { ProjectView } from "../../view.ts";
import type { Manifest } from "./manifest.ts";
import { packagesAbove } from "./workspace.ts";

/** These are run even if the test script does not call them. */
export const LINT_SCRIPTS = ["typecheck", "type-check", "check-types", "lint"];
export const LINT_SCRIPT = /^((test|check):)?(lint|type-?check|check-types|types(cript)?$|format|prettier)/;
const MANAGER = /^(npm|pnpm|yarn|bun)$/;
const TO_FOLDER = /^(--prefix|-C|--dir|--cwd)$/;
const IN_MEMBERS = /^(-r|--recursive|--filter|-F|-ws?|--workspaces?|workspaces?|turbo|lerna|nx)(=|$)/;
const RUNNER = /^((_|ts-)?mocha|jest|vitest|ava|node|tsx)$/;
/** Programs that start the rest of their line as it is. */
const WRAPPER = /^(c8|nyc|cross-env|env|dotenv)$/;

export function testScriptOf({ scripts: { test } }: Manifest): string | undefined {
  return test?.includes("no test specified") ? undefined : test;
}

/** The words of a command that has a workspace's packages each run a script, such as `pnpm -r test`. */
export function wordsForMembers(words: string[]): string[] {
  const own = words.includes("--") ? words.slice(0, words.indexOf("--")) : words;
  // In `npx mocha --recursive test`, the flag is the runner's.
  const telling = own.find((word) => IN_MEMBERS.test(word) || RUNNER.test(word)) ?? "";
  const isSo = /^(npm|npx|pnpm|yarn|bun|turbo|lerna|nx)$/.test(own[0] ?? "") && IN_MEMBERS.test(telling);
  return isSo ? own.flatMap((word) => word.replace(/^-[^=]*=/, "").split(",")) : [];
}

/** The script, folder and further arguments in `npm run NAME` and its kin. */
function callIn(
  [program = "", ...words]: string[],
  dir: string,
): { name: string; dir: string; rest: string[] } | undefined {
  if (
    program === "node"
      ? words[0] !== "--run"
      : !MANAGER.test(program) || `${program} ${words[0]}` === "bun test"
  )
    return undefined;
  const given = words.flatMap((word) => (TO_FOLDER.test(word.split("=")[0]!) ? word.split("=") : word));
  const at = given.findIndex((word) => TO_FOLDER.test(word));
  const folder = at < 0 ? dir : join(dir, given.splice(at, 2)[1] ?? "", ".");
  const start = given.findIndex((word) => !/^(-.*|run|run-script)$/.test(word));
  const [name = "", ...rest] = start < 0 ? [] : given.slice(start);
  // npm keeps for itself the flags that come before `--`.
  const passed = rest.filter(
    (word, index) => program !== "npm" || !word.startsWith("-") || rest.lastIndexOf("--", index) >= 0,
  );
  return { name: name === "t" ? "test" : name, dir: folder, rest: passed.filter((word) => word !== "--") };
}

/** The lines that a call of package scripts stands for, so that they can be frozen as text and judged one by one. */
export function expand(words: string[], dir: string, project: ProjectView): Expansion[] | undefined {
  const [program = "", ...rest] = words;
  if (wordsForMembers(words).length) return undefined;
  if (/^(npm-run-all2?|run-[sp])$/.test(program)) {
    const names = Object.keys(packagesAbove(project, dir)[0]?.manifest.scripts ?? {});
    const matches = (pattern: string): string[] =>
      names.filter((name) => matchesGlob(name.replaceAll(":", "/"), pattern.replaceAll(":", "/")));
    return rest
      .filter((word) => !/^(-|\d+$)/.test(word))
      .flatMap((word) => (word.includes("*") ? matches(word) : word))
      .map((task) => ({ line: `npm run ${task}`, dir }));
  }
  const inner = words.findIndex((word) => MANAGER.test(word));
  if (WRAPPER.test(program) && inner > 0) {
    const [only, ...more] = expand(words.slice(inner), dir, project) ?? [];
    const isSimple =
      only?.dir === dir && !more.length && !/[;&|]|^\w+=/.test(only.line) && !words.join().includes("$");
    return isSimple ? [{ ...only, line: `${shellWords(words.slice(0, inner))} ${only.line}` }] : undefined;
  }

  const call = callIn(words, dir);
  const [owner] = call && isInside(".", call.dir) ? packagesAbove(project, call.dir) : [];
  const [, pattern] = (program === "pnpm" && /^\/(.+)\/$/.exec(call?.name ?? "")) || [];
  if (pattern && owner)
    return Object.keys(owner.manifest.scripts)
      .filter((name) => new RegExp(pattern).test(name))
      .map((name) => ({ line: shellWords(["pnpm", "run", name]), dir: owner.dir }));
  const script = call && owner?.manifest.scripts[call.name];
  // These read what the manager tells them, so it must start them.
  if (!script || /\bnpm_(package|config|lifecycle|execpath)|^wireit/.test(script)) return undefined;
  const { [`pre${call.name}`]: before, [`post${call.name}`]: after } = owner.manifest.scripts;
  const own = { dir: owner.dir, ...(LINT_SCRIPT.test(call.name) && { isLint: true }) };
  const args = call.rest.map((word) => (word.includes("$") ? `"${word}"` : shellWords([word])));
  return [
    ...(before ? [{ ...own, line: before }] : []),
    { ...own, line: [script, ...args].join(" ") },
    ...(after ? [{ ...own, line: after, ...(call.name.startsWith("test") && { isLint: true }) }] : []),
  ];
}
