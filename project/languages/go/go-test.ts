import { hash } from "node:crypto";
import { basename, dirname } from "node:path";
import { shellWords } from "../../../services/process.ts";
import type { TestStatus } from "../../../state/tests.ts";
import { jsonLines, REPORT, type Reported, type Runner } from "../../runner.ts";
import { stepsOf, type Word } from "../../shell-line.ts";
import { parse, splice } from "../../syntax.ts";
import type { ProjectView } from "../../view.ts";
import { SOURCE as C_SOURCE } from "../c/cmake.ts";
import { grammar } from "./grammar.ts";
import { filesOfPackage } from "./modules.ts";

/** The flags that take no value. */
const SWITCH =
  /^--?([anvx]|race|[am]san|short|cover|failfast|json|trimpath|benchmem|fullpath|work|artifacts|buildvcs|linkshared|modcacherw)$/;
/** A number, an address or an id, as a subtest may take from a clock, a port or a random source. */
const SERIAL = /(?=[a-fx-]*\d)[\da-fx-]{5,}/g;

interface Event {
  Action: string;
  Package?: string;
  ImportPath?: string;
  FailedBuild?: string;
  Test?: string;
  Output?: string;
  Elapsed?: number;
}

/** Where the word `test` is, if these words run `go test` in the folder that they start in. */
function placeOfVerb(words: string[]): number | undefined {
  const at = words.findIndex((word) => !/^(env|\w+=.*)$/.test(word));
  const isGoTest = basename(words[at] ?? "") === "go" && words[at + 1] === "test";
  return isGoTest && !words.some((word) => /^-(C|c|list|fuzz)(=|$)/.test(word)) ? at + 1 : undefined;
}

function packagesAmong(args: Word[]): Word[] {
  const end = args.findIndex(({ value }) => value === "-args");
  const takesValue = (flag: string = ""): boolean => /^-[^=]*$/.test(flag) && !SWITCH.test(flag);
  return args
    .slice(0, end < 0 ? undefined : end)
    .filter(({ value }, index) => !value.startsWith("-") && !takesValue(args[index - 1]?.value));
}

/** The `-run` flag for these files' tests. A helper has none, and a suite's methods are run from another file. */
async function filterFor(files: string[], project: ProjectView): Promise<string[]> {
  const texts = files.map((path) => project.text(path));
  const tests = await Array.fromAsync(texts, async (text) => (await parse(grammar, text)).tests);
  if (tests.some((own) => !own.length) || texts.some((text) => /^func \(.*\) Test/m.test(text))) return [];
  return ["-run", `^(${tests.flatMap((own) => own.map(({ name }) => name)).join("|")})$`];
}

/** Go's cache misses a change to C outside a package's own folder. It does go by flags, so one stands for that C. */
function flagForCgo(project: ProjectView): string {
  const sources = project.files.filter((path) => C_SOURCE.test(path));
  if (!sources.length) return "";
  const users = project.files.filter(
    (path) => path.endsWith(".go") && /^(import)?\s*"C"/m.test(project.text(path)),
  );
  const outside = sources.filter((path) => users.some((user) => dirname(user) !== dirname(path)));
  const key = hash("sha256", outside.map((path) => hash("sha256", project.text(path))).join()).slice(0, 16);
  return outside.length ? `export CGO_CPPFLAGS="$(go env CGO_CPPFLAGS) -DTERCET_${key}"; ` : "";
}

