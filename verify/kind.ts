import { isTestPath, roleOf } from "../project/files.ts";
import { sameCode } from "../project/tokens.ts";
import type { Evidence } from "../state/evidence.ts";
import { plannedFiles } from "../state/plan.ts";
import type { CheckRuns, Edit } from "./check-runs.ts";
import { mentions } from "./findings.ts";
import type { Subject } from "./subject.ts";

type Kind = NonNullable<Evidence["kind"]>;

const DOCUMENT =
  /\.(md|markdown|rst|adoc)$|(^|\/)(README|LICEN[CS]E|CHANGE(S|LOG)|NOTICE|AUTHORS|CONTRIBUTING)(\.txt)?$|(^|\/)docs?\/.*\.(txt|png|svg|jpe?g|gif)$/i;
/** A change is of the last kind here that any of its files is. */
const WEIGHT: Kind[] = ["docs", "tests", "upgrade", "code"];

export function isDocument(path: string): boolean {
  return DOCUMENT.test(path);
}

function kindOfPath(path: string): Kind {
  if (roleOf(path) === "manifest" || roleOf(path) === "lock") return "upgrade";
  return isTestPath(path) ? "tests" : isDocument(path) ? "docs" : "code";
}

async function kindOfEdit({ path, before, after, old, now }: Edit): Promise<Kind> {
  return before && after?.mode === before.mode && (await sameCode(path, old, now))
    ? "docs"
    : kindOfPath(path);
}

/** Whether the requirement names a package on a line that the change put into a manifest. */
async function namesPackage(
  { snapshots, trees }: CheckRuns,
  manifests: string[],
  words: string,
): Promise<boolean> {
  const diff = (await snapshots.diff(trees.base, trees.tree, "-U0", "--", ...manifests)).toString();
  const added = new Set(diff.match(/^\+(?!\+\+).*/gm)?.flatMap((line) => line.match(/[a-z][\w-]+/gi) ?? []));
  return /\d/.test(words) && (words.match(/[a-z][\w-]+/gi) ?? []).some((word) => added.has(word));
}

/**
 * The diff says what kind of change it is. A lighter kind than "code" must also be what was asked for, or a coder
 * could pass a feature by writing only its README.
 */
export async function kindOfChange(runs: CheckRuns, subject: Subject): Promise<Kind> {
  const { requirement, plan, base, start, acceptance, drafted } = subject;
  const own = runs.edits.filter(({ path }) => !acceptance.includes(path) || drafted.includes(path));
  const installed = await runs.snapshots.changedPaths(base, start);
  const kinds = [...(await Array.fromAsync(own, kindOfEdit)), ...installed.map(kindOfPath)];
  const paths = [...own.map(({ path }) => path), ...installed];
  const named = [...plannedFiles(plan), ...paths.filter((path) => mentions(requirement, path))];
  const heaviest = (all: Kind[]): Kind | undefined => WEIGHT.findLast((kind) => all.includes(kind));
  const kind = heaviest(kinds) ?? "code";

  // An upgrade may adapt the code, and new tests may need a package.
  if (plan.kind === "upgrade" && kinds.includes("upgrade")) return "upgrade";
  if (plan.kind === "tests" && kinds.includes("tests") && kind !== "code") return "tests";
  const isAskedFor =
    heaviest(named.map(kindOfPath)) === kind ||
    (kind === "docs" && (plan.kind === "docs" || plan.kind === "static")) ||
    (kind === "upgrade" &&
      (await namesPackage(
        runs,
        paths.filter((path) => roleOf(path) === "manifest"),
        requirement,
      )));
  return isAskedFor ? kind : "code";
}
