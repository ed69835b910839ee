import { basename, dirname, extname } from "node:path";
import { type ProjectView, viewOf } from "../project/view.ts";
import type { Edit } from "./check-runs.ts";

/** The tree that `edits` turned into `view`, with no second copy on disk. */
export function viewBefore(view: ProjectView, edits: Edit[]): ProjectView {
  const byPath = new Map(edits.map((edit) => [edit.path, edit]));
  const changed = edits.flatMap(({ path, before }) => (before ? path : []));
  return viewOf({
    files: [...view.files.filter((path) => !byPath.has(path)), ...changed],
    text: (path) => byPath.get(path)?.old ?? view.text(path),
    ask: async () => undefined,
  });
}

/** Whether a text has the word by which code or a build file would name this file of code. */
export function namesFile(text: string, path: string): boolean {
  const stem = basename(path, extname(path));
  const isItsFolder = /^(index|__init__|mod)$/.test(stem) || path.endsWith(".go");
  const words = isItsFolder ? [basename(dirname(path)), basename(path)] : [stem];
  return new RegExp(`(?<![\\w-])(${words.map((word) => RegExp.escape(word)).join("|")})(?![\\w-])`).test(
    text,
  );
}
