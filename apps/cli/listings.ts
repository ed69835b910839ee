import { NO_REQUIREMENT } from "../../state/options.ts";
import type { Usage } from "../../state/result.ts";
import {
  asTyped,
  formatCost,
  print,
  printJson,
  table,
  totalUsage,
  USAGE_HEAD,
  usageCells,
} from "./output.ts";
import { withStore } from "./store.ts";
import { clip } from "./wrap.ts";

const SHOWN_RUNS = 50;
const NARROW = 72;

/** One line a row. A narrow terminal does without the `minor` columns. */
function printTable(rows: string[][], minor: number[]): void {
  const columns = process.stdout.columns || Infinity;
  const kept = rows.map((row) => row.filter((_, index) => columns >= NARROW || !minor.includes(index)));
  print(table(kept).replace(/.+/g, (line) => clip(line, columns)));
}

export function titleOf(requirement: string): string {
  return requirement.startsWith(NO_REQUIREMENT.slice(0, 50)) ? "(no requirement)" : requirement;
}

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
      titleOf(title),
    ]);
  if (!rows.length) return print(asTyped('No runs yet. Begin with: tercet run "your task"'));
  printTable([["Run", "Started (UTC)", "Status", "Cost", "Requirement"], ...rows], [1, 3]);
  if (listed.length > SHOWN_RUNS) print(`The latest ${SHOWN_RUNS} are shown; --json lists all.`);
});

export const costs = withStore(async ({ flags }, { store }) => {
  const spending = (await store.spending()).filter(({ model }) => model !== "script");
  const by = (field: "month" | "model" | "role"): Record<string, Usage> => {
    const groups = [...Map.groupBy(spending, (spend) => spend[field])].sort(([a], [b]) => a.localeCompare(b));
    return Object.fromEntries(groups.map(([name, calls]) => [name, totalUsage(calls)]));
  };
  const groups = { byMonth: by("month"), byModel: by("model"), byRole: by("role") };
  if (flags.json) return printJson({ total: totalUsage(spending), ...groups });
  const rows = Object.entries(groups).flatMap(([title, group]) => [
    [title.slice(2), ...USAGE_HEAD],
    ...Object.entries(group).map(([name, usage]) => [name, ...usageCells(usage)]),
    ["", "", "", "", "", ""],
  ]);
  if (spending.length) printTable(rows.slice(0, -1), [2, 3, 4]);
  else print("No model calls yet.");
});
