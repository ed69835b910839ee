import { filesNamedIn } from "../agent/outline.ts";
import { isSourcePath } from "../project/files.ts";
import { describeConstraints } from "../state/constraints.ts";
import { describeFailures } from "../state/evidence.ts";
import type { Draft, State } from "../state/graph-state.ts";
import type { RunSpec } from "../state/options.ts";
import { goalsAmong, numberedCriteria, plannedFiles } from "../state/plan.ts";
import { failingNear } from "../verify/reaching.ts";
import { briefing, namedFiles, projectRules, quoteTests, showDocument } from "../agent/briefing.ts";
import type { Context } from "../runtime/context.ts";
import { withoutSuite } from "../agent/shared-tests.ts";
import { editFile } from "../agent/tools/edit-file.ts";
import { converse } from "../agent/loop.ts";
import { describeChange, recordDraft } from "../agent/change.ts";
import { readFile } from "../agent/tools/read-file.ts";
import { FILE_FORMAT, scriptIn, writeReplyFiles } from "../agent/reply-files.ts";
import type { Omissions } from "../agent/side-effects.ts";
import { runCommand } from "../agent/tools/run.ts";
import { search } from "../agent/tools/search.ts";
import type { ToolContext, Tool } from "../agent/tools/tool.ts";
import { writeFile } from "../agent/tools/write-file.ts";
import { defineNode, type Node } from "../runtime/define-node.ts";

const NEXT =
  "Checks and a review follow your turn, and a tester writes the new tests, unless tests are the task.";
const SYSTEM = `You are the coder. Meet the requirement with complete, idiomatic code that keeps to the plan's interface, and change nothing else. Mend a bug at its cause, wherever that shows. ${NEXT}
Give a new or short file in your reply, which ends your turn: ${FILE_FORMAT}. Change a long one with edit_file, and say DONE in the message whose edits finish the work. To get a package, add it to the manifest.
Update a test only if the requirement outdates it. Never skip or special-case one, or leave placeholders. If it cannot be done, reply "CANNOT: " and why, in the requirement's language.`;

/** Candidates and fresh attempts are of use only if they differ. */
const FRESH_TEMPERATURE = 0.8;
const MAX_NEAR = 10;

const READS = [
  "requirement",
  "plan",
  "base",
  "start",
  "checks",
  "outline",
  "baseline",
  "suite",
  "feedback",
  "iteration",
  "stall",
  "coders",
  "candidate",
  "next",
  "evidence",
] as const;

export interface CoderOptions {
  system: string;
  tools: Tool[];
  /** For a role that writes one file: its path. The reply is then that file. */
  onlyFile?: (spec: RunSpec) => string;
}

