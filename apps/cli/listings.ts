import { addUsage, NO_USAGE, type Usage } from "../../state/result.ts";
import { formatCost, print, printJson, table } from "./output.ts";
import { withStore } from "./store.ts";

const SHOWN_RUNS = 50;

export const runs = withStore(async ({ flags }, { store }) => {
  if (flags.json) return printJson((await store.list()).map(({ result }) => result));
  const listed = await store.list(SHOWN_RUNS + 1);
  const rows = listed
    .slice(0, SHOWN_RUNS)
    .map(({ created, title, result }) => [
      result.runId ?? "",
      new Date(created).toISOString().slice(0, 16).replace("T", " "),
      result.status,
      formatCost(result.usage.costUsd),
      title.slice(0, 60),
    ]);
  print(
    rows.length
      ? table([["Run", "Started (UTC)", "Status", "Cost", "Requirement"], ...rows])
      : "No runs yet.",
  );
  if (listed.length > SHOWN_RUNS) print(`The latest ${SHOWN_RUNS} are shown; --json lists all.`);
});

export const costs = withStore(async ({ flags }, { store }) => {
  const spending = (await store.spending()).filter(({ model }) => model !== "script");
  const by = (field: "month" | "model" | "role"): Record<string, Usage> => {
    const totals = new Map<string, Usage>();
    for (const spend of spending)
      totals.set(spend[field], addUsage(totals.get(spend[field]) ?? NO_USAGE, spend.usage));
    return Object.fromEntries([...totals].sort(([a], [b]) => a.localeCompare(b)));
  };
  const groups = { byMonth: by("month"), byModel: by("model"), byRole: by("role") };
  if (flags.json)
    return printJson({
      total: spending.reduce((total, { usage }) => addUsage(total, usage), NO_USAGE),
      ...groups,
    });
  const rows = Object.entries(groups).flatMap(([title, group]) => [
    [title.slice(2), "Calls", "Tokens in", "Cached", "Tokens out", "Cost"],
    ...Object.entries(group).map(([name, usage]) =>
      [
        name,
        usage.calls,
        usage.inputTokens,
        usage.cachedTokens,
        usage.outputTokens,
        formatCost(usage.costUsd),
      ].map(String),
    ),
    ["", "", "", "", "", ""],
  ]);
  print(spending.length ? table(rows).trimEnd() : "No model calls yet.");
});
