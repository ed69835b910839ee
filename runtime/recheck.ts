import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { TercetError } from "../state/errors.ts";
import { eventsOf } from "../state/events.ts";
import type { TestResult } from "../state/evidence.ts";
import type { RunResult } from "../state/result.ts";
import { readHistory, requireChange } from "./history.ts";
import { type Host, openRun } from "./open-run.ts";
import type { FullResults } from "../verify/examine.ts";
import { isRed, passes } from "../verify/trial.ts";

const TIMEOUT_MS = 600_000;

/** Runs a run's recorded commands on its folder as that is now. No model is asked. */
export async function recheck(host: Host, id: string): Promise<RunResult> {
  const history = await readHistory(host.store, id);
  const { base, tree } = requireChange(history);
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

  const run = await openRun(host, id, { withoutModel: true });
  try {
    const current = await run.snapshots.capture(run.spec.dir);
    const now = new Map<string, TestResult>();
    for (const job of recorded.jobs) {
      for (const test of (await run.checker.job(current, job, TIMEOUT_MS, randomUUID())).results)
        now.set(test.id, test);
    }
    const wasRed = new Set(recorded.before.filter(isRed).map((test) => test.id));
    const evidence = eventsOf(history.events, "evidence").findLast(
      (event) => event.evidence.tree === tree,
    )?.evidence;
    const required = [
      ...recorded.after.filter((test) => test.status === "pass").map((test) => test.id),
      ...(evidence?.failures ?? [])
        .filter((failure) => failure.id.includes("::") || now.has(failure.id))
        .map((failure) => failure.id),
      ...[...now.values()].filter((test) => isRed(test) && !wasRed.has(test.id)).map((test) => test.id),
    ];
    const failing = [...new Set(required)].filter((test) => !passes(now, test));
    if (failing.length) {
      const hint =
        current === base ? ` The change is not in the folder; take it with: tercet apply ${id}` : "";
      return result("fail", `${failing.length} failing or gone: ${failing.slice(0, 10).join(", ")}.${hint}`);
    }
    const changed = await run.snapshots.changedPaths(tree, current);
    const since = changed.length
      ? `Changed since: ${changed.slice(0, 10).join(", ")}.`
      : "The folder is exactly the tree that was tested.";
    const summary = `All ${new Set(required).size} recorded checks pass. ${since}`;
    return history.result.status === "pass"
      ? result("pass", summary)
      : result("unverified", `${summary} The run itself never reached PASS.`);
  } finally {
    await run.close();
  }
}
