import { basename } from "node:path";
import { estimateTokens } from "../state/chat.ts";
import type { Copy } from "../services/workspace/copy.ts";
import { definedNames, isSourcePath } from "../project/files.ts";
import { ripgrep } from "../services/workspace/search.ts";

const OUTLINE_TOKENS = 800;
const FILLER = /^(the|and|for|that|this|with|from|when|should|must|add|fix|bug|make|are|not|pass|tests?)$/;
export const GENERATED = /(^|\/)(package-lock\.json|pnpm-lock\.yaml|go\.sum|[^/]*\.lock|[^/]*\.min\.\w+)$/;

const DEFINES = String.raw`\b(?:class|def|fn|func(?: \(.*?\))?|function|struct|interface|enum|trait|type) +`;
const MAX_NAMES = 200;

type Definition = Record<"path" | "line" | "name", string>;

/** Where the words of a requirement seem to be defined. It is only a hint, and parsing every file would take too long. */
async function definitionsOf(copy: Copy, requirement: string): Promise<Definition[]> {
  const names = [...new Set(requirement.match(/[A-Za-z_]\w{2,}/g))].slice(0, MAX_NAMES);
  // Plain words count only where they are written as code.
  const inCode = names.filter(
    (name) => new RegExp(`[.\`]${name}\\b|\\b${name}\\(`).test(requirement) || /_|.[A-Z]/.test(name),
  );
  if (!inCode.length) return [];
  const flags = ["--only-matching", "--null", "--line-number", "--max-filesize=1M", "--replace=$1"];
  const { stdout } = await ripgrep(copy, [...flags, `${DEFINES}(${inCode.join("|")})\\b`]);
  return Array.from(
    stdout.toString().matchAll(/^([^\0\n]+)\0(\d+):(.+)$/gm),
    ([, path = "", line = "", name = ""]) => ({ path, line, name }),
  );
}

/** Scores files by the requirement's words in their path, text and definitions. Rare words weigh most. */
async function scoreFiles(
  copy: Copy,
  files: string[],
  requirement: string,
  definitions: Definition[],
): Promise<Map<string, number>> {
  const words = requirement.toLowerCase().match(/[a-z_][a-z\d_]{2,}|\p{Script=Han}{2}/gu) ?? [];
  const stems = words
    .filter((word) => !FILLER.test(word))
    .map((word) => word.replace(/(?<=\w{4})(ies|ing|ed|s|y)$/, ""));
  const terms = [...new Set(stems)].sort((a, b) => b.length - a.length).slice(0, 24);
  const scores = new Map<string, number>();
  if (!terms.length) return scores;

  const flags = ["--ignore-case", "--only-matching", "--null", "--max-count=8", "--max-filesize=512K"];
  const found = await ripgrep(copy, [...flags, terms.join("|")]);
  const holders = new Map(terms.map((term) => [term, new Set<string>()]));
  for (const [, path = "", term = ""] of found.stdout.toString().matchAll(/^([^\0\n]+)\0(.+)$/gm)) {
    holders.get(term.toLowerCase())?.add(path);
  }
  const lowered = files.map((path) => path.toLowerCase());
  const credit = (paths: string[], weight: number): void => {
    const rarity = Math.log(1 + files.length / paths.length);
    for (const path of paths) scores.set(path, (scores.get(path) ?? 0) + weight * rarity);
  };
  for (const [term, paths] of holders) {
    credit([...paths], 1);
    credit(
      files.filter((_, index) => lowered[index]?.includes(term)),
      2,
    );
  }
  for (const same of Map.groupBy(definitions, ({ name }) => name).values())
    credit([...new Set(same.map(({ path }) => path))], 4);
  return scores;
}

/** The files most likely to matter, with what they define, within a fixed budget whatever the project's size. */
export async function outline(copy: Copy, files: string[], requirement: string): Promise<string> {
  const listed = files.filter((path) => !GENERATED.test(path));
  const isLarge = listed.length > 20;
  const definitions = isLarge ? await definitionsOf(copy, requirement) : [];
  const scores = isLarge
    ? await scoreFiles(copy, listed, requirement, definitions)
    : new Map<string, number>();
  const ranked = listed
    .map((path) => ({
      path,
      score: ((scores.get(path) ?? 0) + 1 / path.split("/").length) * (isSourcePath(path) ? 2 : 1),
    }))
    .sort((a, b) => b.score - a.score);

  const lines: string[] = [];
  let tokens = 0;
  for (const { path } of ranked) {
    const asked = definitions
      .filter((found) => found.path === path)
      .map(({ name, line }) => `${name}:${line}`);
    const names = (
      asked.length || !isSourcePath(path)
        ? asked
        : await definedNames(path, copy.text(path).slice(0, 200_000))
    ).slice(0, 10);
    const line = names.length ? `${path}: ${names.join(" ")}` : path;
    if ((tokens += estimateTokens(line) + 1) > OUTLINE_TOKENS) break;
    lines.push(line);
  }
  const left = listed.length - lines.length;
  return lines.join("\n") + (left ? `\n(${left} more files)` : "");
}

/** The files that a text names, by path or by a name that only one file has, in the order of mention. */
export function filesNamedIn(text: string, files: string[]): string[] {
  const words = new Set(text.replaceAll("\\", "/").match(/[\w./@-]*\w/g));
  const names = new Set([...words].map((word) => basename(word)));
  const candidates = files.filter(
    (path) => names.has(basename(path)) || (/[^\w./@-]/.test(path) && text.includes(path)),
  );
  const named = [...words].flatMap((word) => {
    const longest = candidates
      .filter((path) => `/${word}`.endsWith(`/${path}`))
      .sort((a, b) => b.length - a.length)[0];
    const endings = candidates.filter((path) => word.includes(".") && path.endsWith(`/${word}`));
    return longest ?? (endings.length === 1 ? endings : []);
  });
  return [
    ...new Set([...named, ...candidates.filter((path) => /[^\w./@-]/.test(path) && text.includes(path))]),
  ];
}

export function fenced(text: string): string {
  const fence = "`".repeat(
    (text.match(/`{3,}/g) ?? []).reduce((longest, run) => Math.max(longest, run.length + 1), 3),
  );
  return `${fence}\n${text.replace(/\n$/, "")}\n${fence}`;
}
