import { hash } from "node:crypto";
import { relative } from "node:path";
import { shellWords } from "../../../services/process.ts";
import { REPORT, type Reported, type Runner, type RunnerOutput } from "../../runner.ts";
import type { ProjectView } from "../../view.ts";
import { asPaths, type Program, running, withFlags, wordNamed } from "./command.ts";
import { LOCKS } from "./manifest.ts";

const SETTINGS = /(^|\/)(package\.json|\.babelrc.*|(jest|babel)[^/]*\.config\.\w+)$/;
const READS_MORE = /\b(ts-jest|babel-plugin-(macros|preval|inline[\w-]*))(@|": \{\s*"version)/;
/** A transformer that is part of the project, or a cache that it places itself. */
const OWN_WAYS = /\b(transform|plugins|presets)\b[^\]}]*["'](<rootDir>|\.\.?\/)|cache-?dir/i;

interface FileReport {
  name: string;
  status: string;
  message: string;
  assertionResults: {
    ancestorTitles: string[];
    title: string;
    status: string;
    /** It is marked as one that fails, and so passes by failing. */
    failing?: boolean;
    duration?: number | null;
    failureMessages?: string[];
  }[];
}

/** Vitest's JSON report copies Jest's. */
function parse({ reports, dir }: RunnerOutput): Reported[] {
  const files = reports.flatMap((report): FileReport[] => JSON.parse(report).testResults);
  return files.flatMap(({ name, status, message, assertionResults }) => {
    const file = relative(dir, name);
    const tests = assertionResults.map((test): Reported => ({
      file,
      name: [...test.ancestorTitles, test.title].join(" > "),
      status: test.status === "failed" ? "fail" : test.status === "passed" && !test.failing ? "pass" : "skip",
      ms: test.duration ?? undefined,
      message: test.failureMessages?.join("\n"),
    }));
    const isUnexplained = status === "failed" && !tests.some((test) => test.status === "fail");
    return isUnexplained ? [...tests, { file, status: "error", message }] : tests;
  });
}

const JEST: Program = {
  endsAt(words) {
    const scripts = wordNamed(words, /^(react-scripts|craco|react-app-rewired)$/);
    return scripts >= 0 && words[scripts + 1] === "test" ? scripts + 1 : wordNamed(words, /^jest$/);
  },
  flags: `--reporters="$TERCET_OUT/jest-reporter.mjs" --reporters=default --ci --bail=0 --passWithNoTests --json --outputFile=${REPORT}`,
  drops: /^(--(watch(All)?|bail|ci|json|passWithNoTests)|-b)(=\w+)?$|^--(outputFile|reporters)=/,
  switches: /^(--(coverage|verbose|runInBand|silent|forceExit|detectOpenHandles|colors?|ci)|-i)$/,
  wholeOnly: /^--(coverage|collectCoverage|collect-coverage)(=\w+)?$|^--testPathPatterns?=/,
  select: (files) => `--coverage=false --runTestsByPath ${asPaths(files)}`,
};

const VITEST: Program = {
  endsAt(words) {
    const at = wordNamed(words, /^vitest$/);
    return at < 0 || words[at + 1] === "bench" ? -1 : at + Number(words[at + 1] === "run");
  },
  flags: `--reporter=json --reporter=dot --bail=0 --passWithNoTests --outputFile.json=${REPORT}`,
  drops: /^(--(watch|ui|passWithNoTests)|-w)$|^--(bail|reporter|outputFile[.\w]*)=/,
  switches: /^--(coverage|run|globals|typecheck|silent|dom)$/,
  wholeOnly: /^--coverage(\.enabled)?(=\w+)?$/,
  select: (files) =>
    `--coverage.enabled=false ${files.map((path) => `"$PWD"/${shellWords([path])}`).join(" ")}`,
};

/** Jest knows a transformed file by its own text and settings, and not by the transformer or the files that it reads. */
function cacheFlag(command: string, project: ProjectView): string {
  const locks = LOCKS.map((name) => project.text(name)).join("");
  const settings = project.files.filter((path) => SETTINGS.test(path)).map((path) => project.text(path));
  if (!locks || READS_MORE.test(locks) || [command, ...settings].some((text) => OWN_WAYS.test(text)))
    return "";
  return `--cacheDirectory="$XDG_CACHE_HOME/jest/${hash("sha256", locks).slice(0, 12)}"`;
}

function jestLike(name: string, program: Program): Runner {
  return { ...running(program), name, guide: `JavaScript/TypeScript: ${name}, *.test.* files`, parse };
}

export const jest: Runner = {
  ...jestLike("jest", JEST),
  line: (command, files, project) =>
    withFlags(command, { ...JEST, flags: `${JEST.flags} ${cacheFlag(command, project)}` }, files),
  helpers: [new URL("./jest-reporter.mjs", import.meta.url)],
};
export const vitest: Runner = jestLike("vitest", VITEST);
