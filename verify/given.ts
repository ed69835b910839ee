import { diffLines } from "diff";
import { isSourcePath, isTestPath, roleOf, syntaxOf } from "../project/files.ts";
import { changedUnits } from "../project/units.ts";
import { shellWords } from "../services/process.ts";
import { listSome, type Snapshots } from "../services/workspace/snapshots.ts";
import {
  type Evidence,
  type Failure,
  failureOf,
  type Place,
  UNCHANGED_BEHAVIOUR,
  type Waiver,
} from "../state/evidence.ts";
import { declaredName, isRed, isTest, passes, passing, refOf, type Results } from "../state/tests.ts";
import type { CheckRuns, Edit } from "./check-runs.ts";
import { MISSING_NAME } from "./findings.ts";
import { linesOf } from "./lines.ts";
import type { Subject } from "./subject.ts";

// What is different about a change that Tercet was given, and whose author it cannot send back.

const MAX_SIGNATURES = 80;
const MAX_LISTED = 12;
const REFACTORING = /\b(refactor|renam|clean.?up|simplif|tidy|reformat|extract|no behaviou?r)|重构/i;
const MORE_THAN_THAT = /^\W*(fix|feat|add|implement|support)|修复|新增/im;
const UPGRADING = /\b(upgrad|bump|migrat)|升级/i;

/** With no planner to say so: whether changed code only follows an upgrade. */
export function isUpgrade(requirement: string, files: string[]): boolean {
  const hasManifest = files.some((path) => roleOf(path) === "manifest");
  return hasManifest && UPGRADING.test(requirement) && !MORE_THAN_THAT.test(requirement);
}

