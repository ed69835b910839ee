import { hash } from "node:crypto";
import { basename } from "node:path";
import { shellWords } from "../../../services/process.ts";
import { parseJunit } from "../../junit.ts";
import type { TestSettings } from "../../language.ts";
import { REPORT, type Runner } from "../../runner.ts";
import { stepsOf } from "../../shell-line.ts";
import { splice } from "../../syntax.ts";
import type { ProjectView } from "../../view.ts";

export const CORES = "$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)";
const BUILD = '"$XDG_CACHE_HOME/cmake$PWD"';
const TARGET = /^add_(executable|library)$/;
const OF_A_TARGET = /^(target_\w+|add_test|set_tests_properties|\w+_discover_tests)$/;
export const SOURCE = /\.(c|cc|cpp|cxx|h|hh|hpp|hxx)$/;
const TEST_OPTION = /^(?!.*(DISABLE|SKIP|NO_|FUZZ|CUDA|SYSTEM|EXTERNAL))(\w+_)?(UNIT_?)?TEST(S|ING)?$/i;

export const isCMakeFile = (path: string): boolean =>
  basename(path) === "CMakeLists.txt" || path.endsWith(".cmake");

/** The commands in a CMake file, each with its arguments. */
function callsIn(text: string): { name: string; words: string[] }[] {
  const code = text.replace(/"(\\[^]|[^"\\])*"|#\[(=*)\[[^]*?\]\2\]|#.*/g, (it) => (it[0] === "#" ? "" : it));
  return Array.from(
    code.matchAll(/^\s*(\w+)\s*\(((?:"(?:\\[^]|[^"\\])*"|[^")])*)\)/gm),
    ([, name = "", rest = ""]) => ({
      name: name.toLowerCase(),
      words: rest.match(/"(?:\\[^]|[^"\\])*"|\S+/g) ?? [],
    }),
  );
}

export function hasTests(project: ProjectView): boolean {
  return project.files
    .filter(isCMakeFile)
    .flatMap((path) => callsIn(project.text(path)))
    .some(({ name, words }) => name === "enable_testing" || (name === "include" && words[0] === "CTest"));
}

function optionsOf(project: ProjectView): string[][] {
  return callsIn(project.text("CMakeLists.txt"))
    .filter(({ name, words: [option = ""] }) => name.endsWith("option") && /^\w+$/.test(option))
    .map(({ words }) => words);
}

/** The variables under whose plain `if` a command of this name stands. */
function guardsOf(project: ProjectView, command: RegExp): string[] {
  return project.files.filter(isCMakeFile).flatMap((path) => {
    const open: string[][] = [];
    return callsIn(project.text(path)).flatMap(({ name, words }) => {
      if (/^(else|elseif|endif)$/.test(name)) open.pop();
      if (/^(if|else|elseif)$/.test(name)) open.push(name !== "else" && words.length === 1 ? words : []);
      return command.test(name) ? open.flat() : [];
    });
  });
}

function buildIn(project: ProjectView, parts: string[]): string {
  const forTests = optionsOf(project).flatMap(([option = ""]) => (TEST_OPTION.test(option) ? option : []));
  const switches = [...new Set([...forTests, ...parts])].map((option) => ` -D${option}=ON`);
  return `cmake -B ${BUILD}${switches.join("")} && cmake --build ${BUILD}`;
}

/** The options, off by default, that add both code and tests of it. None if the project does not build with them here. */
export async function optionalParts(project: ProjectView): Promise<string[]> {
  const [code, tests] = [/^(add_library|target_sources)$/, /^(add_test|\w+_discover_tests)$/].map((command) =>
    guardsOf(project, command),
  );
  const parts = optionsOf(project)
    .filter(
      ([option = "", , value = "OFF"]) => /^"?(OFF|FALSE|NO|0)"?$/i.test(value) && !TEST_OPTION.test(option),
    )
    .flatMap(([option = ""]) => (code!.includes(option) && tests!.includes(option) ? option : []));
  if (!parts.length) return [];
  const trial = buildIn(project, parts);
  return (await project.ask(`${chooseBuild(trial, project)}${trial} --parallel ${CORES}`, true)) === undefined
    ? []
    : parts;
}

/** Builds outside the tree, with the project's own switch for its tests turned on, and runs them. */
export function commandFor(project: ProjectView, parts: string[] = []): string {
  return `${buildIn(project, parts)} && ctest --test-dir ${BUILD}`;
}

