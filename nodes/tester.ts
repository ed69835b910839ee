import { basename, extname } from "node:path";
import { briefing, namedFiles, projectRules } from "../agent/briefing.ts";
import { recordDraft } from "../agent/change.ts";
import { converse } from "../agent/loop.ts";
import { filesNamedIn } from "../agent/outline.ts";
import { isProbe, keepProbe, PROBE } from "../agent/probe.ts";
import { FILE_FORMAT, writeReplyFiles } from "../agent/reply-files.ts";
import { showFiles } from "../agent/show-files.ts";
import { editFile } from "../agent/tools/edit-file.ts";
import { readFile } from "../agent/tools/read-file.ts";
import { search } from "../agent/tools/search.ts";
import type { ToolContext } from "../agent/tools/tool.ts";
import { tryCommand } from "../agent/tools/try-command.ts";
import { writeFile } from "../agent/tools/write-file.ts";
import { componentOf } from "../project/components.ts";
import { isSourcePath, isTestPath, languageOf, roleOf, syntaxOf } from "../project/files.ts";
import { runnerNamed } from "../project/languages/index.ts";
import { defineNode, type Node } from "../runtime/define-node.ts";
import type { Run } from "../runtime/run.ts";
import { TercetError } from "../state/errors.ts";
import { cluesOf, numberedCriteria, plannedFiles } from "../state/plan.ts";
import type { Check } from "../state/project.ts";
import { declaredName } from "../state/tests.ts";
import { onlyAdds } from "../verify/guard.ts";
import { isDocument } from "../verify/kind.ts";
import { changedLines } from "../verify/lines.ts";

const SYSTEM = `You are the tester. Write acceptance tests for a change that someone else makes. Import or run the code exactly as the interface says; if there is a command line, run it. Write one short test for each criterion, with its number in the name (test_c1_adds), and put in it any example given and its edge cases. Assert only what the requirement and criteria state, so that any right solution passes. Never implement or mock the code under test, and never use the network.
Tests run from the project's top. Reply with each test file, unless a tool has saved it, as ${FILE_FORMAT}.
For inputs whose right result is not stated, add ${PROBE} in the same way: a short script that prints a line for each, with the input and what the code gives. The reviewer reads its output.`;

/** Its tests are meant to fail, and it need only see why. */
const TRIAL_CHARS = 5000;
const TRY_FIRST =
  "The change is not made yet. If your tests use code or set-up that is there already, first write them with write_file and run them: they may fail only for want of the change.";
const NEW_FILES = "Put your tests in new files, with the word acceptance in their names.";
const ADD =
  "Add tests for the following, to your own files or in a new one. Take expected values from the requirement, not from the code. Pass over what no test can reach";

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
    // A page is tested from JavaScript.
    const [component, language] = [
      componentOf(path, components),
      languageOf(path.replace(/\.html?$/, ".js")),
    ];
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

/** The user's test that is nearest to `subject`, as a pattern to follow. */
async function exampleFor({ project }: Run, files: string[], subject: string): Promise<string | undefined> {
  const home = componentOf(subject, await project.components());
  const examples = files.filter(
    (path) =>
      roleOf(path) && isTestPath(path) && home?.checks.some(({ runner }) => runnerNamed(runner).takes(path)),
  );
  const stem = basename(subject, extname(subject));
  const folders = subject.split("/").slice(0, -1);
  const nearness = (path: string): number =>
    Number(path.startsWith(`${home?.dir}/`)) * 100 +
    folders.filter((folder) => path.split("/").includes(folder)).length * 2 +
    Number(basename(path).includes(stem)) * 3;
  return examples.sort((a, b) => nearness(b) - nearness(a))[0];
}

