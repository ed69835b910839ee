import { basename, dirname, join, relative } from "node:path";
import { z } from "zod";
import { shellWords } from "../../../services/process.ts";
import { isInside } from "../../../services/workspace/paths.ts";
import { jsonLines, REPORT, type Reported, type Runner, type RunnerOutput } from "../../runner.ts";
import { stepsOf } from "../../shell-line.ts";
import { splice } from "../../syntax.ts";
import { ownerOf, type ProjectView } from "../../view.ts";
import { readLibtest } from "./libtest.ts";

/** Flags that would change what Cargo prints, or that it gets from us and takes only once. */
const OURS = /^(-q|--quiet|-v+|--verbose|--no-fail-fast|--(color|format|message-format)(=.*)?)$/;
const TAKES_VALUE = /^--(color|format|message-format)$/;
const FEATURES = /--all-features|--no-default-features|(--features|-F)[= ]\S+/g;

const Target = z.object({
  name: z.string(),
  kind: z.array(z.string()),
  src_path: z.string(),
  "required-features": z.array(z.string()).optional(),
});
const Metadata = z.object({ packages: z.array(z.object({ name: z.string(), targets: z.array(Target) })) });

interface Artifact {
  executable?: string | null;
  target?: z.infer<typeof Target>;
  /** From our own line. */
  features?: string;
}

function placeOfVerb(words: string[]): number | undefined {
  const start = words.findIndex((word) => !/^(env|\w+=.*)$/.test(word));
  const at = words.findIndex((word, index) => index > start && !/^[+-]/.test(word));
  const isCargoTest = basename(words[start] ?? "") === "cargo" && /^t(est)?$/.test(words[at] ?? "");
  return isCargoTest && !words.includes("--no-run") ? at : undefined;
}

/** The flags that choose the test targets which hold these files. None if that cannot be told. */
async function selectionOf(files: string[], args: string[], project: ProjectView): Promise<string[]> {
  if (args.some((word) => /^--(doc|exclude|manifest-path)\b/.test(word))) return [];
  const said = await project.ask("pwd -P; cargo metadata --no-deps --format-version 1 2>/dev/null");
  const [top = "", json] = said?.split("\n") ?? [];
  if (!json) return [];
  const targets = Metadata.parse(JSON.parse(json)).packages.flatMap(({ name, targets }) =>
    targets
      .filter(({ kind }) => kind.includes("test"))
      .map((target) => ({ ...target, crate: name, path: relative(top, target.src_path) })),
  );
  const folders = targets.flatMap((target) =>
    basename(target.path) === "main.rs" ? { ...target, dir: dirname(target.path) } : [],
  );
  const chosen = files.map((file) => targets.find(({ path }) => path === file) ?? ownerOf(file, folders));
  // Naming a target is an error if it lacks a feature, and one name stands for its namesakes in every member.
  const isGated = (name: string): boolean =>
    !args.includes("--all-features") &&
    targets.some((each) => each.name === name && each["required-features"]);
  if (chosen.some((target) => !target || isGated(target.name))) return [];
  const isWhole = args.includes("--workspace") || args.includes("--all");
  return [
    ...new Set(
      chosen.flatMap((target) => [`--test=${target!.name}`, ...(isWhole ? [] : [`-p${target!.crate}`])]),
    ),
  ];
}

/** The file that holds a test of the target that starts at `root`, going by the test's modules. */
function fileOf(name: string, root: string, textOf: (path: string) => string): string | undefined {
  const parts = name.split("::");
  const modules = parts.map((_, index) => join(dirname(root), ...parts.slice(0, index))).slice(1);
  const places = [root, ...modules.flatMap((path) => [`${path}.rs`, `${path}/mod.rs`])];
  return places.findLast((path) => textOf(path).includes(parts.at(-1)!));
}

/** What Cargo printed from the start of one test program to that of the next. */
function resultsOf(section: string, artifacts: Artifact[], { dir, project }: RunnerOutput): Reported[] {
  const [, crate, shown = "", program = ""] =
    /^ +(?:Doc-tests (\S+)|Running (?:unittests )?(.*) \((.*)\))/.exec(section) ?? [];
  const source = artifacts.find(({ executable }) => basename(executable ?? "") === basename(program))?.target;
  // The path that Cargo prints starts at a member's own folder, so two members may have the same.
  const group = crate ?? (source && isInside(dir, source.src_path) ? relative(dir, source.src_path) : shown);
  const texts = new Map<string, string>();
  const textOf = (path: string): string => texts.getOrInsertComputed(path, () => project.text(path));
  const { compare } = new Intl.Collator("en", { numeric: true });
  const tests = readLibtest(section)
    // Tests that share a name are told apart by their order.
    .sort((a, b) => compare(a.name, b.name))
    .map((test): Reported => {
      const file = crate ? test.name.split(" - ")[0]! : fileOf(test.name, group, textOf);
      // A doc test's line number moves with every edit above it.
      const name = test.name.replace(/ \(line \d+\)/, "");
      return { ...test, group, name, file: file && project.has(file) ? file : undefined };
    });
  const hasFailed = /^error: (doc)?test failed/m.test(section);
  const hasReport = /^test result: /m.test(section);
  if (hasReport && (!hasFailed || tests.some(({ status }) => status === "fail"))) return tests;
  // It crashed, so some tests have not run; or it has a harness of its own, and only its exit code speaks.
  if (hasFailed) return [...tests, { group, status: "error", message: section }];
  return tests.length || crate ? tests : [{ group, name: "main", status: "pass" }];
}

export const cargoTest: Runner = {
  name: "cargo",
  takes: (path) => /(^|\/)(tests\/.+|tests?)\.rs$/.test(path),
  guide: "Rust: cargo test, integration tests in tests/*.rs beside the Cargo.toml of the crate under test",
  starts: (words) => placeOfVerb(words) !== undefined,
  async line(command, files, project) {
    const words = (await stepsOf(command))[0]?.words ?? [];
    const values = words.map(({ value }) => value);
    const verb = words[placeOfVerb(values)!]!;
    const selection = files ? await selectionOf(files, values, project) : [];
    const dropped = words
      .filter(({ value }, index) => OURS.test(value) || TAKES_VALUE.test(values[index - 1] ?? ""))
      .map((word) => ({ ...word, text: "" }));
    const run = (...flags: string[]): string =>
      splice(command, [...dropped, { ...verb, text: shellWords(["test", ...flags, ...selection]) }]);
    const features = JSON.stringify({ features: values.join(" ").match(FEATURES)?.join(" ") });
    // Building first tells which source each test program comes from.
    const build = `${run("--no-run", "--message-format=json-render-diagnostics")} >>${REPORT} && `;
    return `echo ${shellWords([features])} >${REPORT}; ${values.includes("--doc") ? "" : build}${run("--no-fail-fast")}`;
  },
  building: { command: (command) => `${command} tercet_wants_no_test` },
  parse(given) {
    const artifacts = jsonLines<Artifact>(given.reports);
    const features = artifacts[0]?.features;
    return (
      given.output
        .split(/^(?= +(?:Running .* \(.*\)|Doc-tests \S+)$)/m)
        .filter((section) => /^ +(Running|Doc-tests) /.test(section))
        .flatMap((section) => resultsOf(section, artifacts, given))
        // The same test may pass with one set of features and fail with another.
        .map((test) => (features && test.name ? { ...test, name: `${test.name} (${features})` } : test))
    );
  },
};
