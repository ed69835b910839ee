import { execFileSync, spawnSync } from "node:child_process";
import { globSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { z } from "zod";
import { graph } from "../graphs/code.ts";
import { isSourcePath } from "../project/files.ts";
import { openHost, runGraph } from "../runtime/drive.ts";
import { shellWords } from "../services/process.ts";
import { eventsOf } from "../state/events.ts";
import { plan, type Reply, startModelServer } from "../test/support/model-server.ts";
import { markdownTable, share, Workbench } from "./harness.ts";
import type { Flags } from "./main.ts";

/** `dir` is a checkout of the parent of `commit`, with its dependencies installed. `test` is what its user runs there. */
const Case = z.object({
  name: z.string(),
  language: z.string(),
  dir: z.string(),
  commit: z.string(),
  test: z.string(),
  config: z
    .string()
    .refine((text) => text.trim().split("\n").length <= 5, "at most five lines")
    .optional(),
  /** What a planner would make of the commit's subject. */
  kind: z.enum(["behaviour", "refactor"]).default("behaviour"),
  heldOut: z.boolean().default(false),
});
type Case = z.output<typeof Case> & { id: string };
/** Each changed file's new bytes, or null if it is gone. */
type Files = Map<string, Buffer | null>;

interface Row {
  status: string;
  /** The kind of each waiver that the reviewer confirmed. */
  waived: string[];
  seconds: number;
  message: string;
}

/** One line of a source file, replaced. */
interface Fault {
  path: string;
  index: number;
  line: string;
}

const FLIPS: [RegExp, string][] = [
  [/ === /, " !== "],
  [/ !== /, " === "],
  [/(?<=[\w)\] ])==(?!=)/, "!="],
  [/(?<=[\w)\] ])!=(?!=)/, "=="],
  [/ && /, " || "],
  [/ \|\| /, " && "],
  [/ <=? /, " > "],
  [/ >=? (?=\w)/, " < "],
  [/ \+ 1\b/, " + 2"],
  [/(?<=^\s*if .*) and /, " or "],
  [/(?<=^\s*if )not /, ""],
  [/(?<=\bif ?\(?)!(?=\w)/, ""],
  [/ is None\b/, " is not None"],
  [/ is not None\b/, " is None"],
  [/(?<=return )true\b/, "false"],
  [/(?<=return )True\b/, "False"],
];
const MAX_FAULT_TRIES = 10;
const SUITE_LIMIT_S = 900;

function git({ dir }: Case, ...args: string[]): Buffer {
  return execFileSync("git", args, { cwd: dir, maxBuffer: 2 ** 28 });
}

function filesOf(given: Case): Files {
  const fields = git(given, "diff", "--name-status", "--no-renames", "-z", "HEAD", given.commit)
    .toString()
    .split("\0");
  const entries = fields.flatMap((status, index) =>
    index % 2 || !status ? [] : [[status, fields[index + 1]!] as const],
  );
  return new Map(
    entries.map(([status, path]) => [
      path,
      status === "D" ? null : git(given, "show", `${given.commit}:${path}`),
    ]),
  );
}

/** How the project's own command ends on `files`. Tercet has no part in this, and the checkout is put back. */
function runAsUser(given: Case, files: Files, seconds: number): "pass" | "fail" | "timeout" {
  const untracked = (): Set<string> =>
    new Set(git(given, "ls-files", "-z", "--others", "--exclude-standard").toString().split("\0"));
  const own = untracked();
  git(given, "restore", `--source=${given.commit}`, "--staged", "--worktree", "--", ...files.keys());
  try {
    for (const [path, bytes] of files) if (bytes) writeFileSync(join(given.dir, path), bytes);
    const { status } = spawnSync("timeout", [String(seconds), "sh", "-c", given.test], {
      cwd: given.dir,
      stdio: "ignore",
      // Python would take a flip of the same length, made in the same second, for the file that it has cached.
      env: { ...process.env, CI: "true", PYTHONDONTWRITEBYTECODE: "1" },
    });
    return status === 0 ? "pass" : status === 124 ? "timeout" : "fail";
  } finally {
    git(given, "reset", "--quiet", "--hard");
    for (const path of untracked().difference(own)) rmSync(join(given.dir, path), { recursive: true });
  }
}

