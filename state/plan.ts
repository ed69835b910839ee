import { z } from "zod";
import { Constraints } from "./constraints.ts";
import { MAX_TASKS } from "./options.ts";
import { testsNamed } from "./tests.ts";

const LARGE_PLAN = 4;

const id = z.union([z.string(), z.number()]).transform(String);

/** A line that only other models read. Some planners give it as an object, which serves as well. */
const line = z.union([
  z.string(),
  z.record(z.string(), z.unknown()).transform((value) => JSON.stringify(value)),
]);

/** Models write a list of one as a bare string, and an empty one as null, "none" or the prompt's own "…". */
export function listOf<T extends z.ZodType>(item: T): z.ZodType<z.output<T>[]> {
  return z
    .preprocess(
      (value) =>
        [value ?? []]
          .flat()
          .filter((entry) => typeof entry !== "string" || !/^(|…|\.\.\.|none|n\/a|无)$/i.test(entry)),
      z.array(item),
    )
    .default([]);
}

const Task = z.object({
  id,
  task: z.string(),
  priority: z
    .string()
    .toLowerCase()
    .pipe(z.enum(["high", "medium", "low"]))
    .catch("medium"),
  files: listOf(z.string()),
  depends_on: listOf(id),
});
export type Task = z.output<typeof Task>;

/** The tasks that can start once `done` are, the most urgent first. */
export function readyTasks(tasks: Task[], done: string[]): Task[] {
  const urgency = (task: Task): number => ["high", "medium", "low"].indexOf(task.priority);
  return tasks
    .filter((task) => !done.includes(task.id) && task.depends_on.every((other) => done.includes(other)))
    .sort((a, b) => urgency(a) - urgency(b));
}

function hasTwins(tasks: Task[]): boolean {
  return new Set(tasks.map((task) => task.id)).size < tasks.length;
}

function canBeOrdered(tasks: Task[], done: string[] = []): boolean {
  const ready = readyTasks(tasks, done).map((task) => task.id);
  return ready.length ? canBeOrdered(tasks, [...done, ...ready]) : done.length === tasks.length;
}

/** Large work has several tasks that own different files. Anything less is quicker for one coder. */
export function isLarge(tasks: Task[]): boolean {
  const owned = new Set(tasks.flatMap((task) => task.files));
  return tasks.length >= LARGE_PLAN && owned.size >= LARGE_PLAN && tasks.every((task) => task.files.length);
}

/** Ids and dependencies serve only to schedule large work, so faults in them rarely call for a new plan. */
function inListedOrder(tasks: Task[]): Task[] {
  const isSound = !hasTwins(tasks) && canBeOrdered(tasks);
  if (isSound || (isLarge(tasks) && tasks.some((task) => task.depends_on.length))) return tasks;
  return tasks.map((task, index) => ({ ...task, id: String(index + 1), depends_on: [] }));
}

export const Plan = z.object({
  task_list: z
    .array(Task)
    .min(1)
    .max(MAX_TASKS)
    .overwrite(inListedOrder)
    .refine((tasks) => !hasTwins(tasks), "task ids must differ")
    .refine(canBeOrdered, "depends_on has a cycle or names an unknown task"),
  criteria: listOf(line),
  interface: listOf(line),
  assumptions: listOf(line),
  dependencies: listOf(z.string()),
  /** The user's failing tests that this change must turn green. */
  goal_tests: listOf(z.string()),
  /** For a text: what can be counted. */
  constraints: Constraints.nullish(),
  kind: z.enum(["behaviour", "refactor", "static", "docs", "tests", "upgrade"]).catch("behaviour"),
});
export type Plan = z.output<typeof Plan>;

export function goalsAmong(plan: Plan, failing: string[]): string[] {
  return [...new Set(plan.goal_tests.flatMap((goal) => testsNamed(goal, failing)))];
}

export function plannedFiles(plan: Plan): string[] {
  return [...new Set(plan.task_list.flatMap((task) => task.files))];
}

/** The text in which a plan and its requirement name files. */
export function cluesOf(plan: Plan, requirement: string): string {
  return [...plannedFiles(plan), ...plan.interface, requirement].join("\n");
}

export function numberedCriteria(plan: Plan): string[] {
  return plan.criteria.map((text, index) => `C${index + 1} ${text.replace(/^C\d+[:.]? /, "")}`);
}