export function cmakeTestSettings(text: string): TestSettings {
  const calls = callsIn(text).map(({ name, words }) => `${name}(${words.join(" ")})`);
  const declaring = /^(add_test|enable_testing|\w+_discover_tests)\(|^(add_subdirectory|include)\(\S*test/i;
  const disarming =
    /\b(DISABLED|WILL_FAIL|SKIP_RETURN_CODE|(PASS|SKIP)_REGULAR_EXPRESSION|CTEST_CUSTOM_\w+)\b/;
  return {
    fixed: { "what counts as a pass": calls.filter((call) => disarming.test(call)).join() },
    kept: Object.fromEntries(calls.filter((call) => declaring.test(call)).map((call) => [call, true])),
  };
}

/**
 * CMake remembers options and compilers, and leaves the programs of targets that are gone. So trees share a build only
 * if they differ by added targets, tests and sources. One that did not get as far as its tests is configured afresh.
 */
function chooseBuild(command: string, project: ProjectView): string {
  const calls = project.files.filter(isCMakeFile).flatMap((path) => callsIn(project.text(path)));
  const targets = calls
    .filter(({ name }) => TARGET.test(name))
    .map(({ words }) => words.filter((word, at) => !at || word === "EXCLUDE_FROM_ALL").join(" "));
  const settings = calls
    .filter(({ name }) => !TARGET.test(name) && !OF_A_TARGET.test(name))
    .map(({ name, words }) => [
      name,
      words.filter((word) => !/^(set|list)$/.test(name) || !SOURCE.test(word)),
    ]);
  const tools = `\${CC:-cc} --version; cmake --version; env | grep -E '^(CC|CXX|[A-Z]*FLAGS|CMAKE_[A-Z_]*|XDG_CACHE_HOME)=' | sort`;
  const key = `${hash("sha256", JSON.stringify([settings, command.match(/ -D\S+/g)])).slice(0, 12)}-$({ pwd; ${tools}; } 2>&1 | cksum | tr ' ' -)`;
  return `XDG_CACHE_HOME="$XDG_CACHE_HOME/cmake/${key}"
targets=${shellWords([["all", ...targets].join("\n")])}
! grep -qsvxF -e "$targets" "$XDG_CACHE_HOME/targets" || rm -rf "$XDG_CACHE_HOME"
mkdir -p "$XDG_CACHE_HOME"; echo "$targets" >"$XDG_CACHE_HOME/targets"
trap '[ $? = 0 ] || [ -e ${REPORT} ] || rm -f ${BUILD}/CMakeCache.txt' EXIT
`;
}

export const ctest: Runner = {
  name: "ctest",
  guide:
    "C or C++ under CTest, in the style of the project's tests. A new file runs only if CMake lists it: add its add_executable and add_test to the end of the test folder's CMakeLists.txt, and send that whole. If that folder has none, add your cases to a test file that is already built, keeping every line of it",
  starts: ([program = ""]) => basename(program) === "ctest",
  takes: (path) => /(^|\/)tests?\/|test/i.test(path) && /\.(c|cc|cpp|cxx)$/.test(path),
  async line(command, _files, project) {
    const isBare = command === "ctest" && project.has("CMakeLists.txt");
    const whole = isBare ? commandFor(project) : command;
    const edits = (await stepsOf(whole)).flatMap(({ words: [first] }) =>
      first && ctest.starts([first.value])
        ? { from: first.to, to: first.to, text: ` --output-junit ${REPORT} --test-output-size-failed 20000` }
        : [],
    );
    const apart = whole.includes(BUILD) ? chooseBuild(whole, project) : "";
    return `${apart}export CMAKE_BUILD_PARALLEL_LEVEL=${CORES}; ${splice(whole, edits)}`;
  },
  building: { command: (command) => `${command} -N` },
  parse: ({ reports }) =>
    parseJunit(reports, ({ name, failure, skipped: [skip] = [], "system-out": [output] = [] }) => ({
      name,
      // The report keeps a failure's text apart, and calls a test whose program is missing skipped.
      ...(failure && output && { message: output }),
      ...(typeof skip === "object" &&
        /^(Unable|Required|Fixture)/.test(skip.message ?? "") && { status: "error" }),
    })),
};