async function work(
  state: Pick<State, (typeof READS)[number]>,
  context: Context,
  options: CoderOptions,
): Promise<Draft> {
  const { requirement, plan, start, outline, baseline, suite, feedback, iteration, stall, coders } = state;
  const [from, tasks] = [state.next === "restart" ? start : state.candidate, plan.task_list];
  const { run } = context;
  const given = suite.files.length ? await run.snapshots.files(start) : [];
  // The candidate already holds what the tester added to the user's files.
  const tree = await run.snapshots.graft(
    from,
    suite.tree,
    suite.files.filter((path) => from === start || !given.includes(path)),
  );
  using copy = await run.copy(context.speaker, tree);
  const files = await run.snapshots.files(tree);
  const putBack: string[] = [];
  const desk: ToolContext = {
    run,
    copy,
    start,
    putBack,
    request: [requirement, ...tasks.map(({ task }) => task)].join("\n"),
    forbids: (path) =>
      suite.files.includes(path) && !given.includes(path)
        ? "The acceptance tests are not yours to change. If one is wrong, say why."
        : undefined,
  };

  const onlyFile = options.onlyFile?.(run.spec);
  const planned = onlyFile ? [onlyFile] : plannedFiles(plan);
  const changed = (await run.snapshots.changedPaths(start, tree)).filter(
    (path) => iteration > 0 && !suite.files.includes(path),
  );
  const goals = iteration === 0 && goalsAmong(plan, baseline.failing).length ? baseline.summary : "";
  const subjects = [...planned, ...filesNamedIn(requirement, files)];
  const near =
    iteration === 0 && !goals && baseline.failing.length
      ? await failingNear(run.checker, state.base, state.checks, subjects)
      : [];
  const added = changed.length
    ? (await run.snapshots.changes(start, tree)).filter(({ before }) => !before)
    : [];
  const taskLines = tasks.map(({ task, files: own }) => (own.length ? `${task} (${own.join(", ")})` : task));
  const clues = [...planned, ...changed, requirement, ...taskLines, ...plan.interface, goals, feedback].join(
    "\n",
  );
  const user = briefing({
    "Project rules": projectRules(copy, files, clues),
    "Project files": onlyFile || !planned.some((path) => files.includes(path)) ? outline : "",
    Requirement: requirement,
    Tasks: taskLines,
    Interface: plan.interface,
    Criteria: numberedCriteria(plan),
    Constraints: describeConstraints(plan.constraints),
    Assumptions: plan.assumptions,
    Files: onlyFile
      ? showDocument(run, copy, onlyFile, changed.includes(onlyFile))
      : await namedFiles(
          run,
          copy,
          files.filter((path) => !suite.files.includes(path)),
          clues,
        ),
    "Your change so far to those that were there":
      !onlyFile &&
      changed.length > 0 &&
      (await describeChange(run, start, tree, [...suite.files, ...added.map(({ path }) => path)])).text,
    "Failing now": goals,
    "The user's tests of this code that fail already": describeFailures(
      near.slice(0, MAX_NEAR).map(({ id, message = "" }) => ({ id, message: message.slice(-600) })),
      near.length,
    ),
    "From the acceptance tests":
      !onlyFile && (await quoteTests(run, copy, suite.files, state.evidence?.failures ?? [])),
    "To fix": feedback,
  });

  const sources = [...new Set([...planned, ...changed, ...filesNamedIn(requirement, files)])].filter(
    isSourcePath,
  );
  const target = sources.length === 1 ? sources[0] : undefined;
  const ending = await converse<Omit<Draft, "tree">>(context, {
    ...options,
    user,
    desk,
    temperature: coders > 1 || stall.count > 0 ? FRESH_TEMPERATURE : undefined,
    escalate: stall.count > 0 || (iteration > 0 && iteration === run.spec.maxIterations - 1),
    async conclude(text) {
      const cannot = /^\W*CANNOT\W*[:：]\s*(\S[^]{0,600})/m.exec(text)?.[1];
      if (onlyFile) {
        if (/^\W*CANNOT/.test(text) && cannot) return { cannot };
        copy.write(onlyFile, scriptIn(text));
        return {};
      }
      // Models repeat the tests that they were shown. Those are refused, which is no reason to ask for the code again.
      const written = await writeReplyFiles(text, desk, target, (path) => suite.files.includes(path));
      return { cannot: written.length ? undefined : cannot };
    },
    giveUp: (reason) => ({ looped: reason === "looped" }),
  });

  // Whatever was done to the acceptance tests is left behind here.
  const draft = await withoutSuite(run, await copy.snapshot(), start, suite);
  if (copy.touched) {
    const leftOut = [...(await copy.unstored("--directory")), ...copy.repositories];
    await run.record.put(`omissions/${context.speaker}/${iteration}`, {
      putBack,
      leftOut,
    } satisfies Omissions);
  }
  await recordDraft(context, tree, draft, suite.files);
  return { tree: draft, ...ending };
}

export function coderWith(options: CoderOptions): Node<"coder"> {
  return defineNode({
    name: "coder",
    reads: READS,
    run: async (state, context) => ({ drafts: { [context.speaker]: await work(state, context, options) } }),
  });
}

export const CODER: CoderOptions = {
  system: SYSTEM,
  tools: [readFile, search, writeFile, editFile, runCommand],
};

export const coder: Node<"coder"> = coderWith(CODER);
/** For a graph that executes nothing. */
export const coderWithoutShell: Node<"coder"> = coderWith({
  system: SYSTEM.replace(NEXT, "A review follows your turn."),
  tools: CODER.tools.filter((tool) => tool !== runCommand),
});
