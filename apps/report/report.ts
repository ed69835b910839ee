import type { FullResults } from "../../verify/gather.ts";
import { type History, readHistory } from "../../runtime/history.ts";
import { Secrets } from "../../services/secrets/secrets.ts";
import { maskedDiff } from "../../services/secrets/survey.ts";
import { Vault } from "../../services/secrets/vault.ts";
import type { Store } from "../../services/store/store.ts";
import { activeMs, changeOf, type EventOf, eventsOf, type RunEvent } from "../../state/events.ts";
import type { Lines } from "../../state/evidence.ts";
import { describeLines, keptEvidence } from "../../state/proof.ts";
import { describeCheck } from "../../state/project.ts";
import { addUsage, NO_USAGE, type Usage } from "../../state/result.ts";
import { declaredName, idOf, refOf } from "../../state/tests.ts";
import { formatCost, formatSeconds, formatUsage } from "../cli/output.ts";
import { type Html, html } from "./html.ts";
import { markDiff } from "./marked-diff.ts";
import { STYLE } from "./style.ts";

const MAX_DIFF_LINES = 3000;
const MAX_TEST_ROWS = 300;

/** A test with many cases is named once. */
function withoutCases(ids: string[]): string[] {
  return [...new Set(ids.map((id) => idOf(refOf(id).holder, declaredName(id) || undefined)))];
}

function criteria(events: RunEvent[]): Html {
  const evidence = keptEvidence(events);
  if (!evidence) return html`<p class="faint">No checks ran on this change.</p>`;
  const names = (ids: string[]): Html[] => ids.map((id) => html`<div><code>${id}</code></div>`);
  const rows = evidence.criteria.map(
    ({ text, tests }) =>
      html`<tr><td>${text}</td><td>${tests.length ? html`<span class="pass">${names(withoutCases(tests))}</span>` : html`<span class="skip">No test shows it</span>`}</td></tr>`,
  );
  const facts = {
    Commands: evidence.checks.map(describeCheck),
    "Fail without the change, pass with it": withoutCases(evidence.witnesses),
    "Planted fault that they catch": evidence.fault ? [evidence.fault] : [],
    "Failed before, and still do": evidence.oldFailures,
    Flaky: evidence.flaky,
    "Tree tested": [evidence.tree],
  };
  const factRows = Object.entries(facts).map(
    ([name, ids]) => ids.length > 0 && html`<tr><td class="faint">${name}</td><td>${names(ids)}</td></tr>`,
  );
  return html`<table><tr><th>Criterion</th><th>Evidence</th></tr>${rows}${factRows}</table>
    ${evidence.probes && html`<details><summary>Probes</summary><pre>${evidence.probes}</pre></details>`}`;
}

function timeline(events: RunEvent[]): Html {
  const total = Math.max(1, activeMs(events));
  const rows = events.map((event, index) => {
    if (event.type !== "node_end") return false;
    const start = Math.max(0, activeMs(events.slice(0, index + 1)) - event.ms);
    const place = `margin-left:${((start / total) * 99).toFixed(1)}%;width:${((event.ms / total) * 99).toFixed(1)}%`;
    return html`<tr><td class="tight">${event.node}</td><td class="track"><div class="bar ${event.error && "error"}" style="${place}"></div>${event.error}</td><td class="number">${formatSeconds(event.ms)}</td></tr>`;
  });
  return html`<table>${rows}</table>`;
}

function diffView(patch: string, executed?: Lines): Html {
  const lines = markDiff(patch, executed);
  const shown = lines
    .slice(0, MAX_DIFF_LINES)
    .map(
      ({ text, kind, ran }) =>
        html`<span class="${kind} ${ran !== undefined && (ran ? "ran" : "not-run")}">${text.slice(0, 1000)}</span>`,
    );
  return html`<pre class="diff">${shown}${lines.length > MAX_DIFF_LINES && "[cut; see tercet diff]"}</pre>`;
}

async function keptChange(secrets: Secrets, { events, snapshots }: History): Promise<Html | false> {
  const [change, evidence] = [changeOf(events), keptEvidence(events)];
  if (!change || change.base === change.tree) return false;
  const lines = evidence && describeLines(evidence);
  const patch = await maskedDiff(secrets, snapshots, change.base, change.tree);
  return html`<h2>The change</h2>${lines && html`<p>${lines}. <span class="faint">✓ a test ran the line; ✗ none did.</span></p>`}${diffView(patch, evidence?.lines)}`;
}

function testTable({ before, after }: FullResults): Html {
  const earlier = new Map(before.map(({ id, status }) => [id, status]));
  const interest = ({ id, status }: (typeof after)[number]): number =>
    status !== "pass" ? 0 : earlier.get(id) !== status ? 1 : 2;
  const rows = after
    .toSorted((a, b) => interest(a) - interest(b))
    .slice(0, MAX_TEST_ROWS)
    .map(
      ({ id, status }) =>
        html`<tr><td><code>${id}</code></td><td class="tight ${earlier.get(id) ?? "faint"}">${earlier.get(id) ?? "new"}</td><td class="tight ${status}">${status}</td></tr>`,
    );
  const passed = after.filter(({ status }) => status === "pass").length;
  return html`<details><summary>Tests: ${passed} of ${after.length} pass</summary><table><tr><th>Test</th><th class="tight">Before</th><th class="tight">After</th></tr>${rows}</table></details>`;
}

