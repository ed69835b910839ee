import { pathToFileURL } from "node:url";
import type { FullResults } from "../../verify/gather.ts";
import { type History, readHistory } from "../../runtime/history.ts";
import { Secrets } from "../../services/secrets/secrets.ts";
import { maskedDiff } from "../../services/secrets/survey.ts";
import { Vault } from "../../services/secrets/vault.ts";
import type { Store } from "../../services/store/store.ts";
import { activeMs, changeOf, deliveryOf, type EventOf, eventsOf, type RunEvent } from "../../state/events.ts";
import type { Lines } from "../../state/evidence.ts";
import type { Finding } from "../../state/findings.ts";
import { NO_REQUIREMENT } from "../../state/options.ts";
import { describeLines, keptEvidence } from "../../state/proof.ts";
import { describeCheck } from "../../state/project.ts";
import type { Ruling } from "../../state/review.ts";
import { declaredName, idOf, refOf } from "../../state/tests.ts";
import { formatSeconds, formatUsage, totalUsage, USAGE_HEAD, usageCells } from "../cli/output.ts";
import type { Block, Blocks, Span, Text } from "./document.ts";
import { asMarkdown } from "./markdown.ts";
import { markDiff } from "./marked-diff.ts";
import { asPage } from "./page.ts";

const MAX_DIFF_LINES = 3000;
const MAX_TEST_ROWS = 300;
const LEVELS: Record<Finding["level"], Span> = {
  error: { text: "✗ Error: ", tone: "fail" },
  warning: { text: "? Not shown: ", tone: "skip" },
  notice: { text: "· Note: ", tone: "faint" },
};

/** A test with many cases is named once. */
function withoutCases(ids: string[]): string[] {
  return [...new Set(ids.map((id) => idOf(refOf(id).holder, declaredName(id) || undefined)))];
}

const heading = (text: Text, level: 2 | 3 = 2): Block => ({ is: "heading", level, text });
const paragraph = (...text: Text[]): Block => ({ is: "paragraph", text });
const code = (text: string, tone?: string): Span => ({ text, tone, isCode: true });
const faint = (text: string): Span => ({ text, tone: "faint" });

/** A report is passed on, so it does not say where the project lies. */
function withoutDir(text: string, dir: string): string {
  return text.replaceAll(pathToFileURL(dir).href, ".").replaceAll(dir, ".");
}

/** A message, with what it puts between backticks as code. */
function withCode(message: string): Text {
  return message.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? code(part) : part));
}

function findings({ result, spec }: History): Blocks {
  const all = (result.findings ?? []).flatMap(({ level, file, line, message, output, command }): Blocks => {
    const details = [output, command && `$ ${command}`].filter(Boolean).join("\n");
    const place = file && [code(line ? `${file}:${line}` : file), " "];
    return [
      paragraph(LEVELS[level], place, withCode(message)),
      details && { is: "verbatim", text: withoutDir(details, spec.dir) },
    ];
  });
  return all.length ? [heading("Findings"), ...all] : [];
}

function criteria(events: RunEvent[]): Blocks {
  const evidence = keptEvidence(events);
  if (!evidence) return [paragraph(faint("No checks ran on this change."))];
  const rows = evidence.criteria.map(({ text, tests }) => [
    text,
    tests.length ? code(withoutCases(tests).join("\n"), "pass") : { text: "No passing test", tone: "skip" },
  ]);
  const facts = Object.entries({
    Commands: evidence.checks.map(describeCheck),
    "Fail without the change, pass with it": withoutCases(evidence.witnesses),
    "Planted fault that they catch": evidence.fault ? [evidence.fault] : [],
    "Failed before, and still do": evidence.oldFailures,
    Flaky: evidence.flaky,
    "Tree tested": [evidence.tree],
  }).flatMap(([name, ids]) => (ids.length ? [[faint(name), code(ids.join("\n"))]] : []));
  return [
    rows.length > 0 && { is: "table", head: ["Criterion", "Shown by"], rows },
    { is: "table", head: ["Checks", ""], rows: facts },
    evidence.probes && {
      is: "details",
      summary: "Probes",
      body: [{ is: "verbatim", text: evidence.probes }],
    },
  ];
}

