import { relative } from "node:path";
import type { TestResult } from "../../../state/evidence.ts";
import type { Runner, RunnerOutput } from "../../runner.ts";
import { detectScript, JS_MISSING, JS_TEST, withFlags } from "./package-scripts.ts";

interface FileReport {
  name: string;
  status: string;
  message: string;
  assertionResults: { ancestorTitles: string[]; title: string; status: string; failureMessages?: string[] }[];
}

/** Vitest's JSON report copies Jest's. */
function parse({ reports, dir }: RunnerOutput): TestResult[] {
  const files = reports.flatMap((report): FileReport[] => JSON.parse(report).testResults);
  return files.flatMap(({ name, status, message, assertionResults }) => {
    const path = relative(dir, name);
    const tests = assertionResults.map((test): TestResult => ({
      id: `${path}::${[...test.ancestorTitles, test.title].join(" > ")}`,
      status: test.status === "passed" ? "pass" : test.status === "failed" ? "fail" : "skip",
      message: test.failureMessages?.join("\n"),
    }));
    const isUnexplained = status === "failed" && !tests.some((test) => test.status === "fail");
    return isUnexplained ? [...tests, { id: path, status: "error", message }] : tests;
  });
}

function jestLike(name: string, program: RegExp, flags: string): Runner {
  return {
    name,
    testFile: JS_TEST,
    guide: `JavaScript/TypeScript: ${name}, *.test.* files`,
    detect: async (project) => detectScript(project, name, program),
    line: (command, files) =>
      withFlags(command, program, (report) => `${flags} --outputFile=${report}`, files),
    parse,
    missing: JS_MISSING,
  };
}

export const jest = jestLike("jest", /\bjest(\.js)?(?![\w/.-])/, "--ci --json --passWithNoTests");
export const vitest = jestLike("vitest", /\bvitest( run)?(?![\w/.-])/, "--reporter=json --passWithNoTests");
