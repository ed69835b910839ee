// A Mocha reporter that writes one JSON line a test. Mocha's own needs version 9 to write to a file.
import { appendFileSync } from "node:fs";
import { join, relative } from "node:path";

// Our arguments come last, and tests must not see them.
const first = process.argv.findIndex(
  (word) => word.startsWith("--reporter=") && word.endsWith("mocha-reporter.mjs"),
);
if (first > 0) process.argv.splice(first);
const [top, report] = [process.cwd(), join(import.meta.dirname, "report")];

export default function Reporter(runner) {
  for (const [event, status] of Object.entries({ pass: "pass", fail: "fail", pending: "skip" }))
    runner.on(event, (test, error) => {
      const path = test.file ?? test.parent?.file;
      const result = {
        file: path && relative(top, path),
        name: test.fullTitle(),
        status,
        ms: test.duration,
        message: error?.stack,
      };
      appendFileSync(report, `${JSON.stringify(result)}\n`);
    });
}
export { Reporter as "module.exports" };
