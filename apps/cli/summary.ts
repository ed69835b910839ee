import { eventsOf, type RunEvent } from "../../state/events.ts";
import type { Evidence } from "../../state/evidence.ts";
import { describeFinding } from "../../state/findings.ts";
import { describeLines, keptEvidence } from "../../state/proof.ts";
import type { RunResult, Status } from "../../state/result.ts";
import { declaredName } from "../../state/tests.ts";
import { asTyped, formatUsage, print } from "./output.ts";
import { COMMAND } from "./wrap.ts";

const MARGIN = 10;
const MAX_TESTS = 3;
const MARKS = { error: "✗", warning: "?", notice: "·" };
const COLOURS: Partial<Record<Status, "green" | "red">> = {
  pass: "green",
  fail: "red",
  error: "red",
  provider: "red",
};

function criterionLines({ text, tests }: Evidence["criteria"][number]): string[] {
  const all = [...new Set(tests.map((id) => declaredName(id) || id))];
  const names = all.slice(0, MAX_TESTS);
  const more = all.length > MAX_TESTS ? " and more" : "";
  return tests.length
    ? [`✓ ${text}`, `  ${names.join(", ")}${more}`]
    : [`· ${text}`, "  no passing test shows it"];
}

/** What to do after a verdict. Every other ending is an error or a stop, whose message has its remedy. */
function nextStep({ runId: id, status, files, findings, message }: RunResult): string | undefined {
  if (findings && files.length)
    return status === "pass"
      ? `For a pull request: tercet report ${id} --out report.md`
      : `${/ --from /.test(message) ? "Or mend it yourself" : "Mend that"}, and check again.`;
  if (findings) return undefined;
  if (status === "pass" && files.length && !COMMAND.test(message))
    return `See it with \`tercet diff ${id}\`, or take it back with \`tercet undo ${id}\`.`;
  if (status === "unverified") return "Or run again, with a --check that would show it.";
  if (status !== "fail") return undefined;
  return files.length
    ? `Once it is taken, go on with: tercet run --from ${id} "what to mend"`
    : "Run again, and say more in the requirement.";
}

/** The status and its message. At a terminal, what can be done next stands apart. */
export function printEnding({ status, message }: RunResult, next?: string): void {
  const stream = status === "error" || status === "provider" ? process.stderr : process.stdout;
  const text = [`${status.toUpperCase()}: ${message.replace(/^Interrupted\. /, "")}`, next ?? []].flat();
  if (!stream.isTTY) return print(asTyped(text.join(" ")), stream);
  const [first = "", ...rest] = text.flatMap((part) => asTyped(part).split(/(?<=[.?。]) (?=[A-Z])/));
  const steps = rest.findIndex((sentence) => COMMAND.test(sentence) || sentence === next);
  const facts = rest.splice(0, steps < 0 ? rest.length : steps);
  print(first, stream, ["bold", COLOURS[status] ?? "yellow"]);
  if (facts.length) print(facts.join(" "), stream);
  for (const step of rest) print(step, stream);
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
    Review: reviews
      .map(({ node, review }) => review.verdict + (reviews.length > 1 ? ` (${node})` : ""))
      .join(", "),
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
  if (lines.length || findings.length) print("");
  printEnding(result, nextStep(result));
}
