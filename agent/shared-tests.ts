import { applyPatch, diffLines, structuredPatch } from "diff";
import type { Run } from "../runtime/run.ts";
import type { Suite } from "../state/graph-state.ts";

// The tester may add to a test file of the user's in which the coder must update an old test. Both edits then stand.

/** `text`, with the change from `from` to `to`. Nothing if the two changes touch. */
export function carry(text: string, from: string, to: string): string | undefined {
  if (
    !diffLines(text, to).some(({ removed }) => removed) &&
    !diffLines(from, to).some(({ removed }) => removed)
  )
    return to;
  const patched = applyPatch(text, structuredPatch("", "", from, to, "", "", { context: 3 }), {
    fuzzFactor: 3,
  });
  return patched === false ? undefined : patched;
}

/** `tree`, with the change from `from` to `to` in `paths`. Where that cannot be carried over, the file is as in `to`. */
async function carried(run: Run, tree: string, from: string, to: string, paths: string[]): Promise<string> {
  const { snapshots } = run;
  const grafted = await snapshots.graft(tree, to, paths);
  const theirs = new Map((await snapshots.changes(from, to)).map((change) => [change.path, change]));
  const shared = (await snapshots.changes(from, tree)).filter(
    ({ path, before, after }) => paths.includes(path) && before && after && theirs.get(path)?.after,
  );
  if (!shared.length) return grafted;
  using copy = await run.copy("reading", grafted);
  for (const { path, before, after } of shared) {
    const text = carry(await snapshots.text(after), await snapshots.text(before), copy.text(path));
    if (text !== undefined) copy.write(path, text);
  }
  return await copy.snapshot();
}

export function withSuite(run: Run, draft: string, start: string, { tree, files }: Suite): Promise<string> {
  return carried(run, draft, start, tree, files);
}

export function withoutSuite(
  run: Run,
  candidate: string,
  start: string,
  { tree, files }: Suite,
): Promise<string> {
  return carried(run, candidate, tree, start, files);
}
