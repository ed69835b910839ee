import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { interrupt } from "@langchain/langgraph";
import { z } from "zod";
import type { Run } from "../runtime/run.ts";
import { eventsOf } from "../state/events.ts";
import { Plan } from "../state/plan.ts";
import { briefing, namedFiles, projectRules } from "../agent/briefing.ts";
import { askJson } from "../agent/loop.ts";
import { readFile } from "../agent/tools/read-file.ts";
import { search } from "../agent/tools/search.ts";
import { signatures } from "../agent/tools/signatures.ts";
import type { Tool } from "../agent/tools/tool.ts";
import { defineNode, type Node } from "../runtime/define-node.ts";

const SYSTEM = `You are the planner. Write a short plan that a coder and a tester can each follow without seeing the other's work. In a project that exists, first read the code that matters; for a bug, find its cause and wherever else that fault is.
Then reply with one line of JSON, its prose in the requirement's language, shaped like:
{"task_list":[{"id":1,"task":"…","priority":"high","files":["…"]}],"criteria":["…"],"interface":["…"]}
Tasks are the coder's, and include updating old tests that the requirement outdates. Each criterion is one behaviour that the user would expect and a test can check, errors included; a small fix needs three or four. Give an exact result only if you are sure of it. Begin with "Still" one that holds already and is at risk. The interface gives the exact signatures, or the command line and its output.
Add only if needed: "assumptions"; "dependencies", which are installed before the coder starts (npm:x, npm:x@2, pip:x, go:x, cargo:x, maven:g:a:v), such as jsdom to test a page; "kind": "refactor", "upgrade", "docs" or "tests" if it is only that, the last two with no criteria; "depends_on" ids for tasks of large work.
Small work is one task. If nothing implies a language, use Python. Never write code or add what was not asked for.`;

const MAY_ASK = `Only if readings of the requirement differ in what gets built, and the project does not settle it, reply {"question":"…"} instead.`;
const MUST_ASSUME = `Nobody can be asked. If the requirement can be read in several ways, take the likeliest, and state it under "assumptions".`;
const Question = z.object({ question: z.string().trim().min(1) });
/** Not a union, whose error would not say what is wrong with a plan. */
const QuestionOrPlan = z.unknown().transform((reply) => Question.safeParse(reply).data ?? Plan.parse(reply));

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

const ABOUT_FAILING = /fail|\bpass|\bred\b|\bgreen\b|失败|通过/i;
const QUICK_SUITE_MS = 3000;

/**
 * Gives what fails now, once: at the first asking after the baseline has ended. Only work on failing tests waits for
 * it, briefly before the first request and in full before the second.
 */
function failuresOnArrival(run: Run, requirement: string): () => Promise<string | undefined> {
  const isNeeded = ABOUT_FAILING.test(requirement) && /test|suite|spec|check|测试/i.test(requirement);
  let [isFirst, isTold] = [true, false];
  return async () => {
    if (isTold) return undefined;
    const limit = !isNeeded ? [undefined] : isFirst ? [sleep(QUICK_SUITE_MS, undefined, { ref: false })] : [];
    isFirst = false;
    const text = (await Promise.race([run.survey(), ...limit]))?.baseline.summary;
    isTold = text !== undefined;
    return text;
  };
}

async function earlierRun(run: Run): Promise<string | undefined> {
  const { from } = run.spec;
  // The requirement of a repair says all of the check that it follows.
  if (!from || run.spec.goals) return undefined;
  const plan = eventsOf(await run.store.events(from), "plan").at(-1)?.plan;
  return `${(await run.store.get(from)).spec.requirement}\n${plan ? JSON.stringify(plan) : ""}`;
}

/** `fields` are what its prompt asks for beyond the usual plan. One that `looks` can read the project and ask the user. */
export function plannerWith(
  system: string,
  fields: z.ZodRawShape = {},
  { looks = false, tools = [] }: { looks?: boolean; tools?: Tool[] } = {},
): Node<"planner"> {
  return defineNode({
    name: "planner",
    reads: ["requirement", "base", "outline", "baseline", "feedback"],
    isEager: true,
    async run({ requirement: given, base, outline, baseline, feedback }, context) {
      const { run } = context;
      using copy = await run.copy("reading", base);
      const files = await run.snapshots.files(base);
      const earlier = await earlierRun(run);
      const consult = async <T>(requirement: string, schema: z.ZodType<T>, rule: string): Promise<T> => {
        const failures = baseline.isPending ? failuresOnArrival(run, requirement) : undefined;
        return askJson(context, schema, {
          system: looks ? `${system}\n${rule}` : system,
          user: briefing({
            "Earlier request and plan, which this one follows": earlier,
            "Project rules": projectRules(copy, files, requirement),
            "Project files": outline,
            "Named files": await namedFiles(run, copy, files, requirement),
            [GOALS]: (await failures?.()) ?? baseline.summary,
            Requirement: requirement,
            "Why a new plan is needed": feedback,
          }),
          tools: [...(looks && files.length ? [readFile, search] : []), ...tools],
          desk: { run, copy },
          shape: SHAPE.extend(fields),
          reminder: "Reply with the plan as JSON.",
          news: async () => briefing({ [GOALS]: await failures?.() }),
        });
      };

      const mayAsk = looks && run.spec.ask && !feedback && run.spec.graph !== "check";
      const reply = await (mayAsk
        ? consult(given, QuestionOrPlan, MAY_ASK)
        : consult(given, Plan, MUST_ASSUME));
      // The node runs again after the answer, and the calls above then come from the record.
      const requirement =
        "question" in reply
          ? `${given}\n\nAsked "${reply.question}", the user says: ${interrupt(reply)}`
          : given;
      const plan = "question" in reply ? await consult(requirement, Plan, MUST_ASSUME) : reply;
      plan.goal_tests.push(...(run.spec.goals ?? []));
      // A failing test that the user names is a goal, whether or not the plan says so.
      if (!plan.goal_tests.length && ABOUT_FAILING.test(requirement)) {
        const names = new Set(requirement.match(/[\p{L}\d_.-]*[\p{L}\d]/gu));
        plan.goal_tests = files.filter((path) => names.has(basename(path)));
      }
      await run.record.add({ type: "plan", plan });
      // In a check, the very next edge asks which goals fail.
      const needsBaseline = run.spec.graph === "check" && plan.goal_tests.length > 0;
      const known = needsBaseline && baseline.isPending && (await run.survey());
      return { requirement, plan, next: "code", feedback: "", ...known };
    },
  });
}

export const planner: Node<"planner"> = plannerWith(SYSTEM, {}, { looks: true });

const ALREADY_WRITTEN = `Here the change is already written, by someone who has not seen your plan, and you see the project as it was before. Any right solution must meet your criteria and interface. So put in them only what the requirement states or the project already does: invent no name, message, format or choice of error, and add no dependencies.`;

/** The planner of a check, whose plan is for the tester alone. */
export const blindPlanner: Node<"planner"> = plannerWith(
  `${SYSTEM}\n${ALREADY_WRITTEN}`,
  {},
  { looks: true, tools: [signatures] },
);
