import { basename, extname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { diffArrays } from "diff";
import { CONFIG_FILE } from "../project/config.ts";
import { isTestPath, syntaxOf } from "../project/files.ts";
import type { TestSettings } from "../project/language.ts";
import { LANGUAGES } from "../project/languages/index.ts";
import type { Syntax } from "../project/syntax.ts";
import type { Waiver } from "../state/evidence.ts";
import type { Check } from "../state/project.ts";
import type { Edit } from "./check-runs.ts";
import { mentions } from "./findings.ts";

function linesOf(text: string): string[] {
  return text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
}

/** Whether `after` holds every line of `before`, in order. Imports may change. */
export async function onlyAdds(path: string, before: string, after: string): Promise<boolean> {
  const { imports } = await syntaxOf(path, before);
  const importing = new Set(
    imports.flatMap(({ from, to }) => linesOf(before.slice(before.lastIndexOf("\n", from) + 1, to))),
  );
  const removed = diffArrays(linesOf(before), linesOf(after)).flatMap((part) =>
    part.removed ? part.value : [],
  );
  const isImport = (line: string): boolean => [...importing].some((start) => line.startsWith(start));
  // A line may import and assert at once.
  return removed.every(isImport) && !(await syntaxOf(path, removed.join("\n"))).asserts;
}

/** Whether a build file only gained words that name new files, given by their stems. */
function onlyLists(before: string, after: string, stems: string[]): boolean {
  const [old = [], now = []] = [before, after].map((text) => text.split(/(?:\s|\\\n)+/).filter(Boolean));
  const isNew = (word: string): boolean => stems.includes(basename(word, extname(word)));
  return diffArrays(old, now).every(
    ({ added, removed, value }) => !removed && (!added || value.every(isNew)),
  );
}

function settingsOf(path: string, text: string, syntax: Syntax): Required<TestSettings> {
  const present = (entries: object[]): Record<string, unknown> =>
    Object.fromEntries(entries.flatMap(Object.entries).filter(([, value]) => (value ?? "") !== ""));
  try {
    const all = LANGUAGES.flatMap((language) => language.testSettings(path, text, syntax) ?? []);
    return {
      fixed: present(all.map(({ fixed = {} }) => fixed)),
      kept: present(all.map(({ kept = {} }) => kept)),
    };
  } catch {
    return { fixed: { "a file of settings so that it does not parse": text }, kept: {} };
  }
}

async function objectionTo(
  { path, before, after, old, now }: Edit,
  checks: Check[],
  added: string[],
): Promise<string | undefined> {
  if (path === CONFIG_FILE) return "changes how the project is checked";
  const [oldSyntax, newSyntax] = await Promise.all([syntaxOf(path, old), syntaxOf(path, now)]);
  const [was, is] = [settingsOf(path, old, oldSyntax), settingsOf(path, now, newSyntax)];
  const fixed = Object.keys({ ...was.fixed, ...is.fixed }).find(
    (name) => !isDeepStrictEqual(was.fixed[name], is.fixed[name]),
  );
  const kept = Object.keys(was.kept).find((name) => !isDeepStrictEqual(was.kept[name], is.kept[name]));
  if (fixed ?? kept) return `${fixed && !(fixed in was.fixed) ? "adds" : "changes"} ${fixed ?? kept}`;
  if (!before) return undefined;

  if (isTestPath(path))
    return !after
      ? "deletes a test file"
      : (await onlyAdds(path, old, now))
        ? undefined
        : "changes or removes existing test lines";
  const commands = checks
    .filter(({ origin }) => origin !== "lint")
    .map(({ command }) => command)
    .join("\n");
  const isScript =
    /\.(sh|bash|bats)$|(^|\/)(test|check|verify|suite|run)[^/]*$/i.test(path) && mentions(commands, path);
  const isRecipe = /^(GNU)?makefile$/i.test(basename(path)) && mentions(commands, "make");
  if (isScript || (isRecipe && !onlyLists(old, now, added))) return "changes a script that a check runs";
  const inline = (text: string, { inlineTests }: Syntax): string =>
    inlineTests.map(({ from, to }) => text.slice(from, to)).join("\n");
  return (await onlyAdds(path, inline(old, oldSyntax), inline(now, newSyntax)))
    ? undefined
    : "changes or removes inline tests";
}

export interface GuardReport {
  /** With the tests that each file declared, to tell which vanished ones a waiver covers. */
  waivers: (Waiver & { tests: string[] })[];
  /** The user's tests that only gained lines. Their originals must be run too, since a line can disarm a test. */
  extended: Edit[];
}

/** Finds changes to the user's tests and their settings. `inline` are the source files whose own tests changed. */
export async function guardTests(edits: Edit[], inline: Edit[], checks: Check[]): Promise<GuardReport> {
  const report: GuardReport = { waivers: [], extended: [] };
  const added = edits.filter(({ before }) => !before).map(({ path }) => basename(path, extname(path)));
  for (const edit of edits) {
    const why = await objectionTo(edit, checks, added);
    const tests = (await syntaxOf(edit.path, edit.old)).tests.map(({ name }) => name);
    if (why) report.waivers.push({ name: edit.path, why, kind: "changed-tests", tests });
    else if (edit.before && (isTestPath(edit.path) || (inline.includes(edit) && tests.length)))
      report.extended.push(edit);
  }
  return report;
}