async function iteration(
  store: Store,
  secrets: Secrets,
  { id, spec, events, snapshots }: History,
  verdict: EventOf<"verdict">,
): Promise<Html> {
  const upTo = events.slice(0, events.indexOf(verdict));
  const previous = eventsOf(upTo, "verdict").at(-1);
  const own = upTo.slice(previous ? upTo.indexOf(previous) : 0);
  const from = previous?.tree ?? changeOf(events)?.base ?? verdict.tree;
  const isWholeChange = !previous && verdict.tree === changeOf(events)?.tree;
  const results = await secrets.maskAll(await store.getJson<FullResults>(id, `evidence/${verdict.tree}`));
  const reviews = eventsOf(own, "review").map(
    ({
      node,
      review,
    }) => html`<p>The ${node} says <b class="${review.verdict.toLowerCase()}">${review.verdict}</b></p><ul>
      ${review.findings.map(({ message, blocking }) => html`<li class="text">${blocking ? "Blocking: " : "Note: "}${message}</li>`)}
      ${review.wrong_tests.map(({ name, quote, reason }) => html`<li>Disputes <code>${name}</code>, citing “${quote}”. ${reason}</li>`)}
      ${review.confirmed.map(({ name, quote, reason }) => html`<li>Confirms <code>${name}</code>${quote && `, citing “${quote}”`}. ${reason}</li>`)}</ul>`,
  );
  return html`<h3>Iteration ${verdict.iteration}: <span class="${verdict.pass ? "pass" : "fail"}">${verdict.pass ? "no objections" : "FAIL"}</span></h3>
    ${verdict.reasons.length > 0 && html`<pre>${verdict.reasons.join("\n\n").replaceAll(spec.dir, ".")}</pre>`}${reviews}${results && testTable(results)}
    ${!isWholeChange && html`<details><summary>Diff${previous && ` since iteration ${previous.iteration}`}</summary>${diffView(await maskedDiff(secrets, snapshots, from, verdict.tree))}</details>`}`;
}

function costByRole(events: RunEvent[]): Html {
  const totals = new Map<string, Usage>();
  for (const { node, model, usage } of eventsOf(events, "call")) {
    totals.set(`${node} (${model})`, addUsage(totals.get(`${node} (${model})`) ?? NO_USAGE, usage));
  }
  const cells = (values: (string | number)[]): Html[] =>
    values.map((value) => html`<td class="number">${value}</td>`);
  const rows = [...totals].map(
    ([role, usage]) =>
      html`<tr><td class="tight">${role}</td>${cells([usage.calls, usage.inputTokens, usage.cachedTokens, usage.outputTokens, formatCost(usage.costUsd)])}</tr>`,
  );
  const heads = ["Calls", "Tokens in", "Cached", "Tokens out", "Cost"].map(
    (name) => html`<th class="number">${name}</th>`,
  );
  return html`<div class="scroll"><table><tr><th>Role</th>${heads}</tr>${rows}</table></div>`;
}

/** One page with no scripts and no outside requests, fit to attach to a pull request. */
export async function renderReport(store: Store, id: string): Promise<string> {
  const { snapshots, ...stored } = await readHistory(store, id);
  const secrets = await new Secrets(new Vault(store, id, stored.spec.dir)).recall();
  // A run stored by 0.1.0 was not masked by content. Prompts are not shown, and so need no scan.
  const shown = stored.events.map((event) => (event.type === "call" ? { ...event, prompt: [] } : event));
  const history = { ...(await secrets.maskAll({ ...stored, events: shown })), snapshots };
  const { spec, result, events } = history;
  const iterations = await Promise.all(
    eventsOf(events, "verdict").map((verdict) => iteration(store, secrets, history, verdict)),
  );
  const page = html`<!doctype html><html><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
    <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
    <title>${result.status.toUpperCase()}: Tercet run ${id}</title><style>${STYLE}</style></head><body>
    <header class="${result.status}"><h1>${result.status.toUpperCase()}</h1><p class="text">${result.message.replaceAll(spec.dir, "the project")}</p>
    <p class="faint">Run ${id} · ${formatSeconds(activeMs(events))} · ${formatUsage(result.usage)}</p></header>
    <h2>Requirement</h2><p class="text">${spec.requirement}</p>
    <h2>Criteria and evidence</h2>${criteria(events)}
    ${await keptChange(secrets, history)}
    <h2>Timeline</h2>${timeline(events)}
    <h2>Iterations</h2>${iterations}
    <h2>Cost by role</h2>${costByRole(events)}
    </body></html>`;
  return page.markup;
}
