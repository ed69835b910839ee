import { extname } from "node:path";
import type { FileRole, Language } from "./language.ts";
import { LANGUAGES } from "./languages/index.ts";
import { type Grammar, holds, parse, splice, type Syntax } from "./syntax.ts";
import type { ProjectView } from "./view.ts";

const OF_TESTS =
  /(^|\/)(tests?|specs?|testdata|__(tests|snapshots|mocks)__|(?<!\bsrc\/.*)fixtures)\/|(^|\/)conftest\.py$|\.snap$/;
/** Code in a language that only goes by exit code here. */
const OTHER_SOURCE = /\.(kt|c|h|cc|cpp|hpp|cs|rb|php|swift|sh)$/;

export function languageOf(path: string): Language | undefined {
  return LANGUAGES.find((language) => language.role(path));
}

export function roleOf(path: string): FileRole | undefined {
  return languageOf(path)?.role(path);
}

/** A test, or a helper or fixture that belongs to tests. */
export function isTestPath(path: string): boolean {
  return OF_TESTS.test(path) || roleOf(path) === "test";
}

export function isSourcePath(path: string): boolean {
  return (roleOf(path) === "source" || OTHER_SOURCE.test(path)) && !isTestPath(path);
}

/** Source or tests, as against data and documents. */
export function isCode(path: string): boolean {
  return isSourcePath(`code${extname(path)}`);
}

export function grammarOf(path: string): Grammar | undefined {
  return languageOf(path)?.grammar(path);
}

export function syntaxOf(path: string, text: string): Promise<Syntax> {
  return parse(grammarOf(path), text);
}

export async function definedNames(path: string, text: string): Promise<string[]> {
  return [...new Set((await syntaxOf(path, text)).definitions.map(({ name }) => name))];
}

/**
 * `text`, with its names in place and the behaviour that `before` lacked taken out. A test that failed only for want
 * of a name, and passes on this too, shows nothing about the code.
 */
export async function hollowOut(path: string, text: string, before: string = ""): Promise<string> {
  const grammar = grammarOf(path);
  if (!grammar) return before;
  const [old, now] = await Promise.all([parse(grammar, before), parse(grammar, text)]);
  const known = new Set(old.behaviour.map(({ from, to }) => before.slice(from, to)));
  const edits = now.behaviour.flatMap(({ kind, from, to }) => {
    const code = text.slice(from, to);
    const isTest = now.inlineTests.some((block) => holds(block, { from, to }));
    return known.has(code) || isTest ? [] : { from, to, text: grammar.blank(kind, code) };
  });
  return splice(text, edits);
}

/** `code`, with the tests that `tests` has inside it in place of its own. */
export async function withInlineTests(path: string, code: string, tests: string): Promise<string> {
  const [own, theirs] = await Promise.all([syntaxOf(path, code), syntaxOf(path, tests)]);
  const bare = splice(
    code,
    own.inlineTests.map((span) => ({ ...span, text: "" })),
  );
  const placed = theirs.inlineTests.flatMap(({ from, to, placeIn }) => {
    const at = placeIn ? placeIn(bare) : bare.length;
    return at === undefined ? [] : { from: at, to: at, text: `${tests.slice(from, to).trimEnd()}\n` };
  });
  return splice(bare, placed);
}

/** The files that running `path` can load, itself included. Nothing if its language cannot tell. */
export async function loadedBy(path: string, project: ProjectView): Promise<Set<string> | undefined> {
  const language = languageOf(path);
  if (!language?.resolve) return undefined;
  const loaded = new Set([path]);
  for (const file of loaded) {
    for (const imported of (await syntaxOf(file, project.text(file))).imports)
      for (const target of language.resolve(imported, file, project)) loaded.add(target);
  }
  return loaded;
}
