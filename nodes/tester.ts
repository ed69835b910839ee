import { briefing, namedFiles, projectRules } from "../agent/briefing.ts";
import { recordDraft } from "../agent/change.ts";
import { converse } from "../agent/loop.ts";
import { filesNamedIn, showFiles } from "../agent/outline.ts";
import { FILE_FORMAT, writeReplyFiles } from "../agent/reply-files.ts";
import { readFile } from "../agent/tools/read-file.ts";
import { search } from "../agent/tools/search.ts";
import type { ToolContext } from "../agent/tools/tool.ts";
import { componentOf } from "../project/components.ts";
import { isTestPath, languageOf, roleOf, syntaxOf } from "../project/files.ts";
import { runnerNamed } from "../project/languages/index.ts";
import { defineNode, type Node } from "../runtime/define-node.ts";
import type { Run } from "../runtime/run.ts";
import { TercetError } from "../state/errors.ts";
import { cluesOf, numberedCriteria } from "../state/plan.ts";
import type { Check } from "../state/project.ts";
import { declaredName } from "../state/tests.ts";
import { onlyAdds } from "../verify/guard.ts";

const SYSTEM = `You are the tester. Write acceptance tests for code that someone else is writing now. Import or run it exactly as the interface says; if a command line is asked for, run it. Test each example given, then each criterion and its edge cases, with its number in the test's name (test_c1_adds). Assert one thing a test, and only what the requirement and criteria state.
Reply with each new test file as ${FILE_FORMAT}.
Never implement or mock the code under test, and never use the network.`;

/** How tests are run where `subjects` lie: by their components' own checks, or else as their languages begin. */
async function guidesFor(
  { project }: Run,
  start: string,
  subjects: string[],
  frozen: Check[],
): Promise<string[]> {
  const components = await project.components();
  const describe = (checks: Check[]): string[] =>
    checks
      .filter(({ origin }) => origin === "tests")
      .map(
        ({ runner, command, dir }) =>
          `${runnerNamed(runner).guide}${runner === "exit" ? `: ${command}` : ""}${dir ? ` (under ${dir}/)` : ""}`,
      );
  using view = await project.view(start);
  const guides = await Array.fromAsync(subjects, async (path) => {
    const [component, language] = [componentOf(path, components), languageOf(path)];
    const own = describe(
      !component?.language || component.language === language?.name ? (component?.checks ?? []) : [],
    );
    return own.length ? own : ((await language?.guide(view)) ?? []);
  });
  return [...new Set(guides.flat().length ? guides.flat() : describe(frozen))];
}

/** The tests of `before` that `after` has lost or changed, although no ruling names them. */
async function unruledChanges(
  path: string,
  before: string,
  after: string,
  ruled: string[],
): Promise<string[]> {
  const { tests } = await syntaxOf(path, before);
  // Some runners put the names of its suites before a test's own.
  const meant = (id: string): string | undefined =>
    tests
      .map(({ name }) => name)
      .filter((name) => ` ${declaredName(id)}`.endsWith(` ${name}`))
      .sort((a, b) => b.length - a.length)[0];
  const plain = (text: string): string => text.replace(/\s+/g, "");
  const freed = ruled.map(meant);
  return tests
    .filter(
      ({ name, from, to }) => !freed.includes(name) && !plain(after).includes(plain(before.slice(from, to))),
    )
    .map(({ name }) => name);
}

export const tester: Node<"tester"> = defineNode({
  name: "tester",
  reads: ["requirement", "plan", "start", "outline", "checks", "suite", "next", "feedback"],
  async run({ requirement, plan, start, outline, checks, suite, next, feedback }, context) {
    const { run } = context;
    const files = await run.snapshots.files(start);
    const planned = [...new Set(plan.task_list.flatMap((task) => task.files))];
    const clues = cluesOf(plan, requirement);
    const subjects = planned.length ? planned : filesNamedIn(clues, files);
    const guides = await guidesFor(run, start, subjects, checks);
    using copy = await run.copy("tester", suite.tree);
    const home = componentOf(subjects[0] ?? ".", await run.project.components());
    const examples = files.filter(
      (path) =>
        roleOf(path) &&
        isTestPath(path) &&
        home?.checks.some(({ runner }) => runnerNamed(runner).takes(path)),
    );
    const example = examples.find((path) => path.startsWith(`${home?.dir}/`)) ?? examples[0];
    const isMending = next === "mend";

    const desk: ToolContext = {
      run,
      copy,
      async forbids(path, text) {
        if (!isTestPath(path)) return "You may write only test files.";
        if (
          files.includes(path) &&
          !suite.files.includes(path) &&
          !(await onlyAdds(path, copy.text(path), text))
        )
          return "It is the user's. Write a new file.";
        const lost = suite.ruled?.length
          ? await unruledChanges(path, copy.text(path), text, suite.ruled)
          : [];
        return lost.length
          ? `Keep these tests as they are, since they were not ruled wrong: ${lost.join(", ")}`
          : undefined;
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
      Runner: guides,
      "Your tests": isMending && showFiles(copy, suite.files, run.model.inputTokens / 3),
      "Mend them, and send each changed file whole": isMending && feedback,
    });
    await converse(context, {
      system: SYSTEM,
      user,
      tools: files.length > 1 ? [readFile, search] : [],
      desk,
      // A refused source file is no reason to ask again for tests that did arrive.
      conclude: (text) => writeReplyFiles(text, desk, suite.files[0], (path) => !isTestPath(path)),
      giveUp: () => [],
    }).catch((error: unknown) => {
      // The coder's work is worth keeping without tests, and other checks may yet prove it.
      if (!(error instanceof TercetError) || error.code !== "reply") throw error;
      return context.note(`goes on without new tests. ${error.message}`);
    });

    const tree = await copy.snapshot();
    await recordDraft(context, suite.tree, tree);
    return { suite: { ...suite, tree, files: await run.snapshots.changedPaths(start, tree) } };
  },
});