function timeline(events: RunEvent[]): Block {
  const total = Math.max(1, activeMs(events));
  const steps = eventsOf(events, "node_end").filter(({ ms, error }) => error ?? ms >= total / 100);
  const rows = steps.map((event) => ({
    name: event.node,
    start: Math.max(0, activeMs(events.slice(0, events.indexOf(event) + 1)) - event.ms) / total,
    share: event.ms / total,
    time: formatSeconds(event.ms),
    error: event.error,
  }));
  return { is: "timeline", rows };
}

function diffView(patch: string, executed?: Lines): Block {
  const all = markDiff(patch, executed);
  const lines = all.slice(0, MAX_DIFF_LINES).map((line) => ({ ...line, text: line.text.slice(0, 1000) }));
  if (all.length > MAX_DIFF_LINES) lines.push({ text: "[cut; see tercet diff]", kind: "hunk" });
  return { is: "diff", lines };
}

async function keptChange(secrets: Secrets, { events, snapshots }: History): Promise<Blocks> {
  const [change, evidence] = [changeOf(events), keptEvidence(events)];
  if (!change || change.base === change.tree) return [];
  const lines = evidence && describeLines(evidence);
  return [
    heading("The change"),
    lines && paragraph(`${lines}. `, faint("✓ a test ran the line; ✗ none did.")),
    diffView(await maskedDiff(secrets, snapshots, change.base, change.tree), evidence?.lines),
  ];
}

/** Who reads a check's report may not have its store, which in CI ends with the job. */
async function newTests(secrets: Secrets, { result, events, snapshots }: History): Promise<Blocks> {
  const added = result.newTests?.length ? deliveryOf(events) : undefined;
  if (!added) return [];
  const patch = await maskedDiff(secrets, snapshots, added.base, added.tree);
  return [
    heading("Tests that Tercet wrote"),
    paragraph(
      "The run's id is known only where it ran. Elsewhere, add the tests by giving this patch to ",
      code("git apply"),
      ".",
    ),
    { is: "details", summary: "Patch", body: [{ is: "verbatim", text: patch }] },
  ];
}

function testTable({ before, after }: FullResults): Block {
  const earlier = new Map(before.map(({ id, status }) => [id, status]));
  const interest = ({ id, status }: (typeof after)[number]): number =>
    status !== "pass" ? 0 : earlier.get(id) !== status ? 1 : 2;
  const outcome = (status?: string): Span => (status ? { text: status, tone: status } : faint("new"));
  const rows = after
    .toSorted((a, b) => interest(a) - interest(b))
    .slice(0, MAX_TEST_ROWS)
    .map(({ id, status }) => [code(id), outcome(earlier.get(id)), outcome(status)]);
  return {
    is: "details",
    summary: `Tests: ${after.filter(({ status }) => status === "pass").length} of ${after.length} pass`,
    body: [{ is: "table", head: ["Test", "Before", "After"], columns: ["", "tight", "tight"], rows }],
  };
}

function reviewView({ node, review }: EventOf<"review">): Blocks {
  const ruling =
    (verb: string) =>
    ({ name, quote, reason }: Ruling): Text => [
      verb,
      code(name),
      `${quote && `, citing “${quote}”`}. ${reason}`,
    ];
  const items = [
    ...review.findings.map(({ message, blocking }) => `${blocking ? "Blocking" : "Note"}: ${message}`),
    ...review.wrong_tests.map(ruling("Disputes ")),
    ...review.confirmed.map(ruling("Confirms ")),
  ];
  return [
    paragraph(`The ${node} says `, { text: review.verdict, tone: review.verdict.toLowerCase() }),
    { is: "list", items },
  ];
}

