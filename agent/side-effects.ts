import { hash } from "node:crypto";
import type { Run } from "../runtime/run.ts";
import { type Change, listSome } from "../services/workspace/snapshots.ts";
import { covers, type Intent, intentOf, isMeant, KEEP } from "./intent.ts";
import type { ToolContext } from "./tools/tool.ts";

/** What a coder's commands did that is not in its draft. */
export interface Omissions {
  putBack: string[];
  leftOut: string[];
}

/** Stores what the command left, with the ignored files that it keeps by name or has moved a file of the tree to. */
async function storeResult({ run, copy }: ToolContext, { kept }: Intent, before: string): Promise<string> {
  const changes = await run.snapshots.changes(before, await copy.snapshot());
  const removed = new Set(changes.filter(({ after }) => !after).map((change) => change.before?.hash));
  const isMoved = (path: string): boolean => {
    try {
      const bytes = copy.read(path) ?? Buffer.alloc(0);
      return removed.has(hash("sha1", Buffer.concat([Buffer.from(`blob ${bytes.length}\0`), bytes])));
    } catch {
      return false;
    }
  };
  const strays = removed.size || kept.length ? await copy.unstored() : [];
  return copy.snapshot(strays.filter((path) => covers(kept, path) || (removed.size && isMoved(path))));
}

/** The changes to undo: those to the user's files that were not meant, and both ends of a move that cannot stand. */
async function findUnmeant(desk: ToolContext, intent: Intent, from: string, to: string): Promise<Change[]> {
  const { run, copy, request = run.spec.requirement } = desk;
  const changes = await run.snapshots.changes(from, to);
  if (!changes.length) return [];
  const base = await run.base();
  const [earlier, all] = await Promise.all([from, to].map((tree) => run.snapshots.changes(base, tree)));
  // A file stays the user's when the run has moved it.
  const usersPaths = new Set(all?.filter(({ before }) => before).map(({ path }) => path));
  const movedHashes = new Set(earlier?.filter(({ after }) => !after).map(({ before }) => before?.hash));
  const fresh = all?.filter(({ before }) => !before).map(({ path }) => path) ?? [];
  const stored = new Set(changes.map(({ after }) => after?.hash));
  const leadsNowhere =
    (intent.commands.flat().includes("mv") && changes.every(({ before }) => before)) ||
    (await copy.unstored("--directory")).some((path) =>
      covers(intent.commands.flat(), path.replace(/\/$/, "")),
    );

  const unmeant = changes.filter((change) => {
    const { path, before, after } = change;
    if (!usersPaths.has(path) && !(before && movedHashes.has(before.hash))) return false;
    const isHalfMoved = !after && leadsNowhere && !stored.has(before?.hash) && !covers(intent.kept, path);
    return isHalfMoved || !isMeant(change, intent, request, fresh);
  });
  const movedAway = new Set(unmeant.map(({ before, after }) => !after && before?.hash));
  const movedOver = new Set(unmeant.map(({ after }) => after?.hash));
  const otherEnds = changes.filter(({ before, after }) =>
    after ? movedAway.has(after.hash) : movedOver.has(before?.hash),
  );
  return [...new Set([...unmeant, ...otherEnds])];
}

/** Puts back what a command did to the user's files by the way. Gives what the coder should know of it. */
export async function undoSideEffects(desk: ToolContext, command: string, before: string): Promise<string> {
  const intent = await intentOf(command);
  const after = await storeResult(desk, intent, before);
  const paths = (await findUnmeant(desk, intent, before, after)).map(({ path }) => path);
  if (!paths.length) return "";
  await desk.copy.checkOut(await desk.run.snapshots.graft(after, before, paths));
  desk.putBack?.push(...paths);
  return `\nPut back as before this command: ${listSome(paths)}. Try things on a copy in /tmp. If the requirement calls for that change, run the command again and end it with: ${KEEP} PATH…`;
}

/** For the result: what the coders' commands did that the delivered change lacks. */
export async function describeOmissions(run: Run, delivered: string[]): Promise<string> {
  const blobs = await run.store.blobs(run.id, "omissions/%");
  const all = blobs.map(({ data }): Omissions => JSON.parse(data.toString()));
  const isDelivered = new Set(delivered);
  const sentence = (words: string, kind: keyof Omissions): string => {
    const paths = [...new Set(all.flatMap((turn) => turn[kind]))].filter((path) => !isDelivered.has(path));
    return paths.length ? ` ${words}: ${listSome(paths)}.` : "";
  };
  return (
    sentence("Changed by a command's side effect, and put back", "putBack") +
    sentence("Left by a command, and not delivered (ignored, secret, git's own or a link out)", "leftOut")
  );
}
