import { eventsOf, type RunEvent } from "../../state/events.ts";
import type { Evidence } from "../../state/evidence.ts";
import { describeFinding } from "../../state/findings.ts";
import { describeLines, keptEvidence } from "../../state/proof.ts";
import type { RunResult } from "../../state/result.ts";
import { declaredName } from "../../state/tests.ts";
import { formatUsage, print } from "./output.ts";

const MARGIN = 9;
const MAX_TESTS = 3;
const MARKS = { error: "✗", warning: "?", notice: "·" };

function criterionLines({ text, tests }: Evidence["criteria"][number]): string[] {
  const all = [...new Set(tests.map((id) => declaredName(id) || id))];
  const names = all.slice(0, MAX_TESTS);
  const more = all.length > MAX_TESTS ? " and more" : "";
  return tests.length ? [`✓ ${text}`, `  ${names.join(", ")}${more}`] : [`· ${text}`, "  no test shows it"];
}

/** The closing lines. The message comes last, since it says what to do next. */
export function printSummary(result: RunResult, events: RunEvent[]): void {
  const tree = eventsOf(events, "kept").at(-1)?.tree;
  const judged = events.slice(
    0,
    events.findLastIndex((event) => event.type === "verdict" && event.tree === tree) + 1,
  );
  const from = judged.findLastIndex((event) => event.type === "evidence");
  const evidence = tree ? keptEvidence(events) : undefined;
  const reviews = eventsOf(judged.slice(Math.max(0, from)), "review").slice(from < 0 ? -1 : 0);
  const rows = {
    Files: result.files.join(", "),
    Tests: evidence && `${evidence.passed} pass, ${evidence.failed} fail`,
    Criteria: evidence?.criteria.flatMap(criterionLines).join(`\n${" ".repeat(MARGIN)}`),
    Lines: evidence && describeLines(evidence),
    Catches: evidence?.fault,
    Written: result.newTests?.join(", "),
    Review: reviews.map(({ node, review }) => `${review.verdict} (${node})`).join(", "),
    Usage: result.usage.calls > 0 && formatUsage(result.usage),
  };
  const lines = Object.entries(rows).flatMap(([name, value]) =>
    value ? `${name.padEnd(MARGIN)}${value}` : [],
  );
  if (lines.length) print(`\n${lines.join("\n")}`);
  // The row of lines has said which did not run.
  const findings = (result.findings ?? []).filter(
    ({ level, kind }) => level !== "notice" || kind !== "not-executed",
  );
  for (const finding of findings) print(`\n${MARKS[finding.level]} ${describeFinding(finding)}`);
  if (findings.length) print("");
  const isProblem = result.status === "error" || result.status === "provider";
  print(`${result.status.toUpperCase()}: ${result.message}`, isProblem ? process.stderr : process.stdout, [
    "bold",
    result.status === "pass" ? "green" : "yellow",
  ]);
}