/** Its first tests are blind. Asked for more, it works on the candidate. */
export const tester: Node<"tester"> = defineNode({
  name: "tester",
  reads: ["requirement", "plan", "start", "candidate", "outline", "checks", "suite", "next", "feedback"],
  async run({ requirement, plan, start, candidate, outline, checks, suite, next, feedback }, context) {
    const { run } = context;
    const { snapshots } = run;
    const isSighted = suite.earlier !== undefined;
    const from = isSighted ? candidate : suite.tree;
    const files = await snapshots.files(start);
    const changed = isSighted ? await snapshots.changedPaths(start, candidate) : [];
    const clues = cluesOf(plan, requirement);
    const planned = plannedFiles(plan);
    const subjects =
      [changed.filter(isSourcePath), planned, filesNamedIn(clues, files)].find((some) => some.length) ?? [];
    const guides = await guidesFor(run, start, subjects, checks);
    using copy = await run.copy("tester", from);
    const example = await exampleFor(run, files, subjects[0] ?? ".");
    const isAskedAgain = next === "mend" || next === "extend";
    const others = new Set([...files, ...changed]).difference(new Set(suite.files));

    // In a check, the author's files are neither shown nor overwritten.
    const isCheck = run.spec.graph === "check";
    const authors = isCheck ? await snapshots.changedPaths(start, await run.given()) : [];

    const desk: ToolContext = {
      run,
      copy,
      async forbids(path, text) {
        if (isProbe(path) && !others.has(path)) return undefined;
        if (!isTestPath(path)) return "You may write only test files.";
        if (authors.includes(path)) return "That name is taken. Write a new file with another name.";
        if (others.has(path) && !(await onlyAdds(path, copy.text(path), text)))
          return "It is the user's. Only add to it, or write a new file.";
        // A file that could not load was ruled on as a whole.
        const lost =
          suite.ruled?.length && !suite.ruled.includes(path)
            ? await unruledChanges(path, copy.text(path), text, suite.ruled)
            : [];
        return lost.length
          ? `Keep these tests as they are, since they were not ruled wrong: ${lost.join(", ")}`
          : undefined;
      },
    };
    const changedIn = async (path: string, now: string): Promise<number[]> => {
      using before = await run.copy("reading", start);
      return await changedLines({ path, old: before.text(path), now });
    };
    const tokens = run.model.inputTokens / 3;
    const hasTools = files.length > 0;
    const user = briefing({
      "Project rules": projectRules(copy, files, clues),
      "Project files": !(example && planned.some((path) => files.includes(path))) && outline,
      [isSighted ? "The changed code" : "Files as they are before the change"]: isSighted
        ? await showFiles(copy, changed.filter(isSourcePath), { tokens, focus: changedIn, isNumbered: true })
        : await namedFiles(
            run,
            copy,
            files.filter((path) => !isDocument(path) || !planned.includes(path)),
            [clues, ...plan.task_list.map(({ task }) => task)].join("\n"),
          ),
      "How an existing test begins":
        example && `${example}\n${copy.text(example).split("\n").slice(0, 25).join("\n")}`,
      Requirement: requirement,
      "Files under test": planned.filter(
        (path) => isSourcePath(path) && !`${plan.interface.join()} ${requirement}`.includes(path),
      ),
      Interface: plan.interface,
      Criteria: numberedCriteria(plan),
      Assumptions: plan.assumptions,
      Runner: [...guides, ...(isCheck ? [NEW_FILES] : []), ...(hasTools && !isAskedAgain ? [TRY_FIRST] : [])],
      "Your tests": isAskedAgain && (await showFiles(copy, suite.files, { tokens })),
      [next === "extend" ? ADD : "Mend them, and send each changed file whole"]: isAskedAgain && feedback,
    });
    await converse(context, {
      system: SYSTEM,
      user,
      tools:
        hasTools || isSighted
          ? [readFile, search, writeFile, editFile, tryCommand("tester", { maxChars: TRIAL_CHARS })]
          : [],
      desk,
      // A refused source file is no reason to ask again for tests that did arrive.
      conclude: (text) => writeReplyFiles(text, desk, suite.files[0], (path) => !isTestPath(path)),
      giveUp: () => [],
    }).catch((error: unknown) => {
      // The coder's work is worth keeping without tests, and other checks may yet prove it.
      if (!(error instanceof TercetError) || error.code !== "reply") throw error;
      return context.note(`goes on without new tests. ${error.message}`);
    });

    const written = await copy.snapshot();
    const paths = await snapshots.changedPaths(from, written);
    const probe = paths.find(isProbe);
    if (probe) await keepProbe(run, copy.text(probe));
    const tree = await snapshots.graft(
      suite.tree,
      written,
      paths.filter((path) => !isProbe(path)),
    );
    await recordDraft(context, suite.tree, tree);
    return { suite: { ...suite, tree, files: await snapshots.changedPaths(start, tree) } };
  },
});
