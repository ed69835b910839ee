import { execFileSync, spawnSync } from "node:child_process";
import { globSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { z } from "zod";
import { isSourcePath } from "../project/files.ts";
import { shellWords } from "../services/process.ts";
import { plan, type Reply, startModelServer } from "../test/support/model-server.ts";
import type { Flags } from "./main.ts";

// A maintainer's commit as a task: its files, a fault to put into them, and a model that makes it.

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
export type Case = z.output<typeof Case> & { id: string };
/** Each changed file's new bytes, or null if it is gone. */
export type Files = Map<string, Buffer | null>;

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

export function git({ dir }: Case, ...args: string[]): Buffer {
  return execFileSync("git", args, { cwd: dir, maxBuffer: 2 ** 28 });
}

export function filesOf(given: Case): Files {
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

export function withFault(given: Case, { path, index, line }: Fault): Files {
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
export function findFault(given: Case): Fault | null {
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

export function requirementOf(given: Case): string {
  return `Make this change: ${git(given, "log", "-1", "--format=%s", given.commit).toString()}`;
}

/** The reviewer passes everything and confirms every waiver, so only what was run can stand in the way. */
export function modelFor(given: Case, files: Files): ReturnType<typeof startModelServer> {
  const requirement = requirementOf(given);
  const task = { id: 1, task: requirement, priority: "high", files: [...files.keys()].filter(isSourcePath) };
  return startModelServer({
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
}

export function readCases({ cases, only }: Flags): Case[] {
  if (!cases) throw new Error("Give the folder of prepared cases with --cases.");
  const all = globSync(join(cases, "*.json"))
    .sort()
    .map((path) => ({ ...Case.parse(JSON.parse(readFileSync(path, "utf8"))), id: basename(path, ".json") }));
  return all.filter(
    ({ id, heldOut }) => !only || only.split(",").includes(id) || (only === "held-out" && heldOut),
  );
}