function linesOf(given: Case, path: string): string[] {
  return git(given, "show", `${given.commit}:${path}`).toString().split("\n");
}

function withFault(given: Case, { path, index, line }: Fault): Files {
  return filesOf(given).set(path, Buffer.from(linesOf(given, path).with(index, line).join("\n")));
}

/** A few flipped operators, spread evenly over these files and starting from the middle. */
function flipsIn(given: Case, paths: string[]): Fault[] {
  const all = paths.filter(isSourcePath).flatMap((path) =>
    linesOf(given, path).flatMap((line, index) => {
      const flip =
        !/^\s*(\/[/*]|#|\*|>>>|assert)/.test(line) && FLIPS.find(([pattern]) => pattern.test(line));
      return flip ? { path, index, line: line.replace(...flip) } : [];
    }),
  );
  const step = Math.max(1, Math.floor(all.length / MAX_FAULT_TRIES));
  return [...all.slice(all.length >> 1), ...all.slice(0, all.length >> 1)]
    .filter((_, index) => index % step === 0)
    .slice(0, MAX_FAULT_TRIES);
}

/** The first flip that the project's tests catch: in the files that the commit changed, or else in any. */
function findFault(given: Case): Fault | null {
  const [files, startedAt] = [filesOf(given), Date.now()];
  if (runAsUser(given, files, SUITE_LIMIT_S) !== "pass")
    throw new Error(`${given.id} is no case: its own command does not pass on the commit.`);
  const seconds = 30 + Math.round((3 * (Date.now() - startedAt)) / 1000);
  const all = git(given, "ls-tree", "-r", "-z", "--name-only", given.commit).toString().split("\0");
  const faults = [all.filter((path) => files.has(path)), all].flatMap((paths) => flipsIn(given, paths));
  return faults.find((fault) => runAsUser(given, withFault(given, fault), seconds) === "fail") ?? null;
}

/** The coder's one reply, which makes the files by its ordinary tools. */
function callsFor(given: Case, files: Files): Reply {
  const tracked = new Set(git(given, "ls-files", "-z").toString().split("\0"));
  const calls = [...files].map(([path, bytes]): [string, unknown] => {
    const [name, old] = [
      shellWords([path]),
      tracked.has(path) ? readFileSync(join(given.dir, path), "utf8") : "",
    ];
    if (!bytes) return ["run", { command: `rm ${name} # keep: ${name}` }];
    if (bytes.includes(0))
      return [
        "run",
        {
          command: `mkdir -p "$(dirname ${name})"; echo ${bytes.toString("base64")} | base64 -d >${name} # keep: ${name}`,
        },
      ];
    const content = bytes.toString();
    return old
      ? ["edit_file", { path, old_text: old, new_text: content }]
      : ["write_file", { path, content }];
  });
  return { calls };
}

/** The reviewer passes everything and confirms every waiver, so only what was run can stand in the way. */
async function play(bench: Workbench, given: Case, files: Files, config?: string): Promise<Row> {
  const requirement = `Make this change: ${git(given, "log", "-1", "--format=%s", given.commit).toString()}`;
  const task = { id: 1, task: requirement, priority: "high", files: [...files.keys()].filter(isSourcePath) };
  const model = await startModelServer({
    planner: () => plan({ kind: given.kind, task_list: [task], criteria: [requirement] }),
    coder: [callsFor(given, files), "Done."],
    tester: () => "The change brings its own tests.",
    other: () => "Summary.",
    reviewer({ text }) {
      const asked = text
        .split(/^# (?:To confirm|Tests that could not run)\..*\n/m)
        .slice(1)
        .join("\n");
      const confirmed = Array.from(asked.matchAll(/^(.+?): /gm), ([, name]) => ({
        name,
        quote: "Make this change",
      }));
      return JSON.stringify({ verdict: "PASS", confirmed });
    },
  });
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

function readCases({ cases, only }: Flags): Case[] {
  if (!cases) throw new Error("Give the folder of prepared cases with --cases.");
  const all = globSync(join(cases, "*.json"))
    .sort()
    .map((path) => ({ ...Case.parse(JSON.parse(readFileSync(path, "utf8"))), id: basename(path, ".json") }));
  return all.filter(
    ({ id, heldOut }) => !only || only.split(",").includes(id) || (only === "held-out" && heldOut),
  );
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
