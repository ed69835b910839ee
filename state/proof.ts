import { changeOf, eventsOf, type RunEvent } from "./events.ts";
import { describeRange, type Evidence, type LineRange } from "./evidence.ts";

const MAX_PLACES = 10;

/** What a result says of its evidence. */
export interface Proof {
  changedLines: number;
  executedLines: number;
  notExecuted: LineRange[];
  criteria: { id: string; tests: string[] }[];
}

function countLines(ranges: LineRange[]): number {
  return ranges.reduce((total, { from, to }) => total + to - from + 1, 0);
}

/** The evidence for the tree that a run kept. */
export function keptEvidence(events: RunEvent[]): Evidence | undefined {
  const tree = changeOf(events)?.tree;
  return eventsOf(events, "evidence").findLast(({ evidence }) => evidence.tree === tree)?.evidence;
}

export function proofOf({ lines, criteria }: Evidence): Proof {
  const { executed = [], notExecuted = [], unmeasured = 0 } = lines ?? {};
  return {
    changedLines: countLines(executed) + countLines(notExecuted) + unmeasured,
    executedLines: countLines(executed),
    notExecuted,
    criteria: criteria.map(({ tests }, index) => ({ id: `C${index + 1}`, tests })),
  };
}

/** Nothing if no line of code was changed. */
export function describeLines(evidence: Evidence): string | undefined {
  const { changedLines, executedLines, notExecuted } = proofOf(evidence);
  const unmeasured = evidence.lines?.unmeasured ?? 0;
  const places = notExecuted.slice(0, MAX_PLACES).map(describeRange);
  const parts = [
    changedLines > unmeasured && `${executedLines} of ${changedLines} changed lines ran`,
    unmeasured > 0 &&
      `${unmeasured} changed lines could not be measured, and are in functions that tests depend on`,
    places.length > 0 && `not run: ${places.join(", ")}${notExecuted.length > MAX_PLACES ? ", …" : ""}`,
  ];
  return parts.filter(Boolean).join("; ") || undefined;
}