/** What stands before the body of each public function and definition that `tree` adds or alters. */
export async function signaturesOf(snapshots: Snapshots, base: string, tree: string): Promise<string[]> {
  const headersIn = async (path: string, text: string): Promise<Set<string>> => {
    const { definitions } = await syntaxOf(path, text);
    const functions = (await changedUnits(path, "", text)).filter(({ isFunction }) => isFunction);
    const headers = functions.map(({ name, from }) => {
      const at = text.lastIndexOf(name.split(".").at(-1)!, from);
      return { name, text: text.slice(text.lastIndexOf("\n", at) + 1, from) };
    });
    const others = definitions.filter(({ name }) => !functions.some((unit) => unit.name === name));
    return new Set(
      [...others.map(({ name }) => ({ name, text: "" })), ...headers]
        .filter(({ name, text }) => !/(^|\.)(_(?!_init__)|#)|[ (]/.test(name) && !/\bprivate\b/.test(text))
        .map(({ name, text }) => `${path} ${name} ${text.replace(/\s+/g, " ").trim().slice(0, 300)}`.trim()),
    );
  };
  const changes = (await snapshots.changes(base, tree)).filter(({ path }) => isSourcePath(path));
  const found = await Array.fromAsync(changes, async ({ path, before, after }) => {
    const old = await headersIn(path, await snapshots.text(before));
    return [...(await headersIn(path, await snapshots.text(after))).difference(old)];
  });
  return found.flat().slice(0, MAX_SIGNATURES);
}

/** Blind tests may have guessed a name that the author was free to choose. */
export async function guessedNames(
  { snapshots }: CheckRuns,
  { base, given = base }: Subject,
  failures: Failure[],
): Promise<string | undefined> {
  const lost = failures.find(({ kind, message }) => kind === "acceptance" && MISSING_NAME.test(message));
  const names = lost ? await signaturesOf(snapshots, base, given) : [];
  if (!lost || !names.length) return undefined;
  return `${lost.id} uses a name that does not exist:\n${lost.message}\nThe change adds these:\n${names.join("\n")}\nUse them where the requirement leaves a name open. Keep every name that it gives, and every expected value.`;
}

async function placeOf(runs: CheckRuns, id: string, message: string = ""): Promise<Place | undefined> {
  const job = [...runs.performed, ...runs.baseline].find(({ results }) => results.some((it) => it.id === id));
  using view = await runs.checker.project.view(runs.trees.tree);
  const { dir, command: line } = job?.check ?? {};
  const command = line && (dir ? `cd ${shellWords([dir])} && ${line}` : line);
  const file = job?.results.find((result) => result.id === id)?.file ?? refOf(id).holder;
  if (!view.has(file)) {
    // A linter or a compiler says where.
    const places = Array.from(message.matchAll(/([\w./@-]+\.\w+)[:(](\d+)/g), ([, word = "", at]) => ({
      file: runs.edits.find(({ path }) => `/${path}`.endsWith(`/${word.replace(/^\.\//, "")}`))?.path,
      line: Number(at),
    }));
    const named = places.find((place) => place.file);
    return named || command ? { ...named, command } : undefined;
  }
  const text = view.text(file);
  const span =
    (await syntaxOf(file, text)).tests.find(({ name }) => ` ${declaredName(id)}`.endsWith(` ${name}`)) ??
    (await changedUnits(file, "", text)).find(({ name }) => name === refOf(id).names.join("::"));
  const lines = span ? linesOf(text, span) : firstChange(runs.edits.find(({ path }) => path === file));
  return { file, line: lines[0], endLine: lines.at(-1), command };
}

function firstChange(edit: Edit | undefined): number[] {
  const [first] = edit ? diffLines(edit.old, edit.now) : [];
  return !first ? [] : [first.added || first.removed ? 1 : first.count + 1];
}

/** Whether the diff puts one test in the very place of another. */
function swaps({ old, now }: Edit, gone: string, added: string): boolean {
  const parts = diffLines(old, now);
  const holds = (index: number, id: string): boolean => parts[index]!.value.includes(declaredName(id));
  return parts.some(
    ({ removed }, at) => removed && parts[at + 1]?.added && holds(at, gone) && holds(at + 1, added),
  );
}

async function dropsAssertion({ path, old, now }: Edit): Promise<boolean> {
  const lines = (text: string): string[] => text.split("\n").map((line) => line.trim());
  const kept = new Set(lines(now));
  const gone = lines(old).filter((line) => !kept.has(line));
  return (await syntaxOf(path, gone.join("\n"))).asserts || gone.some((line) => /assert|expect/i.test(line));
}

/**
 * With no reviewer, the originals of changed tests are run on the new code. One that fails there, and whose new form
 * does not even tell the trees apart, was weakened to hide that. Anything less is for a person to confirm.
 */
async function ruleOnTests(
  runs: CheckRuns,
  waivers: Waiver[],
  now: Results,
): Promise<Pick<Evidence, "failures" | "waivers">> {
  const waiverOf = ({ path }: Edit): Waiver | undefined =>
    waivers.find(({ name, why }) => name === path && /(test lines|test file|inline tests)$/.test(why));
  const edits = runs.edits.filter(waiverOf);
  if (!edits.length) return { failures: [], waivers };
  const paths = edits.map(({ path }) => path);
  const own = [...runs.before.values()].filter(({ file = "" }) => paths.includes(file));
  const isSingled = paths.every((path) => own.some(({ file }) => file === path));
  const jobs = isSingled ? runs.jobsWith(own.map(({ id }) => id)) : runs.wholeSuite;
  const restored = await runs.withOriginals(edits);
  const originals = await runs.results(restored, jobs);
  const red = [...originals.values()].filter((it) => isRed(it) && !isRed(runs.before.get(it.id)));
  const again = red.length ? await runs.results(restored, jobs, 2) : originals;
  const broken = red.filter(({ id }) => isRed(again.get(id)) && !isRed(now.get(id)));
  const onOld = broken.length ? await runs.results(await runs.withoutChange(), jobs) : originals;
  const tellsApart = (id: string): boolean => passes(now, id) && !passes(onOld, id);
  const isReplaced = (id: string): boolean =>
    !now.has(id) &&
    passing(now).some(
      (other) => !runs.before.has(other) && tellsApart(other) && edits.some((edit) => swaps(edit, id, other)),
    );
  // The tests of something that was removed or renamed go with it.
  const weakened = broken.filter(
    ({ id, status, message = "" }) =>
      status === "fail" && !MISSING_NAME.test(message) && !tellsApart(id) && !isReplaced(id),
  );
  const ruled = await Array.fromAsync(waivers, async (waiver) => {
    const edit = edits.find(({ path }) => path === waiver.name);
    if (!edit) return waiver;
    const mine = broken.filter(({ file }) => file === edit.path || !paths.includes(file ?? ""));
    const outdated = mine.filter((result) => !weakened.includes(result)).map(({ id }) => id);
    if (outdated.length)
      return {
        ...waiver,
        why: `${waiver.why}, and the original ${listSome(outdated)} fails on the new code`,
      };
    if (mine.length || !(await dropsAssertion(edit))) return [];
    return { ...waiver, why: "takes away or rewrites assertions that the new code would still meet" };
  });
  return { failures: weakened.map((it) => failureOf(it.id, "weakened", it)), waivers: ruled.flat() };
}

/** Adds to the evidence where each finding lies, and what takes the place of a reviewer if there is none. */
export async function forAuthor(
  runs: CheckRuns,
  { requirement, acceptance, isReviewed }: Subject,
  evidence: Evidence,
  now: Results,
): Promise<Evidence> {
  const ruled = isReviewed ? { ...evidence, failures: [] } : await ruleOnTests(runs, evidence.waivers, now);
  const weakened = ruled.failures.filter(({ id }) => !evidence.failures.some((known) => known.id === id));
  const failures = [...evidence.failures, ...weakened].slice(0, MAX_LISTED);
  const isRefactoring = !isReviewed && REFACTORING.test(requirement) && !MORE_THAN_THAT.test(requirement);
  const waivers = ruled.waivers.filter(({ name }) => !isRefactoring || name !== UNCHANGED_BEHAVIOUR);
  const isAuthors = ({ path }: Edit): boolean => !acceptance.includes(path);
  const hasTests = runs.edits.some(
    (edit) => isAuthors(edit) && (isTestPath(edit.path) || !acceptance.length),
  );
  const lacksWitness = evidence.kind === "code" && !evidence.witnesses.length && !failures.length;
  const idle = passing(now).filter(
    (id) => isTest(id) && !runs.before.has(id) && !acceptance.includes(now.get(id)?.file ?? ""),
  );
  return {
    ...evidence,
    failed: evidence.failed + weakened.length,
    failures: await Array.fromAsync(failures, async (it) => ({
      ...it,
      // The suite's own command would show no failure.
      kind: it.kind === "regression" && now.get(it.id)?.status === "skip" ? "skipped" : it.kind,
      place: await placeOf(runs, it.id, it.message),
    })),
    waivers: await Array.fromAsync(waivers, async (it) => ({ ...it, place: await placeOf(runs, it.name) })),
    idle: await Array.fromAsync(lacksWitness && hasTests ? idle.slice(0, MAX_LISTED) : [], async (id) => ({
      id,
      place: { ...(await placeOf(runs, id)), command: undefined },
    })),
  };
}
