import { relative } from "node:path";
import { REPORT, type Reported, type Runner } from "../../runner.ts";
import { JS_TEST, type Program, withFlags, wordNamed } from "./command.ts";

const STATUS = { passes: "pass", failures: "fail", pending: "skip" } as const;
type Report = Record<keyof typeof STATUS, { file?: string; fullTitle: string; err: { stack?: string } }[]>;

const PROGRAM: Program = {
  endsAt: (words) => wordNamed(words, "mocha"),
  flags: `--reporter=json --reporter-option=output=${REPORT}`,
  drops: /^(--reporter|-R)=|^--(watch|bail)$/,
};

export const mocha: Runner = {
  name: "mocha",
  guide: "JavaScript/TypeScript: mocha, *.test.* files",
  starts: (words) => PROGRAM.endsAt(words) >= 0,
  takes: (path) => JS_TEST.test(path),
  line: (command, files) => withFlags(command, PROGRAM, files),
  parse: ({ reports, dir }) =>
    reports
      .map((report): Report => JSON.parse(report))
      .flatMap((report) =>
        (["passes", "failures", "pending"] as const).flatMap((list) =>
          report[list].map(({ file = dir, fullTitle, err }): Reported => ({
            file: relative(dir, file),
            name: fullTitle,
            status: STATUS[list],
            message: err.stack,
          })),
        ),
      ),
};
