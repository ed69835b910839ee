import { relative } from "node:path";
import { REPORT, type Reported, type Runner, type RunnerOutput } from "../../runner.ts";
import { JS_TEST, withFlags, wordNamed } from "./command.ts";

interface FileReport {
  name: string;
  status: string;
  message: string;
  assertionResults: { ancestorTitles: string[]; title: string; status: string; failureMessages?: string[] }[];
}

/** Vitest's JSON report copies Jest's. */
function parse({ reports, dir }: RunnerOutput): Reported[] {
  const files = reports.flatMap((report): FileReport[] => JSON.parse(report).testResults);
  return files.flatMap(({ name, status, message, assertionResults }) => {
    const file = relative(dir, name);
    const tests = assertionResults.map((test): Reported => ({
      file,
      name: [...test.ancestorTitles, test.title].join(" > "),
      status: test.status === "passed" ? "pass" : test.status === "failed" ? "fail" : "skip",
      message: test.failureMessages?.join("\n"),
    }));
    const isUnexplained = status === "failed" && !tests.some((test) => test.status === "fail");
    return isUnexplained ? [...tests, { file, status: "error", message }] : tests;
  });
}

function jestLike(name: string, flags: string): Runner {
  const endsAt = (words: string[]): number =>
    wordNamed(words, name) + Number(words[wordNamed(words, name) + 1] === "run");
  const program = {
    endsAt,
    flags: `${flags} --passWithNoTests --outputFile=${REPORT}`,
    drops: /^--(watch(All)?|bail)$/,
  };
  return {
    name,
    guide: `JavaScript/TypeScript: ${name}, *.test.* files`,
    starts: (words) => wordNamed(words, name) >= 0,
    takes: (path) => JS_TEST.test(path),
    line: (command, files) => withFlags(command, program, files),
    parse,
  };
}

export const jest = jestLike("jest", "--ci --json");
export const vitest = jestLike("vitest", "--reporter=json");
