import { relative } from "node:path";
import type { TestResult } from "../../../state/evidence.ts";
import type { Runner } from "../../runner.ts";
import { detectScript, JS_MISSING, JS_TEST, withFlags } from "./package-scripts.ts";

const PROGRAM = /\bmocha(?![\w/.-])/;
const STATUS = { passes: "pass", failures: "fail", pending: "skip" } as const;
type Report = Record<keyof typeof STATUS, { file?: string; fullTitle: string; err: { stack?: string } }[]>;

export const mocha: Runner = {
  name: "mocha",
  testFile: JS_TEST,
  guide: "JavaScript/TypeScript: mocha, *.test.* files",
  detect: async (project) => detectScript(project, "mocha", PROGRAM),
  line: (command, files) =>
    withFlags(
      command.replace(/ (--reporter|-R)[ =]\S+/g, ""),
      PROGRAM,
      (report) => `--reporter=json --reporter-option=output=${report}`,
      files,
    ),
  parse: ({ reports, dir }) =>
    reports
      .map((report): Report => JSON.parse(report))
      .flatMap((report) =>
        (["passes", "failures", "pending"] as const).flatMap((list) =>
          report[list].map(({ file = dir, fullTitle, err }): TestResult => ({
            id: `${relative(dir, file)}::${fullTitle}`,
            status: STATUS[list],
            message: err.stack,
          })),
        ),
      ),
  missing: JS_MISSING,
};
