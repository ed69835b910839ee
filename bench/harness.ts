import {
  appendFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { gunzipSync } from "node:zlib";
import pLimit from "p-limit";
import { openHost } from "../runtime/drive.ts";
import { readHistory } from "../runtime/history.ts";
import type { Host } from "../runtime/open-run.ts";
import { chooseBackend } from "../services/sandbox/backends.ts";
import { Toolchains } from "../project/toolchains.ts";
import { Sandbox } from "../services/sandbox/sandbox.ts";
import { changeOf } from "../state/events.ts";
import type { Flags } from "./main.ts";

export type Files = Record<string, string>;

export function readRows<Row>({ data }: Flags, name: string): Row[] {
  if (!data) throw new Error("Give the folder of data sets with --data.");
  const lines = gunzipSync(readFileSync(join(data, `${name}.jsonl.gz`)))
    .toString()
    .trim()
    .split("\n");
  return lines.map((line) => JSON.parse(line));
}

export function writeFiles(dir: string, files: Record<string, string | Buffer>): string {
  mkdirSync(dir, { recursive: true });
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
  return dir;
}

export function markdownTable(rows: (string | number)[][]): string {
  const [head = [], ...body] = rows;
  return [head, head.map(() => "---"), ...body].map((row) => `| ${row.join(" | ")} |`).join("\n");
}

/** A share with its 95% Wilson interval. */
export function share(hits: number, total: number): string {
  if (!total) return "0/0";
  const [p, z2] = [hits / total, 1.96 ** 2];
  const spread = 1.96 * Math.sqrt((p * (1 - p)) / total + z2 / (4 * total ** 2));
  const [low, high] = [-spread, spread].map((offset) =>
    Math.max(0, (100 * (p + z2 / (2 * total) + offset)) / (1 + z2 / total)).toFixed(0),
  );
  return `${hits}/${total} = ${(100 * p).toFixed(1)}% (${low}–${high})`;
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;
}

/** A benchmark's own store and result file. Finished rows are kept, so that a benchmark can be stopped and rerun. */
export class Workbench {
  readonly folder: string;
  readonly host: Host;
  private readonly concurrency: number;

  private constructor(folder: string, host: Host, concurrency: number) {
    this.folder = folder;
    this.host = host;
    this.concurrency = concurrency;
  }

  static async open(flags: Flags, name: string): Promise<Workbench> {
    const folder = resolve(flags.work ?? join(tmpdir(), `tercet-bench-${name}`));
    return new Workbench(
      folder,
      await openHost({ ...process.env, TERCET_HOME: join(folder, "home") }),
      Number(flags.concurrency ?? 2),
    );
  }

  async rows<Item extends { id: string }, Row>(
    name: string,
    items: Item[],
    measure: (item: Item) => Promise<Row>,
  ): Promise<Row[]> {
    const path = join(this.folder, `${name}.jsonl`);
    const lines = existsSync(path) ? readFileSync(path, "utf8").trim().split("\n") : [];
    const done = new Map<string, Row>(lines.map((line) => JSON.parse(line)));
    const limit = pLimit(this.concurrency);
    const rows = items.map((item) =>
      limit(async () => {
        if (done.has(item.id)) return done.get(item.id)!;
        const row = await measure(item);
        appendFileSync(path, `${JSON.stringify([item.id, row])}\n`);
        return row;
      }),
    );
    // One that fails does not cost the others their work.
    await Promise.all(rows.map((row) => row.catch((error: unknown) => console.error(String(error)))));
    return Promise.all(rows);
  }

  project(files: Files): string {
    return writeFiles(mkdtempSync(join(this.folder, "project-")), files);
  }

  /** A file of the change that a run kept, whatever its verdict. */
  async keptFile(runId: string | null, path: string): Promise<string | undefined> {
    if (!runId) throw new Error("The run did not start. Check the settings with: tercet doctor");
    const { events, snapshots } = await readHistory(this.host.store, runId);
    const change = changeOf(events);
    const version =
      change && (await snapshots.changes(change.base, change.tree)).find((file) => file.path === path)?.after;
    return version && snapshots.text(version);
  }

  /** Runs hidden tests on recorded or model-written code, in the sandbox. */
  async succeeds(files: Files, line: string): Promise<boolean> {
    const folder = mkdtempSync(join(this.folder, "hidden-"));
    const project = writeFiles(join(folder, "project"), files);
    const { env, mounts, ...policy } = Toolchains.around(project).access(project, "/tmp", true);
    const { exitCode, output } = await new Sandbox(await chooseBackend(folder), folder).run(
      { line, cwd: "/project", env, timeoutMs: 20_000 },
      { ...policy, mounts: [...mounts, { source: project, target: "/project", access: "write" }] },
    );
    rmSync(folder, { recursive: true });
    return exitCode === 0 && output.includes(FINISHED);
  }
}

/** Hidden tests print this last, so that code which exits early does not pass. */
export const FINISHED = "hidden tests finished";
