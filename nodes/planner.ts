import { z } from "zod";
import type { Run } from "../runtime/run.ts";
import { eventsOf } from "../state/events.ts";
import { Plan } from "../state/plan.ts";
import { refOf } from "../state/tests.ts";
import { mentions } from "../verify/findings.ts";
import { briefing, namedFiles, projectRules } from "../agent/briefing.ts";
import { askJson } from "../agent/loop.ts";
import { defineNode, type Node } from "../runtime/define-node.ts";

const SYSTEM = `You are the planner. Write a short plan that a coder and a tester can each follow without seeing the other's work.
Reply with one line of JSON, its prose in the requirement's language, shaped like:
{"task_list":[{"id":1,"task":"…","priority":"high","files":["…"]}],"criteria":["…"],"interface":["…"]}
Criteria are checkable facts about behaviour, errors included. The interface gives each file's exact signatures, or the command line and its output.
Add only if needed: "assumptions"; "dependencies" to install (npm:x, pip:x, go:x, cargo:x, maven:g:a:v); "kind":"refactor" if behaviour must not change or "static" if nothing can run; "depends_on" ids for tasks of large work.
Small work is one task. With no language given, use Python. Never write code or add what was not asked for.`;

/** The strict form of a plan, for services that can enforce one. `Plan` itself is more forgiving. */
const lines = z.array(z.string());
const SHAPE = z.strictObject({
  task_list: z.array(
    z.strictObject({
      id: z.number(),
      task: z.string(),
      priority: z.enum(["high", "medium", "low"]),
      files: lines,
      depends_on: z.array(z.number()).optional(),
    }),
  ),
  criteria: lines,
  interface: lines,
  ...z.object({ assumptions: lines, dependencies: lines, goal_tests: lines, kind: z.string() }).partial()
    .shape,
});

const GOALS = 'Failing now (list those that this change must fix under "goal_tests")';

async function earlierRun(run: Run): Promise<string | undefined> {
  const { from } = run.spec;
  if (!from) return undefined;
  const plan = eventsOf(await run.store.events(from), "plan").at(-1)?.plan;
  return `${(await run.store.get(from)).spec.requirement}\n${plan ? JSON.stringify(plan) : ""}`;
}

/** `fields` are what its prompt asks for beyond the usual plan. */
export function plannerWith(system: string, fields: z.ZodRawShape = {}): Node<"planner"> {
  return defineNode({
    name: "planner",
    reads: ["requirement", "base", "outline", "baseline", "feedback"],
    async run({ requirement, base, outline, baseline, feedback }, context) {
      const { run } = context;
      using copy = await run.copy("reading", base);
      const files = await run.snapshots.files(base);
      const user = briefing({
        "Earlier request and plan, which this one follows": await earlierRun(run),
        "Project rules": projectRules(copy, files, requirement),
        "Project files": outline,
        "Named files": namedFiles(run, copy, files, requirement),
        [GOALS]: baseline.summary,
        Requirement: requirement,
        "Why a new plan is needed": feedback,
      });
      const plan = await askJson(context, Plan, {
        system,
        user,
        shape: SHAPE.extend(fields),
        reminder: "Reply with the plan as JSON.",
      });
      // A failing test that the user names is a goal, whether or not the plan says so.
      if (!plan.goal_tests.length && /fail|\bpass|\bred\b|失败|通过/i.test(requirement))
        plan.goal_tests = [...new Set(baseline.failing.map((id) => refOf(id).holder))].filter(
          (path) => files.includes(path) && mentions(requirement, path),
        );
      await run.record.add({ type: "plan", plan });
      return { plan, next: "code", feedback: "" };
    },
  });
}

export const planner: Node<"planner"> = plannerWith(SYSTEM);
