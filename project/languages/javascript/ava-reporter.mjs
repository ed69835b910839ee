// Starts the project's AVA and writes one JSON line a test. AVA takes no reporters, and its TAP names no files.
import { appendFileSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, relative } from "node:path";
import { pathToFileURL } from "node:url";

const main = createRequire(join(process.cwd(), "package.json")).resolve("ava");
const manifest = pathToFileURL(main.replace(/(entrypoints\/)?[^/]+$/, "package.json"));
const { default: RunStatus } = await import(new URL("lib/run-status.js", manifest));
const STATUS = { "test-passed": "pass", "test-failed": "fail", "hook-failed": "fail" };
const FILE_ERROR = /^(uncaught-exception|unhandled-rejection|internal-error|worker-failed|process-exit)$/;

// oxlint-disable-next-line typescript/unbound-method
const emit = RunStatus.prototype.emitStateChange;
RunStatus.prototype.emitStateChange = function (event) {
  const { type, title, testFile, err, skip, todo, knownFailing } = event;
  const isSkipped = type === "selected-test" ? skip || todo : type === "test-passed" && knownFailing;
  const status = isSkipped ? "skip" : FILE_ERROR.test(type) ? "error" : STATUS[type];
  if (status && testFile) {
    const details = (err?.formattedDetails ?? err?.values ?? []).flatMap(({ label, formatted }) => [
      label,
      formatted,
    ]);
    const message = [err?.message, ...details, err?.stack ?? event.stack].filter(Boolean).join("\n");
    const result = { file: relative(".", testFile), name: title, status, message };
    appendFileSync(join(import.meta.dirname, "report"), `${JSON.stringify(result)}\n`);
  }
  return emit.call(this, event);
};

const { bin } = JSON.parse(readFileSync(manifest, "utf8"));
await import(new URL(bin.ava ?? bin, manifest));
