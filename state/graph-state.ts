import { ReducedValue, StateSchema } from "@langchain/langgraph";
import { z } from "zod";
import { Evidence } from "./evidence.ts";
import type { Plan } from "./plan.ts";
import { Check } from "./project.ts";
import type { Review } from "./review.ts";

/** A git tree hash in the store. File contents never enter the state. */
const tree = z.string();

/** A channel that parallel nodes write to, each under its own key. Null empties it. */
function byWriter<T>(): ReducedValue<Record<string, T>, Record<string, T> | null> {
  const entries = z.record(z.string(), z.any() as z.ZodType<T>);
  return new ReducedValue(
    entries.default(() => ({})),
    { inputSchema: entries.nullable(), reducer: (all, update) => (update ? { ...all, ...update } : {}) },
  );
}

export interface Draft {
  tree: string;
  /** The coder's reason why the requirement cannot be met. */
  cannot?: string;
  /** The coder repeated its tool calls until it was stopped. */
  looped?: boolean;
}

const Suite = z.object({
  tree,
  files: z.array(z.string()),
  /** How often the suite went back to the tester, as broken and as disputed. */
  repairs: z.number(),
  disputes: z.number(),
  /** The ids of the tests that the latest dispute lets the tester change. */
  ruled: z.array(z.string()).optional(),
  /** The iteration in which the tester was last asked for more tests, or -1. Absent in a graph with no tester. */
  askedAt: z.number().optional(),
  /** While it is asked for more: the suite as it was, to fall back on. */
  earlier: z.object({ tree, files: z.array(z.string()) }).optional(),
  /** The tests that the coder last saw fail, and the suite of that time. */
  shown: z.object({ tests: z.array(z.string()), tree }).optional(),
});
export type Suite = z.output<typeof Suite>;

const Outcome = z.object({ status: z.enum(["pass", "fail", "unverified"]), message: z.string() });
export type Outcome = z.output<typeof Outcome>;

const FORM = {
  requirement: z.string().describe("What to build or change"),
  dir: z.string().nullish().describe("The project folder; by default a new one under workspaces/"),
  maxIterations: z.number().nullish().describe("The cap on coder-to-reviewer passes; by default 3"),
  approve: z.boolean().nullish().describe("Pause for approval after the plan"),
  out: z.string().nullish().describe("The file to write; by default in a new folder under workspaces/"),
  data: z.array(z.string()).nullish().describe("CSV, Excel or JSON files"),
  against: z.string().nullish().describe("The commit or range to compare with, as in --base"),
  noModel: z.boolean().nullish().describe("Ask no model"),
};

/** A graph's input, and so Studio's form. Its server shows no form for a plain zod object. */
export function inputWith<Key extends keyof typeof FORM>(
  ...keys: Key[]
): StateSchema<Pick<typeof FORM, Key | "requirement" | "maxIterations">> {
  const fields = (["requirement", ...keys, "maxIterations"] as const).map((key) => [key, FORM[key]]);
  return new StateSchema(Object.fromEntries(fields));
}

export const Input = inputWith("dir", "approve");

export const CheckInput = new StateSchema({
  requirement: z.string().nullish().describe("What the change is to do; by default its commit messages"),
  dir: z.string().nullish().describe("The project folder"),
  against: FORM.against,
  noModel: FORM.noModel,
});

export const State = new StateSchema({
  ...FORM,
  runId: z.string(),
  /** The user's folder as the run found it. */
  base: tree,
  /** Where coders begin: the base, plus the manifest entries of installed dependencies. */
  start: tree,
  outline: z.string(),
  checks: z.array(Check),
  /** `isPending` while the checks run beside the planner. A node that reads it, or `checks`, waits for them. */
  baseline: z.object({
    failing: z.array(z.string()),
    summary: z.string(),
    isPending: z.boolean().optional(),
  }),
  // Model output is validated where it is parsed, by schemas that JSON Schema cannot express.
  plan: z.any() as z.ZodType<Plan>,
  /** How many coders write a candidate side by side. */
  coders: z.number(),
  /** Which of several parallel coders this is. It is set by `Send` alone. */
  lane: z.string().optional(),
  drafts: byWriter<Draft>(),
  /** For large work: each task's result, then the tasks merged so far and those to redo because their files clashed. */
  parts: byWriter<Draft>(),
  progress: z.object({
    tree,
    done: z.array(z.string()),
    clashed: z.array(z.string()),
    contested: z.array(z.string()),
  }),
  suite: Suite,
  candidate: tree,
  evidence: Evidence.nullable(),
  reviews: byWriter<Review>(),
  iteration: z.number(),
  /** The latest failed trees, to notice one that comes back. */
  seen: z.array(tree),
  /** The last failures, and how many iterations in a row ended on the same ones. */
  stall: z.object({ failures: z.string(), count: z.number() }),
  best: z.object({ tree, rank: z.array(z.number()) }).nullable(),
  /** Who acts next, and what they are told. */
  next: z.enum(["plan", "code", "restart", "mend", "extend", "verify", "review", "deliver"]),
  feedback: z.string(),
  /** What the user must be told of a document beside the outcome, such as a source that was not read. */
  notices: z.array(z.string()).optional(),
  outcome: Outcome.nullable(),
});

export type State = typeof State.State;
export type Update = typeof State.Update;