/** The events of one package, whose test files have these texts. */
function resultsOf(group: string, events: Event[], sources: [string, string][], built: Event[]): Reported[] {
  const printed = (some: Event[]): string => some.map(({ Output = "" }) => Output).join("");
  const endOf = (some: Event[]): Event | undefined =>
    some.findLast(({ Action }) => ["pass", "fail", "skip"].includes(Action));
  const byTest = Map.groupBy(events, ({ Test }) => Test);
  const own = byTest.get(undefined) ?? [];
  byTest.delete(undefined);
  const hasFailed = (endOf(own)?.Action ?? "fail") === "fail";
  const files = new Map(
    sources.flatMap((source) =>
      Array.from(source[1].matchAll(/^func (?:\(.*?\) )?(\w+)\(/gm), ([, name]) => [name, source]),
    ),
  );

  const results = Array.from(byTest, ([name = "", some]): Reported => {
    const [test = "", ...subtests] = name.split("/");
    const method = subtests[0]?.startsWith("Test") ? files.get(subtests[0]) : undefined;
    const [file, text = ""] = method ?? files.get(test) ?? [];
    const steady = subtests.map((part) => part.replace(SERIAL, (word) => (text.includes(word) ? word : "…")));
    // A test that ends the process never reports, and neither does a benchmark.
    const status = (endOf(some)?.Action ?? (hasFailed ? "fail" : "pass")) as TestStatus;
    const ms = subtests.length ? 0 : (endOf(some)?.Elapsed ?? 0) * 1000;
    return { group, file, name: [test, ...steady].join("/"), status, ms, message: printed(some) };
  });
  // After a crash, the package's other tests have not run.
  const hasCrashed =
    /^(panic|fatal error): /m.test(printed(events)) || byTest.values().some((some) => !endOf(some));
  if (!hasFailed || (results.some(({ status }) => status === "fail") && !hasCrashed)) return results;
  const compiler = built.filter(({ ImportPath }) => ImportPath === endOf(own)?.FailedBuild);
  const message = printed(compiler) + printed(hasCrashed ? events : own);
  return [...results, { group, file: sources[0]?.[0], status: "error", message }];
}

export const goTest: Runner = {
  name: "go",
  guide: "Go: the testing package, *_test.go files beside the code, with test names that no other file has",
  starts: (words) => placeOfVerb(words) !== undefined,
  takes: (path) => path.endsWith("_test.go"),
  finished: /"Action":"(pass|fail|skip)".*"Test":/g,
  async line(command, files, project) {
    const [first, ...later] = await stepsOf(command);
    const words = first?.words ?? [];
    const [verb, ...args] = words.slice(placeOfVerb(words.map(({ value }) => value)));
    const packages = packagesAmong(args);
    const isFiltered = args.some(({ value }) => /^--?run(=|$)/.test(value));
    // Naming a package is an error if build tags leave nothing of it.
    const isTagged = files?.some((path) => /^\/\/go:build /m.test(project.text(path)));
    const folders = isTagged ? [] : [...new Set(files?.map((path) => `./${dirname(path)}`))];
    const filter = files && !isFiltered ? await filterFor(files, project) : [];
    // Go's own coverage fails no test and would hide the meter's overlay, so it stays only if a later step may read it.
    const isCoverage = (at: number): boolean =>
      /^--?cover(mode|pkg|profile)?(=|$)/.test(args[at]!.value) ||
      /^--?cover(mode|pkg|profile)$/.test(args[at - 1]?.value ?? "");
    const dropped = args.filter(
      (word, at) =>
        /^--?failfast/.test(word.value) ||
        (!later.length && isCoverage(at)) ||
        (folders.length && packages.includes(word)),
    );
    const chosen = folders.length || packages.length ? folders : ["./..."];
    const edits = [
      { ...verb!, text: shellWords(["test", "-json", "-count=1", ...filter, ...chosen]) },
      ...dropped.map((word) => ({ ...word, text: "" })),
    ];
    return `${flagForCgo(project)}${splice(command, edits)} >${REPORT}`;
  },
  building: {
    // Only flags that change how code is compiled are passed on, since others can name a program.
    command: (command) =>
      `go test -exec=true -vet=off ${command.match(/(?<= )--?(race|trimpath|tags[= ][\w.,]+)(?= |$)/g)?.join(" ") ?? ""}`,
    runsNoCode: true,
  },
  parse({ reports, project }) {
    const byPackage = Map.groupBy(jsonLines<Event>(reports), ({ Package = "" }) => Package);
    const built = byPackage.get("") ?? [];
    byPackage.delete("");
    return [...byPackage].flatMap(([name, events]) => {
      const files = filesOfPackage(name, project).filter((path) => goTest.takes(path));
      const sources = files.map((path): [string, string] => [path, project.text(path)]);
      return resultsOf(name, events, sources, built);
    });
  },
};
