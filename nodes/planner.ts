import type { Run } from "../services/run.ts";
import { eventsOf } from "../state/events.ts";
import { Plan } from "../state/plan.ts";
import { briefing, namedFiles, projectRules } from "../tools/briefing.ts";
import { askJson } from "../tools/loop.ts";
import { defineNode, type Node } from "./define-node.ts";

const SYSTEM = `You are the planner. Write a short plan that a coder and a tester can each follow without seeing the other's work.
Reply with JSON only, its prose in the requirement's language:
{"task_list":[{"id":1,"task":"what to do","priority":"high","files":["paths to change"]}],"criteria":["a checkable behaviour, errors included"],"interface":["file, exact signature or command line, and output"]}
Add only if needed: "assumptions"; "dependencies" to install (npm:x, pip:x, go:x, cargo:x, maven:g:a:v); "kind":"refactor" if behaviour must not change or "static" if nothing can run; "depends_on" ids for tasks of large work.
Small work is one task. With no language given, use Python. Never write code or add what was not asked for.`;

const GOALS = 'Failing now (list those that this change must fix under "goal_tests")';

async function earlierRun(run: Run): Promise<string | undefined> {
  const { from } = run.spec;
  if (!from) return undefined;
  const plan = eventsOf(await run.store.events(from), "plan").at(-1)?.plan;
  return `${(await run.store.get(from)).spec.requirement}\n${plan ? JSON.stringify(plan) : ""}`;
}

export function plannerWith(system: string): Node<"planner"> {
  return defineNode({
    name: "planner",
    reads: ["requirement", "base", "outline", "baseline", "feedback"],
    async run({ requirement, base, outline, baseline, feedback }, context) {
      const { run } = context;
      const [copy, files] = await Promise.all([run.copy("checks", base), run.snapshots.files(base)]);
      const user = briefing({
        "Earlier request and plan, which this one follows": await earlierRun(run),
        "Project rules": projectRules(copy, files, requirement),
        "Project files": outline,
        "Named files": namedFiles(run, copy, files, requirement),
        [GOALS]: baseline.summary,
        Requirement: requirement,
        "Why a new plan is needed": feedback,
      });
      const plan = await askJson(context, Plan, { system, user });
      await run.record({ type: "plan", plan });
      return { plan, next: "code", feedback: "" };
    },
  });
}

export const planner: Node<"planner"> = plannerWith(SYSTEM);
