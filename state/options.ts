import { resolve } from "node:path";
import { z } from "zod";
import { TercetError } from "./errors.ts";

const MAX_ITERATIONS = 100;
export const MAX_TASKS = 40;
/** Enough steps for the highest cap, so that a run always ends on Tercet's own stop and not on LangGraph's. */
export const RECURSION_LIMIT = MAX_ITERATIONS * 25 + MAX_TASKS * 8;
export const MAX_REQUIREMENT_CHARS = 200_000;
/** What a check goes by when it is given no requirement, and has no commit messages. */
export const NO_REQUIREMENT =
  "Whatever the change evidently sets out to do, with the changes to tests that this calls for.";

const treeHash = z.string().regex(/^[\da-f]{40}$/, "it is not the hash of a snapshot");
const count = z.coerce.number().int().positive();
// Node's timers overflow at about 24 days.
const seconds = z.coerce.number().positive().max(2_000_000);

/** The limits that `resume` may change. */
export const Limits = z.object({
  maxIterations: count.max(MAX_ITERATIONS).default(3),
  maxCalls: count.default(200),
  maxCost: z.coerce.number().positive().optional(),
  maxTime: seconds.optional(),
  timeout: seconds.default(120),
  checkTimeout: seconds.optional(),
});

export const RunOptions = Limits.extend({
  requirement: z
    .string()
    .trim()
    .min(1, "it is empty")
    .max(MAX_REQUIREMENT_CHARS, `it is over ${MAX_REQUIREMENT_CHARS} characters long`),
  dir: z.string().min(1).optional(),
  checks: z.array(z.string().trim().min(1)).default([]),
  candidates: count.max(16).default(1),
  approve: z.boolean().default(false),
  /** Whether there is someone to answer the planner's question. */
  ask: z.boolean().default(false),
  from: z.string().optional(),
  /** What `check` compares with: a commit or a range, or else a snapshot from `snapshotFolder`. */
  base: z.string().min(1).optional(),
  baseTree: treeHash.optional(),
  /** The user's own tree, in a run that begins from another. A stored check, and a repair of one, have both. */
  givenTree: treeHash.optional(),
  /** False for a check that asks no model. `keyless` says that this was not by choice. */
  model: z.boolean().optional(),
  keyless: z.boolean().optional(),
  /** Failing tests that the change must turn green, whatever the plan says. */
  goals: z.array(z.string()).optional(),
  sandbox: z.boolean().default(true),
  network: z.boolean().default(false),
  /** Ports of the host's loopback that checks may reach. */
  allowPort: z
    .array(count.min(1024, "ports below 1024 cannot be opened in the sandbox").max(65_535))
    .default([]),
  /** The names of the user's variables that checks are given. */
  env: z
    .array(
      z
        .string()
        .regex(
          /^(?!(DEEPSEEK|OPENAI)_API_KEY$)[A-Za-z_]\w*$/,
          "give the name of an exported variable, other than the model's key",
        ),
    )
    .default([]),
  /** A new branch that takes the change as one commit, in place of the folder. */
  branch: z.string().min(1).optional(),
  /** False keeps even a passed change in the store, for `apply`. */
  deliver: z.boolean().default(true),
  /** The file that `write` and `analyze` produce. In a stored run it is a name in `dir`. */
  out: z.string().min(1).optional(),
  /** Where `write` looks for the files that its brief names, before it looks beside `out`. */
  sources: z
    .string()
    .transform((folder) => resolve(folder))
    .optional(),
  /** The files that `analyze` reads, and the encoding of those that are text. */
  data: z.array(z.string()).default([]),
  encoding: z
    .string()
    .regex(/^[\w-]+$/, "give a name such as gbk")
    .optional(),
});

export type Limits = z.output<typeof Limits>;
export type RunOptions = z.output<typeof RunOptions>;
/** Only a check, and a run that repairs one, can do without a requirement. */
export type RunRequest = Partial<RunOptions>;

/** The commit that `branch` grows from, as it was when the run began. */
export interface Parent {
  commit: string;
  /** Its snapshot. */
  tree: string;
  /** The files in which the folder differed from it, for a message. */
  uncommitted: string;
}

/** All that is needed, beside the settings, to reopen a run in any process. */
export interface RunSpec extends RunOptions {
  graph: string;
  dir: string;
  parent?: Parent;
}

/** How much a batch or a worker does at once. */
export const Concurrency = z.object({ concurrency: count, modelCalls: count, sandboxRuns: count }).partial();
export type Concurrency = z.output<typeof Concurrency>;

export function parseOptions(request: unknown): RunOptions {
  return parseFlags(RunOptions, request);
}

export function parseFlags<T extends z.ZodType>(schema: T, flags: unknown): z.output<T> {
  const parsed = schema.safeParse(flags);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(({ path, message }) => {
    const name = String(path[0]).replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    return `${name === "requirement" ? "The requirement" : `--${name}`} is not usable: ${message}`;
  });
  throw new TercetError("usage", problems.join("; "), "Correct it and try again; see tercet --help.");
}
