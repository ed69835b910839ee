import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { isCode } from "../project/files.ts";
import { requireBranchInFolder } from "../services/workspace/branch.ts";
import { listSome } from "../services/workspace/snapshots.ts";
import { TercetError } from "../state/errors.ts";
import { deliveryOf, eventsOf } from "../state/events.ts";
import { isRed, isTest, passes, type TestResult } from "../state/tests.ts";
import type { RunResult } from "../state/result.ts";
import { readHistory, requireChange } from "./history.ts";
import { type Host, openRun } from "./open-run.ts";
import type { Run } from "./run.ts";
import type { FullResults } from "../verify/gather.ts";

const TIMEOUT_MS = 600_000;
const MAX_ROUNDS = 3;

/** Runs on `current` the checks recorded for `tested`. Tests in the `edited` files need only not fail. */
async function runRecorded(
  run: Run,
  recorded: FullResults,
  tested: string,
  current: string,
  edited: string[] = [],
): Promise<{ count: number; failing: string[] }> {
  const now = new Map<string, TestResult>();
  for (const job of recorded.jobs) {
    for (const test of (await run.checker.job(current, job, TIMEOUT_MS, randomUUID())).results)
      now.set(test.id, test);
  }
  const wasRed = new Set(recorded.before.filter(isRed).map((test) => test.id));
  const evidence = eventsOf(run.record.milestones, "evidence").findLast(
    (event) => event.evidence.tree === tested,
  )?.evidence;
  const required = new Set([
    ...recorded.after
      .filter(({ id, status }) => status === "pass" && !edited.some((path) => id.startsWith(`${path}::`)))
      .map((test) => test.id),
    ...(evidence?.failures ?? [])
      .filter((failure) => isTest(failure.id) || now.has(failure.id))
      .map((failure) => failure.id),
    ...[...now.values()].filter((test) => isRed(test) && !wasRed.has(test.id)).map((test) => test.id),
  ]);
  return { count: required.size, failing: [...required].filter((test) => !passes(now, test)) };
}

/**
 * Throws unless the folder, with the change in it, passes the recorded checks. They run only if the folder has moved
 * on, and so `open` is called only then. Gives the files in which it has.
 */
export async function confirmChange(
  { id, spec, store, snapshots }: Pick<Run, "id" | "spec" | "store" | "snapshots">,
  { base, tree }: { base: string; tree: string },
  open: () => Run | Promise<Run>,
): Promise<string[]> {
  const recorded = await store.getJson<FullResults>(id, `evidence/${tree}`);
  if (!recorded?.jobs.length) return [];
  const paths = await snapshots.changedPaths(base, tree);
  const refuse = (why: string): never => {
    throw new TercetError(
      "conflict",
      `Nothing was written, since ${why}`,
      "Run again on the folder as it is.",
    );
  };
  for (let round = 0, tested = tree; ; round++) {
    const current = await snapshots.graft(await snapshots.capture(spec.dir), tree, paths);
    const edited = await snapshots.changedPaths(tree, current);
    const untested = await snapshots.changedPaths(tested, current);
    // A log that grows all the time must not hold a delivery up for ever.
    if (!untested.length || (round === MAX_ROUNDS && !untested.some(isCode))) return edited;
    if (round === MAX_ROUNDS) refuse(`${listSome(untested)} keeps changing while the checks run`);
    const { failing } = await runRecorded(await open(), recorded, tree, current, edited);
    if (failing.length)
      refuse(`${listSome(edited)} changed meanwhile, and with that the change fails ${listSome(failing)}`);
    tested = current;
  }
}

/** Runs a run's recorded commands on its folder as that is now. No model is asked. */
export async function recheck(host: Host, id: string): Promise<RunResult> {
  const history = await readHistory(host.store, id);
  const { base, tree } =
    (history.spec.graph === "check" && deliveryOf(history.events)) || requireChange(history);
  const result = (status: RunResult["status"], message: string): RunResult => ({
    ...history.result,
    status,
    message,
  });
  const recorded = await host.store.getJson<FullResults>(id, `evidence/${tree}`);
  if (!recorded?.jobs.length)
    return result("unverified", "This run executed no checks, so there is nothing to run again.");
  if (!existsSync(history.spec.dir))
    throw new TercetError("input", `${history.spec.dir} no longer exists`, "Restore it first.");
  await requireBranchInFolder(history.spec);

  const run = await openRun(host, id, { withoutModel: true });
  try {
    const current = await run.snapshots.capture(run.spec.dir);
    const { count, failing } = await runRecorded(run, recorded, tree, current);
    if (failing.length) {
      const hint =
        current === base && base !== tree
          ? ` The change is not in the folder; take it with: tercet apply ${id}`
          : "";
      return result("fail", `${failing.length} failing or gone: ${listSome(failing)}.${hint}`);
    }
    const changed = await run.snapshots.changedPaths(tree, current);
    const since = changed.length
      ? `Changed since: ${listSome(changed)}.`
      : "The folder is exactly the tree that was tested.";
    const summary = `All ${count} recorded checks pass. ${since}`;
    return history.result.status === "pass"
      ? result("pass", summary)
      : result("unverified", `${summary} The run itself never reached PASS.`);
  } finally {
    await run.close();
  }
}
