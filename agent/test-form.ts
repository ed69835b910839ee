import type { TestForm } from "../project/runner.ts";
import { declaredTests } from "../verify/suite.ts";
import { definedNames, fenced, statementsOf } from "../project/outline.ts";
import { isTestPath } from "../services/workspace/paths.ts";
import { parseBlocks } from "./file-blocks.ts";

const MAX_EXAMPLES = 12;
const ASKED_FOR = /(?:function|函数)\s*`?(?:const |def )?([A-Za-z_]\w*)(?=\(| = \()/g;
const IMPORT =
  /^[ \t]*(?:from \S+ import (?:\([^)]*\)|.*)|import (?:\{[^}]*\}|.*))|(?:const|let|var) [^=]*= (?:require|await import)/gm;

/** The functions that a requirement is about: those of the file that it mentions, and new ones that it spells out. */
export function subjectsOf(requirement: string, source: string): string[] {
  const words = new Set(requirement.match(/\w+/g));
  const asked = Array.from(requirement.matchAll(ASKED_FOR), (match) => match[1] ?? "");
  return [...new Set([...definedNames(source).filter((name) => words.has(name)), ...asked])];
}

/** Calls with their results, as people write them in a request or a comment: after ">>>", or before "==" or an arrow. */
export function examplesIn(text: string, subjects: string[]): string[] {
  const call = `(?:${subjects.join("|")})\\(`;
  const example = new RegExp(
    `>>> ${call}.*\\n.*|(?<=^[\\s*#/\`-]{0,20})${call}.*\\)\`?[\\s#/]*(?:==|=>|->|→|➞|should return).*`,
    "gm",
  );
  const found = (text.match(example) ?? []).map((lines) => lines.replace(/\n\s*/, "\n").trim());
  return [...new Set(found)].slice(0, MAX_EXAMPLES);
}

/** A prompt's last words. Small models follow these alone, and given no examples to copy invent wrong ones. */
export function askForForm(path: string, examples: string[], form: TestForm): string {
  const first = examples.length
    ? `First convert these examples into tests, one each, unless they show the bug:\n${examples.join("\n")}\n\n`
    : "";
  return `# Your task\n${first}Reply with ${path} alone, as one short block in this form:\n${fenced(withImports(form.example, form))}`;
}

/** Adds the import of each name that the code uses and neither imports nor defines. */
function withImports(code: string, { imports }: TestForm): string {
  const bound = new Set([
    ...(code
      .match(IMPORT)
      ?.join(" ")
      .match(/\w+|\*/g) ?? []),
    ...definedNames(code),
  ]);
  const missing = Object.entries(imports).filter(
    ([name]) =>
      !bound.has(name) &&
      !bound.has("*") &&
      new RegExp(`(?<![\\w."'/])${name}[(.]`).test(code) &&
      !new RegExp(`\\b${name} *=(?!=)`).test(code),
  );
  return missing.length ? `${missing.map(([, line]) => line).join("\n")}\n\n${code.trimStart()}` : code;
}

function withoutImplementation(code: string, subjects: string[]): string {
  const isImplementation = (statement: string): boolean =>
    /^(module\.exports\b|(#|\/\/) *\S+\.\w+\s*$)/.test(statement) ||
    definedNames(statement).some((name) => subjects.includes(name));
  return statementsOf(code)
    .filter((statement) => !isImplementation(statement))
    .join("");
}

/**
 * A reply with one block of tests, as a test file that can run. Small models forget imports, and put a solution of
 * their own above the tests. A file that is named as tests keeps all that it has.
 */
export function asTestFile(reply: string, path: string, subjects: string[], form: TestForm): string {
  const blocks = parseBlocks(reply);
  const named = blocks.filter((block) => block.path && isTestPath(block.path));
  const tests = named[0] ?? blocks.find((block) => declaredTests(block.content).length);
  if (!tests?.closed || named.length > 1 || (named.length && !tests.path?.endsWith(path))) return reply;
  const code = named.length ? tests.content : withoutImplementation(tests.content, subjects);
  return `${named[0]?.path ?? path}\n${fenced(withImports(code, form))}`;
}
