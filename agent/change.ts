import type { Run } from "../runtime/run.ts";
import { fenced, GENERATED } from "./outline.ts";
import type { Context } from "../runtime/context.ts";

const PREVIEW_LINES = 40;

/** A change as a reviewer reads it: new files whole, others as a diff, and the names of those that do not fit. */
export async function describeChange(
  run: Run,
  from: string,
  to: string,
  except: string[] = [],
): Promise<{ text: string; isWhole: boolean }> {
  let room = Math.min(run.model.inputTokens * 1.5, 200_000);
  let isWhole = true;
  const parts: string[] = [];
  const changes = (await run.snapshots.changes(from, to)).filter(({ path }) => !except.includes(path));
  for (const { path, before, after } of changes) {
    const content = room > 0 && !GENERATED.test(path) ? await run.snapshots.text(after) : "\0";
    const diff =
      before && !content.includes("\0")
        ? (await run.snapshots.diff(from, to, "-U6", "--", path)).toString()
        : "";
    const shown = before ? diff.slice(Math.max(0, diff.search(/^@@/m))) : content;
    const title = `${path} (${before ? (after ? "diff" : "deleted") : after?.mode === "120000" ? "new link" : "new"})`;
    const fits = !content.includes("\0") && shown.length <= room;
    if (fits) room -= shown.length;
    isWhole &&= fits;
    parts.push(fits ? `${title}\n${fenced(shown)}` : `${title}: not shown`);
  }
  return { text: parts.join("\n"), isWhole };
}

export async function describeDocument(
  run: Run,
  from: string,
  to: string,
  except: string[],
): ReturnType<typeof describeChange> {
  const paths = await run.snapshots.changedPaths(from, to);
  return describeChange(run, await run.snapshots.without(from, paths), to, except);
}

/** Shows the user what a role wrote. */
export async function recordDraft(
  { run, speaker }: Context,
  from: string,
  to: string,
  except: string[] = [],
): Promise<void> {
  const files = (await run.snapshots.changedPaths(from, to)).filter((path) => !except.includes(path));
  const lines = (await describeChange(run, from, to, except)).text
    .split("\n")
    .filter((line) => !/^`{3,}$/.test(line));
  const rest = lines.length > PREVIEW_LINES ? [`(${lines.length - PREVIEW_LINES} more lines)`] : [];
  const preview = [...lines.slice(0, PREVIEW_LINES).map((line) => line.slice(0, 200)), ...rest].join("\n");
  await run.record.add({ type: "draft", node: speaker, files, preview });
}