async function iteration(
  store: Store,
  secrets: Secrets,
  { id, spec, events, snapshots }: History,
  verdict: EventOf<"verdict">,
): Promise<Blocks> {
  const upTo = events.slice(0, events.indexOf(verdict));
  const previous = eventsOf(upTo, "verdict").at(-1);
  const own = upTo.slice(previous ? upTo.indexOf(previous) : 0);
  const from = previous?.tree ?? changeOf(events)?.base ?? verdict.tree;
  const isWholeChange = !previous && verdict.tree === changeOf(events)?.tree;
  const results = await secrets.maskAll(await store.getJson<FullResults>(id, `evidence/${verdict.tree}`));
  const reasons = withoutDir(verdict.reasons.join("\n\n"), spec.dir);
  // A check has one verdict, whose reasons are its findings.
  const isCheck = spec.graph === "check";
  const outcome = verdict.pass ? { text: "no objections", tone: "pass" } : { text: "FAIL", tone: "fail" };
  return [
    !isCheck && heading([`Iteration ${verdict.iteration}: `, outcome], 3),
    !isCheck && reasons && { is: "verbatim", text: reasons },
    ...eventsOf(own, "review").flatMap(reviewView),
    results && testTable(results),
    !isWholeChange && {
      is: "details",
      summary: previous ? `Diff since iteration ${previous.iteration}` : "Diff",
      body: [diffView(await maskedDiff(secrets, snapshots, from, verdict.tree))],
    },
  ];
}

function costByRole(events: RunEvent[]): Blocks {
  const byRole = Map.groupBy(eventsOf(events, "call"), ({ node, model }) => `${node} (${model})`);
  const rows = [...byRole].map(([role, calls]) => [role, ...usageCells(totalUsage(calls))]);
  const head = ["Role", ...USAGE_HEAD];
  const columns = head.map((_, index) => (index ? "number" : "tight"));
  return rows.length ? [heading("Cost by role"), { is: "table", head, columns, rows }] : [];
}

/** A run's report, fit to attach to a pull request. */
export async function renderReport(
  store: Store,
  id: string,
  format: "html" | "markdown" = "html",
): Promise<string> {
  const { snapshots, ...stored } = await readHistory(store, id);
  const secrets = await new Secrets(new Vault(store, id, stored.spec.dir)).recall();
  // A run stored by 0.1.0 was not masked by content. Prompts are not shown, and so need no scan.
  const shown = stored.events.map((event) => (event.type === "call" ? { ...event, prompt: [] } : event));
  const history = { ...(await secrets.maskAll({ ...stored, events: shown })), snapshots };
  const { spec, result, events } = history;
  const iterations = await Promise.all(
    eventsOf(events, "verdict").map((verdict) => iteration(store, secrets, history, verdict)),
  );
  const summary = [
    paragraph(withCode(result.message.replaceAll(spec.dir, "the project"))),
    paragraph(
      faint(
        `Run ${id} · ${formatSeconds(activeMs(events))} · ${result.usage.calls ? formatUsage(result.usage) : "no model call"}`,
      ),
    ),
  ];
  const hasRequirement = spec.requirement !== NO_REQUIREMENT;
  const blocks: Blocks = [
    { is: "banner", status: result.status, body: summary },
    ...findings(history),
    ...(await newTests(secrets, history)),
    hasRequirement && heading("Requirement"),
    hasRequirement && { is: "verbatim", text: spec.requirement, wraps: true },
    heading("Evidence"),
    ...criteria(events),
    ...(await keptChange(secrets, history)),
    iterations.length > 0 && heading(spec.graph === "check" ? "Tests and review" : "Iterations"),
    ...iterations.flat(),
    heading("Timeline"),
    timeline(events),
    ...costByRole(events),
  ];
  return format === "html"
    ? asPage(`${result.status.toUpperCase()}: Tercet run ${id}`, blocks)
    : asMarkdown(blocks);
}
