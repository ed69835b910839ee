import { basename, dirname, extname, join } from "node:path";
import { onlyAdds } from "../verify/guard.ts";
import type { Runner } from "../project/runner.ts";
import { RUNNERS, runnerNamed } from "../project/languages/index.ts";
import { declaredTests } from "../verify/suite.ts";
import type { Run } from "../runtime/run.ts";
import { showFiles } from "../project/outline.ts";
import { isTestPath } from "../services/workspace/paths.ts";
import { TercetError } from "../state/errors.ts";
import type { Check } from "../state/evidence.ts";
import { cluesOf, mainFile, numberedCriteria } from "../state/plan.ts";
import { briefing, namedFiles, projectRules } from "../agent/briefing.ts";
import { recordDraft } from "../agent/change.ts";
import { converse } from "../agent/loop.ts";
import { readFile } from "../agent/tools/read-file.ts";
import { FILE_FORMAT, writeReplyFiles } from "../agent/reply-files.ts";
import { search } from "../agent/tools/search.ts";
import { askForForm, asTestFile, examplesIn, subjectsOf } from "../agent/test-form.ts";
import type { ToolContext } from "../agent/tools/tool.ts";
import { defineNode, type Node } from "../runtime/define-node.ts";

const SYSTEM = `You are the tester. Write acceptance tests for code that someone else is writing now. Import or run it exactly as the interface says; if a command line is asked for, run it. Test each example given, then each criterion and its edge cases, with its number in the test's name (test_c1_adds). Assert one thing a test, and only what the requirement and criteria state.
Reply with each new test file as ${FILE_FORMAT}.
Never implement or mock the code under test, and never use the network.`;

/** A name for tests of each kind of source file, from which their runner is inferred. */
const TEST_NAME: Record<string, (stem: string) => string> = {
  ".py": (stem) => `test_${stem}.py`,
  ".js": (stem) => `${stem}.test.js`,
  ".mjs": (stem) => `${stem}.test.mjs`,
  ".go": (stem) => `${stem}_test.go`,
  ".rs": (stem) => `tests/${stem}_acceptance.rs`,
  ".java": (stem) => `src/test/java/${stem}Test.java`,
};

/** The project's own runners, or else the one for the language that the plan or the requirement names. */
async function chooseRunners(
  run: Run,
  start: string,
  checks: Check[],
  source: string,
): Promise<{ runners: Runner[]; suggestion: string }> {
  const name = TEST_NAME[extname(source)]?.(basename(source, extname(source)).replace(/^test_/, "")) ?? "";
  const suggestion = source.endsWith(".go") ? join(dirname(source), name) : name;
  const own = checks.flatMap((check) => runnerNamed(check.runner) ?? []);
  const inferred = own.length
    ? undefined
    : await run.checker.checkFor(suggestion, [], await run.checker.view(start));
  return {
    runners: own.length ? own : RUNNERS.filter((runner) => runner.name === inferred?.runner),
    suggestion,
  };
}

export const tester: Node<"tester"> = defineNode({
  name: "tester",
  reads: ["requirement", "plan", "start", "outline", "checks", "suite", "next", "feedback"],
  async run({ requirement, plan, start, outline, checks, suite, next, feedback }, context) {
    const { run } = context;
    const planned = [...new Set(plan.task_list.flatMap((task) => task.files))];
    const clues = cluesOf(plan, requirement);
    const source = mainFile(clues);
    const { runners, suggestion } = await chooseRunners(run, start, checks, source);
    const files = await run.snapshots.files(start);
    using copy = await run.copy("checks", suite.tree);
    const example = files.find(
      (path) => runners.some((runner) => runner.testFile.test(path)) && declaredTests(copy.text(path)).length,
    );
    const isMending = next === "mend";
    const isFirst = !example && !files.includes(suggestion) && clues.includes(source);
    const target = suite.files[0] ?? suggestion;
    const before = files.includes(source) ? copy.text(source) : "";
    const subjects = isFirst ? subjectsOf(requirement, before) : [];
    const form = subjects.length
      ? runners[0]?.form?.(source, subjects, await run.checker.view(suite.tree))
      : undefined;

    const desk: ToolContext = {
      run,
      copy,
      forbids(path, text) {
        if (!isTestPath(path)) return "You may write only test files.";
        if (files.includes(path) && !suite.files.includes(path) && !onlyAdds(copy.text(path), text))
          return "It is the user's. Write a new file.";
        // A ruling covers the tests that it names, and no others.
        const lost = suite.disputes
          ? declaredTests(copy.text(path)).filter((name) => !text.includes(name) && !feedback.includes(name))
          : [];
        return lost.length ? `Keep these tests, which were not ruled wrong: ${lost.join(", ")}` : undefined;
      },
    };
    const user = briefing({
      "Project rules": projectRules(copy, files, clues),
      "Project files": outline,
      "Files as they are before the change": namedFiles(run, copy, files, clues),
      "How an existing test begins":
        example && `${example}\n${copy.text(example).split("\n").slice(0, 25).join("\n")}`,
      Requirement: requirement,
      "Files under test": planned.filter(
        (path) => !isTestPath(path) && !`${plan.interface.join()} ${requirement}`.includes(path),
      ),
      Interface: plan.interface,
      Criteria: numberedCriteria(plan),
      Runner: !form && runners.map((runner) => runner.guide),
      "Your tests": isMending && showFiles(copy, suite.files, run.model.inputTokens / 3),
      "Mend them, and send each changed file whole": isMending && feedback,
    });
    await converse(context, {
      system: SYSTEM,
      user,
      reminder: form
        ? askForForm(target, examplesIn(`${requirement}\n${before}`, subjects), form)
        : isFirst
          ? `Write the whole of ${target} now. Import or run what it tests from ${source}.`
          : "Write the tests now.",
      tools: files.length > 1 ? [readFile, search] : [],
      desk,
      async conclude(text) {
        // A refused source file is no reason to ask again for tests that did arrive.
        await writeReplyFiles(
          form ? asTestFile(text, target, subjects, form) : text,
          desk,
          suite.files[0] ?? (files.includes(suggestion) ? undefined : suggestion),
        ).catch((error: unknown) => {
          if (!copy.hasWritten()) throw error;
        });
        if (!copy.hasWritten() && /^```/m.test(text))
          throw new Error(`No test file was written. Give each as ${FILE_FORMAT}.`);
      },
      giveUp: () => undefined,
    }).catch((error: unknown) => {
      // The coder's work is worth keeping without tests, and other checks may yet prove it.
      if (!(error instanceof TercetError) || error.code !== "reply") throw error;
      return context.note(`goes on without new tests. ${error.message}`);
    });

    const tree = await copy.snapshot();
    const written = await run.snapshots.changedPaths(start, tree);
    await recordDraft(context, suite.tree, tree);
    return { suite: { ...suite, tree, files: written } };
  },
});
