import { writeFileSync } from "node:fs";
import {
  moveChange,
  patchOf,
  prune as pruneStore,
  readHistory,
  recheckApplied,
} from "../../runtime/history.ts";
import { messageOf, TercetError } from "../../state/errors.ts";
import { EXIT_CODES } from "../../state/result.ts";
import { print, printJson, printVerbatim, type Style } from "./output.ts";
import { printEnding } from "./summary.ts";
import { keptEvidence } from "../../state/proof.ts";
import { type DiffLine, markDiff } from "../report/marked-diff.ts";
import { withStore } from "./store.ts";

const DIFF_STYLES: Partial<Record<DiffLine["kind"], Style>> = {
  file: "bold",
  hunk: "dim",
  added: "green",
  removed: "red",
};

function printMarked(lines: DiffLine[]): void {
  for (const { text, kind, ran } of lines)
    printVerbatim(
      `${ran === undefined ? " " : ran ? "✓" : "✗"} ${text}`,
      ran === false ? "yellow" : DIFF_STYLES[kind],
    );
  if (lines.some(({ ran }) => ran !== undefined))
    print("✓ a test ran this line; ✗ none did", process.stdout, "dim");
}

export const diff = withStore(async ({ argument: id, flags }, { store }) => {
  const history = await readHistory(store, id);
  const patch = await patchOf(history);
  if (flags.json) printJson({ ...history.result, diff: patch.toString() });
  // Piped, it must stay byte for byte what `git apply` needs.
  else if (process.stdout.isTTY) printMarked(markDiff(patch.toString(), keptEvidence(history.events)?.lines));
  else process.stdout.write(patch);
});

function mover(direction: "apply" | "undo"): ReturnType<typeof withStore> {
  return withStore(async ({ argument: id, flags }, host) => {
    const { store } = host;
    const files = await moveChange(store, id, direction);
    const { spec, result } = await store.get(id);
    const [inFolder, inBranch] = direction === "apply" ? ["Applied", "Made"] : ["Undone", "Removed"];
    const done = spec.branch ? `${inBranch} the branch ${spec.branch}` : inFolder;
    const message = `${done} in ${spec.dir}: ${files.join(", ")}`;
    if (!flags.json) print(message);
    const checked = direction === "apply" ? await recheckApplied(host, id) : undefined;
    if (checked?.status === "fail" || checked?.status === "error")
      process.exitCode = EXIT_CODES[checked.status];
    if (flags.json)
      printJson({
        ...(checked ?? result),
        files,
        message: checked ? `${message}. ${checked.message}` : message,
      });
    else if (checked) printEnding(checked);
  });
}
export const apply = mover("apply");
export const undo = mover("undo");

export const verify = withStore(async ({ argument: id, flags }, host) => {
  const result = await (await import("../../runtime/recheck.ts")).recheck(host, id);
  process.exitCode = EXIT_CODES[result.status];
  if (flags.json) printJson(result);
  else printEnding(result);
});

export const report = withStore(async ({ argument: id, flags }, { store }) => {
  const format = /\.(md|markdown)$/i.test(flags.out) ? "markdown" : "html";
  const page = await (await import("../report/report.ts")).renderReport(store, id, format);
  try {
    writeFileSync(flags.out, page);
  } catch (error) {
    throw new TercetError(
      "input",
      `${flags.out} cannot be written (${messageOf(error)})`,
      "Choose another --out.",
    );
  }
  if (flags.json) printJson({ runId: id, out: flags.out });
  else print(`Wrote ${flags.out}`);
});

export const prune = withStore(async ({ flags }, { store }) => {
  if (!/^\d+(\.\d+)?$/.test(flags.days))
    throw new TercetError("usage", "--days is not a number", "Give one such as 30; 0 removes every run.");
  const removed = await pruneStore(store, Date.now() - Number(flags.days) * 86_400_000);
  if (flags.json) printJson({ removed });
  else print(`Removed ${removed.length} ${removed.length === 1 ? "run" : "runs"}.`);
});
