import { appendFileSync } from "node:fs";
import { join } from "node:path";

// Jest loads reporters after it has read its arguments. Ours come last, and tests that share its process must not see them.
const first = process.argv.findIndex((word) => word.endsWith("jest-reporter.mjs"));
if (first > 0) process.argv.splice(first);

export default class Silent {
  onTestResult(_, { testResults }) {
    appendFileSync(join(import.meta.dirname, "progress"), '{"status"}\n'.repeat(testResults.length));
  }
  getLastError() {}
}
export { Silent as "module.exports" };
