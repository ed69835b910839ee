import { CONFIG_FILE } from "../project/config.ts";
import type { Store, StoredRun } from "../services/store/store.ts";
import { readRevisions } from "../services/workspace/revisions.ts";
import { Snapshots } from "../services/workspace/snapshots.ts";
import { TercetError } from "../state/errors.ts";
import { deliveryOf } from "../state/events.ts";
import { describeFinding } from "../state/findings.ts";
import { MAX_REQUIREMENT_CHARS, NO_REQUIREMENT, type RunOptions } from "../state/options.ts";
import { readHistory } from "./history.ts";

const MAX_FINDINGS = 12;

/** The two trees of the change that a check is to judge, and what it is judged against. */
export async function changeToCheck(
  home: string,
  dir: string,
  { base, baseTree, requirement }: RunOptions,
): Promise<Partial<RunOptions>> {
  const snapshots = new Snapshots(home, dir);
  if (baseTree) {
    await snapshots.files(baseTree).catch(() => {
      throw new TercetError("input", `The store no longer has that snapshot of ${dir}`, "Take a new one.");
    });
    return { givenTree: await snapshots.capture(dir) };
  }
  const { messages, ...trees } = await readRevisions(snapshots, dir, base, CONFIG_FILE);
  const isStated = requirement !== NO_REQUIREMENT || !messages;
  return { ...trees, requirement: isStated ? requirement : messages.slice(0, MAX_REQUIREMENT_CHARS) };
}

/** A run that follows a check begins on the folder with that check's tests in it, and must turn its failures green. */
export async function changeToRepair(
  store: Store,
  dir: string,
  check: StoredRun,
  { requirement }: RunOptions,
): Promise<Partial<RunOptions>> {
  const { events, snapshots, result, spec } = await readHistory(store, check.id);
  const findings = (result.findings ?? []).filter(({ level }) => level !== "notice");
  const isStated = requirement !== NO_REQUIREMENT;
  if (!findings.length && !isStated)
    throw new TercetError("usage", `Check ${check.id} found nothing to repair`, "Give a requirement.");
  if (dir !== spec.dir)
    throw new TercetError("usage", `Check ${check.id} judged ${spec.dir}`, "Leave out --dir.");

  const givenTree = await snapshots.capture(dir);
  const { base = givenTree, tree = givenTree } = deliveryOf(events) ?? {};
  const edited = await snapshots.changedPaths(base, givenTree);
  const tests = (result.newTests ?? []).filter((path) => !edited.includes(path));
  const brief = [
    spec.requirement,
    findings.length > 0 && "The project already holds an attempt at this. Mend what a check of it found:",
    ...findings.slice(0, MAX_FINDINGS).map(describeFinding),
    isStated && `The user adds: ${requirement}`,
  ];
  return {
    givenTree,
    baseTree: await snapshots.graft(givenTree, tree, tests),
    requirement: brief.filter(Boolean).join("\n\n").slice(0, MAX_REQUIREMENT_CHARS),
    goals: findings.flatMap(({ level, test }) => (level === "error" && test) || []),
  };
}
