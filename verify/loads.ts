import { existsSync } from "node:fs";
import { basename, extname, join, normalize } from "node:path";
import { whyUnreadable } from "../project/data-files.ts";
import { grammarOf, isCode, isSourcePath, isTestPath, roleOf, syntaxOf } from "../project/files.ts";
import { brokenImports } from "../project/links.ts";
import { checkIn } from "../project/steps.ts";
import { splice } from "../project/syntax.ts";
import { looksBroken } from "../project/tokens.ts";
import { ownerOf, type ProjectView } from "../project/view.ts";
import { shellWords } from "../services/process.ts";
import { ignoredAmong } from "../services/workspace/ignored.ts";
import { isSecret } from "../services/workspace/paths.ts";
import type { Failure, Waiver } from "../state/evidence.ts";
import type { Check } from "../state/project.ts";
import type { CheckRuns, Edit } from "./check-runs.ts";
import { mentions, newFindings } from "./findings.ts";
import { namesFile, readersOf, viewBefore } from "./references.ts";

const TEMPLATE = /template|cookiecutter|\{\{/i;
const PLACEHOLDER = /\{\{|\{%|<%|\$\{/;
const BROKEN_BY_NAME = /(\b|_)(test|invalid|broken|bad|malformed|corrupt(ed)?)(\b|_)/i;

export interface Unsound {
  failures: Failure[];
  waivers: Waiver[];
}

const stemOf = (path: string): string => basename(path, extname(path));

function fault(id: string, message: string): Failure {
  return { id, kind: "check", message };
}

/** What a command says against the candidate, unless it is not installed or says as much against the user's tree. */
async function complaintOf(
  runs: CheckRuns,
  check: Check,
  isNew: boolean = false,
): Promise<string | undefined> {
  const [now] = (await runs.results(runs.trees.tree, [{ check }], 0)).values();
  if (now?.status !== "fail" || /is not installed for the toolchain/.test(now.message ?? ""))
    return undefined;
  const [old] = isNew ? [] : (await runs.results(runs.trees.start, [{ check }], 0)).values();
  return old && old.status !== "pass" ? undefined : now.message;
}

/** A template, or a new sample for tests to feed to the code. */
async function isBrokenOnPurpose({ path, before, now }: Edit, view: ProjectView): Promise<boolean> {
  if (TEMPLATE.test(path) && PLACEHOLDER.test(now)) return true;
  return (
    !before && (BROKEN_BY_NAME.test(path) || (!isCode(path) && (await readersOf(path, view)).length > 0))
  );
}

/** The grammar only raises a suspicion, since it may be older than the language. */
async function whyUnparsed({ path, before, old, now }: Edit, runs: CheckRuns): Promise<string | undefined> {
  if (!isCode(path)) return whyUnreadable(path, now, old);
  const isShell = path.endsWith(".sh") && !/^#!.*[zk]sh|extglob/.test(now);
  const line = isShell
    ? shellWords(["bash", "-n", `./${path}`])
    : (await looksBroken(path, now)) && grammarOf(path)?.parseLine?.(path, now);
  return line ? complaintOf(runs, checkIn(".", "exit", line, "lint"), !before) : undefined;
}

async function findUnparsed(runs: CheckRuns, view: ProjectView): Promise<Failure[]> {
  // A test that does not parse fails by itself, and a fixture need not. A file that only moved is as it was.
  const files = runs.edits.filter(
    ({ path, after, now }) => after?.mode.startsWith("100") && !isTestPath(path) && !now.includes("\0"),
  );
  const known = new Set(runs.edits.map(({ before }) => before?.hash));
  const found = await Array.fromAsync(files, async (edit) => {
    if (known.has(edit.after?.hash)) return [];
    const why = await whyUnparsed(edit, runs);
    return why && !(await isBrokenOnPurpose(edit, view)) ? fault(edit.path, `It does not parse: ${why}`) : [];
  });
  return found.flat();
}

async function findBrokenImports({ edits }: CheckRuns, view: ProjectView): Promise<Failure[]> {
  // A copied library may have given way to the package itself.
  const manifests = edits.filter(({ path }) => roleOf(path) === "manifest");
  const isInstalled = (missed: string): boolean => {
    const name = /(?:^| from )(\w[\w-]*)\S*$/.exec(missed)?.[1] ?? "";
    return manifests.some(
      ({ old, now }) => mentions(now.replace(/[=<>]/g, " "), name) && !old.includes(name),
    );
  };
  return [
    ...(await brokenImports(
      edits.map(({ path }) => path),
      viewBefore(view, edits),
      view,
    )),
  ]
    .filter(([, missed]) => !missed.every(isInstalled))
    .map(([path, missed]) => fault(path, `It uses what the change takes away: ${missed.join(", ")}.`));
}

/** Whether code that compiled against the old version might not against the new one. */
async function changesInterface({ path, old, now }: Edit): Promise<boolean> {
  const [was, is] = await Array.fromAsync([old, now], async (text) => {
    const bodies = (await syntaxOf(path, text)).behaviour.map((span) => ({ ...span, text: "" }));
    return splice(text, bodies)
      .split("\n")
      .filter((line) => !/^\s*(\/\/|$)/.test(line));
  });
  // A new field or variant breaks code too, so only new functions are harmless.
  return newFindings(is, was).length > 0 || newFindings(was, is).some((line) => !/\b(fn|func) /.test(line));
}

/** Compiles the packages that the change can reach and that no check builds. */
async function findUnbuilt(runs: CheckRuns, view: ProjectView): Promise<Failure[]> {
  const failures: Failure[] = [];
  const compiled = runs.edits.filter(({ path }) => isSourcePath(path) && grammarOf(path)?.buildLine);
  for (const [grammar, edits] of Map.groupBy(compiled, ({ path }) => grammarOf(path)!)) {
    const components = (await runs.checker.project.components()).filter(
      ({ language }) => language === grammar.name,
    );
    const isFelt = (await Array.fromAsync(edits, changesInterface)).includes(true);
    for (const component of components) {
      const folder = view.within(component.dir);
      const isOwner = edits.some(({ path }) => ownerOf(path, components) === component);
      const isLinked =
        view.has("go.work") ||
        folder.files.some(
          (path) => roleOf(path) === "manifest" && /(=>|path *=) *"?\./.test(folder.text(path)),
        );
      const isReached = isOwner ? isFelt || !component.checks.length : isFelt && isLinked;
      const line = isReached && grammar.buildLine!(component, folder);
      const why =
        line &&
        (await complaintOf(runs, { ...checkIn(component.dir, "exit", line, "lint"), env: component.env }));
      if (why) failures.push(fault(`${line} (in ${component.dir})`, why));
    }
  }
  return failures;
}

/** New files that a commit would leave out. */
async function findIgnored(runs: CheckRuns): Promise<Unsound> {
  const { edits, snapshots, trees } = runs;
  const { spec, copies } = runs.checker.project.parts;
  const added = edits.flatMap(({ path, before }) => (before ? [] : path));
  const found: Unsound = { failures: [], waivers: [] };
  if (!added.length) return found;
  const changesRules = edits.some(({ path }) => basename(path) === ".gitignore");
  using copy = changesRules ? await copies.lease("reading", trees.tree) : undefined;
  const ignored = await ignoredAmong(added, copy?.dir ?? spec.dir, snapshots.gitDir, changesRules);
  const kept = edits.filter(({ path }) => isCode(path) && !ignored.includes(path));
  for (const path of ignored) {
    const user = kept.find(({ now }) => (isCode(path) ? namesFile : mentions)(now, path));
    if (user && isCode(path) && !mentions(spec.requirement, path))
      found.failures.push(
        fault(
          path,
          `git ignores it, so a commit would leave it out, and ${user.path} needs it. Move it, or make an exception in .gitignore.`,
        ),
      );
    else if (user ?? isSourcePath(path))
      found.waivers.push({
        name: path,
        why: "is ignored by git, so a commit would leave it out",
        kind: "not-run",
      });
  }
  return found;
}

/** A plan may have been wrong, or two of its files made one, so the reviewer rules on each that is missing. */
function findUnwritten({ edits, checker }: CheckRuns, view: ProjectView, planned: string[]): Waiver[] {
  const { dir, requirement } = checker.project.parts.spec;
  const paths = [...new Set(planned.map((path) => normalize(path)))];
  const others = edits.filter(({ path, after }) => after && !isTestPath(path) && !paths.includes(path));
  const tookItsPlace = (path: string): boolean => {
    const at = others.findIndex(
      (other) =>
        stemOf(other.path) === stemOf(path) ||
        (!other.before && extname(other.path) === extname(path) && !mentions(requirement, path)),
    );
    return at >= 0 && others.splice(at, 1).length > 0;
  };
  return paths
    .filter((path) => /^[\p{L}\d_.@/-]+\.\w+$/u.test(path) && !view.has(path) && !existsSync(join(dir, path)))
    .filter(
      (path) =>
        !isTestPath(path) && !isSecret(path) && roleOf(path) !== "lock" && stemOf(path) !== "__init__",
    )
    .filter((path) => !tookItsPlace(path))
    .map((name) => ({ name, why: "is in the plan, but was not written", kind: "not-run" }));
}

/** What no test need show: that the changed files parse, that their importers still load, and that none is missing. */
export async function findUnsound(runs: CheckRuns, planned: string[]): Promise<Unsound> {
  const ignored = await findIgnored(runs);
  using view = await runs.checker.project.view(runs.trees.tree);
  const unparsed = await findUnparsed(runs, view);
  const unloaded = unparsed.length
    ? []
    : [...(await findBrokenImports(runs, view)), ...(await findUnbuilt(runs, view))];
  return {
    failures: [...unparsed, ...unloaded, ...ignored.failures],
    waivers: [...ignored.waivers, ...findUnwritten(runs, view, planned)],
  };
}
