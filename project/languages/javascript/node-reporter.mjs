// A node:test reporter that writes one JSON line a test. Node's JUnit reporter names no files.
import { relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export default async function* report(events) {
  const parents = [];
  const printed = new Map();
  for await (const { type, data } of events) {
    if (!data?.file) continue;
    const path = relative(".", data.file.startsWith("file:") ? fileURLToPath(data.file) : data.file);
    if (type === "test:stderr") printed.set(path, ((printed.get(path) ?? "") + data.message).slice(-4000));
    if (type === "test:start") parents[data.nesting] = data.name;
    if (type !== "test:pass" && type !== "test:fail") continue;

    const { error, type: kind } = data.details;
    const message = String(error?.cause?.stack ?? error?.cause ?? error?.message ?? "");
    // Node counts a file that ran no test as one passing test.
    if (resolve(data.name) === resolve(path)) {
      if (error)
        yield `${JSON.stringify({ file: path, status: "error", message: printed.get(path) ?? message })}\n`;
    } else if (kind !== "suite" || (error && error.failureType !== "subtestsFailed")) {
      const name = [...parents.slice(0, data.nesting), data.name].join(" > ");
      const status = data.skip || data.todo ? "skip" : error ? "fail" : data.expectFailure ? "skip" : "pass";
      yield `${JSON.stringify({ file: path, name, status, ms: data.details.duration_ms, message })}\n`;
    }
  }
}
