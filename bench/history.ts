import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { graph } from "../graphs/code.ts";
import { openHost, runGraph } from "../runtime/drive.ts";
import { eventsOf } from "../state/events.ts";
import {
  type Case,
  type Files,
  filesOf,
  findFault,
  modelFor,
  readCases,
  requirementOf,
  withFault,
} from "./commits.ts";
import { markdownTable, share, Workbench } from "./harness.ts";
import type { Flags } from "./main.ts";

interface Row {
  status: string;
  /** The kind of each waiver that the reviewer confirmed. */
  waived: string[];
  seconds: number;
  message: string;
}

async function play(bench: Workbench, given: Case, files: Files, config?: string): Promise<Row> {
  const [requirement, model] = [requirementOf(given), await modelFor(given, files)];
  const host = await openHost(
    { TERCET_HOME: bench.host.store.home, DEEPSEEK_BASE_URL: model.url },
    bench.folder,
  );
  const startedAt = Date.now();
  if (config) writeFileSync(join(given.dir, "tercet.toml"), config);
  try {
    const { runId, status, message } = await runGraph(
      graph,
      { requirement, dir: given.dir, maxIterations: 1, deliver: false },
      { host },
    );
    const events = await host.store.events(runId ?? "");
    const names = eventsOf(events, "verdict").at(-1)?.waived ?? [];
    const asked = eventsOf(events, "evidence").at(-1)?.evidence.waivers ?? [];
    const waived = asked.filter(({ name }) => names.includes(name)).map(({ kind }) => String(kind));
    return {
      status,
      waived,
      message: `${runId} ${message}`,
      seconds: Math.round((Date.now() - startedAt) / 1000),
    };
  } finally {
    if (config) rmSync(join(given.dir, "tercet.toml"));
    model.close();
    await host.store.db.close();
  }
}

/** Replays real commits. `--arms real` leaves out the fault, and `--arms search` only finds it. */
export default async function history(flags: Flags): Promise<void> {
  const bench = await Workbench.open({ concurrency: "1", ...flags }, "history");
  const cases = readCases(flags);
  const faults = await bench.rows("faults", flags.arms === "real" ? [] : cases, async (given) =>
    findFault(given),
  );
  if (flags.arms === "search") return;
  const plain = await bench.rows("plain", cases, (given) => play(bench, given, filesOf(given)));
  const needsConfig = (given: Case): boolean =>
    plain[cases.indexOf(given)]?.status !== "pass" && Boolean(given.config);
  const configured = await bench.rows("configured", cases, async (given) =>
    needsConfig(given) ? play(bench, given, filesOf(given), given.config) : plain[cases.indexOf(given)]!,
  );
  const faulty = await bench.rows("faulty", flags.arms === "real" ? [] : cases, async (given) => {
    const fault = faults[cases.indexOf(given)];
    const config = needsConfig(given) ? given.config : undefined;
    return fault ? play(bench, given, withFault(given, fault), config) : null;
  });

  const rows = cases.map((given, index) => ({
    given,
    plain: plain[index]!,
    configured: configured[index]!,
    faulty: faulty[index],
  }));
  for (const { given, configured: row } of rows)
    if (row.status !== "pass") console.error(`${given.id}: ${row.message}\n`);
  const listed = rows.map(({ given, plain, configured, faulty }) => [
    given.name,
    given.language,
    given.commit.slice(0, 7),
    plain.status,
    configured.status,
    [...new Set(configured.waived)].join(", "),
    faulty?.status ?? "-",
    plain.seconds,
  ]);
  console.log(
    markdownTable([
      ["Repository", "Language", "Commit", "No file", "With one", "Waivers", "With a fault", "Seconds"],
      ...listed,
    ]),
    "\n",
  );
  const groups = [rows.filter(({ given }) => given.heldOut), rows];
  const shares = (of: (row: (typeof rows)[number]) => boolean | undefined): string[] =>
    groups.map((group) =>
      share(group.filter(of).length, group.filter((row) => of(row) !== undefined).length),
    );
  const waivers = (counts: (kind: string) => boolean): string[] =>
    shares(({ configured: { status, waived } }) => (status === "pass" ? waived.some(counts) : undefined));
  console.log(
    markdownTable([
      ["PASS for", "Held out", "All"],
      ["The commit, with no tercet.toml", ...shares((row) => row.plain.status === "pass")],
      ["The same, with at most five lines of it", ...shares((row) => row.configured.status === "pass")],
      ["– of which needed a waiver", ...waivers(() => true)],
      ...[...new Set(configured.flatMap(({ waived }) => waived))].map((kind) => [
        `– – of the kind ${kind}`,
        ...waivers((other) => other === kind),
      ]),
      ["The commit plus a fault", ...shares(({ faulty }) => (faulty ? faulty.status === "pass" : undefined))],
    ]),
  );
}
