import { hash, randomUUID } from "node:crypto";
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { fingerprintOf, hasInstalledSince } from "../project/fingerprint.ts";
import type { Project } from "../project/project.ts";
import { type Check, describeCheck } from "../state/project.ts";
import type { JobResult } from "./checker.ts";

/** A quicker check is run again rather than looked up. */
const WORTH_KEEPING_MS = 1000;
const MAX_AGE_MS = 7 * 24 * 3600 * 1000;
const MAX_FILES = 40;
const MAX_HINTS = 500;

/** What earlier runs saw. It only chooses what to run, and so may be out of date. */
const Hints = z.object({
  flaky: z.array(z.string()).default([]),
  /** A source file, and a test file that a change to it broke. */
  links: z.array(z.tuple([z.string(), z.string()])).default([]),
  /** Each check's last whole run. */
  last: z.record(z.string(), z.object({ ms: z.number(), count: z.number() })).default({}),
});
type Hints = z.output<typeof Hints>;

const Kept = z.object({
  fingerprint: z.string(),
  result: z.looseObject({ results: z.array(z.looseObject({ id: z.string() })), ms: z.number() }),
});

/** What Tercet remembers of a project between runs. Losing any of it costs only time. */
export class Memory {
  private readonly project: Project;
  private readonly folder: string;
  private readonly startedAt = new Date();

  constructor(project: Project) {
    this.project = project;
    this.folder = join(project.parts.snapshots.gitDir, "memory");
  }

  private read<T extends z.ZodType>(name: string, schema: T): z.output<T> | undefined {
    try {
      return schema.parse(JSON.parse(readFileSync(join(this.folder, name), "utf8")));
    } catch {
      return undefined;
    }
  }

  /** The file appears whole or not at all, and bears the time at which this run began. */
  private write(name: string, value: unknown): void {
    const draft = join(this.folder, randomUUID());
    try {
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      writeFileSync(draft, JSON.stringify(value));
      utimesSync(draft, this.startedAt, this.startedAt);
      renameSync(draft, join(this.folder, name));
      const files = readdirSync(this.folder).map((file) => join(this.folder, file));
      const newest = files.toSorted((a, b) => statSync(b).ctimeMs - statSync(a).ctimeMs);
      for (const file of newest.slice(MAX_FILES)) rmSync(file);
    } catch {
      rmSync(draft, { force: true });
    }
  }

  get hints(): Hints {
    return this.read("hints", Hints) ?? Hints.parse({});
  }

  learn({ flaky = [], links = [], last }: Partial<Hints>): void {
    const known = this.hints;
    const merged = <T>(fresh: T[], old: T[]): T[] =>
      [...new Map([...fresh, ...old].map((entry) => [String(entry), entry])).values()].slice(0, MAX_HINTS);
    if (flaky.length || links.length || last)
      this.write("hints", {
        flaky: merged(flaky, known.flaky),
        links: merged(links, known.links),
        last: { ...known.last, ...last },
      });
  }

  /** Nothing can say whether a server outside the sandbox is as it was. */
  private nameOf(tree: string, check: Check): string | undefined {
    const { network, allowPort } = this.project.parts.spec;
    return network || allowPort.length ? undefined : hash("sha256", JSON.stringify([tree, check]));
  }

  /** Keeps the results of a check's whole run on `tree`. */
  async keep(tree: string, check: Check, { results, ms, timedOut, rewrote }: JobResult): Promise<void> {
    if (ms < WORTH_KEEPING_MS || timedOut) return;
    this.learn({ last: { [describeCheck(check)]: { ms, count: results.length } } });
    const name = this.nameOf(tree, check);
    const result = { results, ms, timedOut, rewrote };
    if (name) this.write(name, { fingerprint: await fingerprintOf(this.project, check), result });
  }

  /** Those results, if nothing that they depend on has changed since. */
  async recall(tree: string, check: Check): Promise<JobResult | undefined> {
    const name = this.nameOf(tree, check);
    const kept = name && this.read(name, Kept);
    if (!kept) return undefined;
    const file = join(this.folder, name);
    const age = Date.now() - (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0);
    const [fingerprint, hasInstalled] = await Promise.all([
      fingerprintOf(this.project, check),
      hasInstalledSince(this.project, file),
    ]);
    const isCurrent = age >= 0 && age < MAX_AGE_MS && fingerprint === kept.fingerprint && !hasInstalled;
    return isCurrent ? ({ ...kept.result, isRecalled: true } as unknown as JobResult) : undefined;
  }
}
