import { basename, dirname, extname } from "node:path";
import {
  grammarOf,
  isCode,
  isSourcePath,
  isTestPath,
  languageOf,
  syntaxOf,
  withInlineTests,
} from "../project/files.ts";
import { type ProjectView, viewOf } from "../project/view.ts";
import type { Edit } from "./check-runs.ts";

/** What these read is not thereby the product's: they may write a test's expected output. */
const TOOL = /(^|\/)(scripts?|tools?|bench\w*|examples?|docs?)\/|(^|\/)(update|regen|bless)[^/]*$/;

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

/** Whether the code of `user` imports `path`, or names it or its folder of data. */
async function uses(user: string, text: string, path: string, project: ProjectView): Promise<boolean> {
  if (isCode(path)) {
    const imports = namesFile(text, path) ? (await syntaxOf(user, text)).imports : [];
    return imports.some((imported) => languageOf(user)?.resolve?.(imported, user, project).includes(path));
  }
  const folders = dirname(path) === "." ? [] : dirname(path).split("/");
  const ofData = folders.filter((_, depth) => !holdsCode(folders.slice(0, depth + 1).join("/"), project));
  // A bare stem may be any word. It counts only where a resource can be found by it: among the code.
  const stems = ofData.length && ofData.length === folders.length ? [] : [basename(path, extname(path))];
  const parts = [...stems, ...ofData].map((part) => RegExp.escape(part));
  return text.includes(basename(path)) || new RegExp(`["'\`/](${parts.join("|")})["'\`/]`).test(text);
}

const codeFolders = new WeakMap<ProjectView, Set<string>>();

function holdsCode(folder: string, project: ProjectView): boolean {
  const all = (): string[] =>
    project.files
      .filter(isCode)
      .flatMap((path) => path.split("/").map((_, depth, parts) => parts.slice(0, depth).join("/")));
  return codeFolders.getOrInsertComputed(project, () => new Set(all())).has(folder);
}

/** The tests that use a file, if it is theirs: in a test folder, or used by none of the product's code. */
export async function readersOf(path: string, project: ProjectView): Promise<string[]> {
  const usersAmong = async (fits: (user: string) => unknown): Promise<string[]> => {
    const others = project.files.filter((user) => user !== path && isCode(user) && fits(user));
    const found = await Array.fromAsync(others, async (user) =>
      (await uses(user, project.text(user), path, project)) ? user : [],
    );
    return found.flat();
  };
  const readers = await usersAmong((user) => isTestPath(user) || grammarOf(user)?.examples);
  if (!readers.length || isTestPath(path)) return readers;
  for (const user of await usersAmong((each) => isSourcePath(each) && !TOOL.test(each)))
    if (await uses(user, await withInlineTests(user, project.text(user), ""), path, project)) return [];
  return readers;
}
