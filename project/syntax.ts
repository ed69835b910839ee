import { hash } from "node:crypto";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type * as TreeSitter from "@vscode/tree-sitter-wasm";
import type { Component } from "../state/project.ts";
import type { ProjectView } from "./view.ts";

/** Larger files are generated or data. */
export const MAX_CHARS = 2_000_000;
const MAX_REMEMBERED = 2000;
/** A tree takes some thirty times the memory of its text. */
const MAX_KEPT_CHARS = 750_000;
const BLOCK = 2048;
const ASSERTION =
  /assert|expect|should|raises|throws|fail|fatal|error|verif|check|equal|must|snapshot|^(t|require)\.|^ok$/i;

export type Node = TreeSitter.Node;

export interface Span {
  from: number;
  to: number;
}

export interface Named extends Span {
  name: string;
}

export interface Import extends Span {
  module: string;
  /** A name that is taken from it. An import of several names is listed once for each. */
  name?: string;
}

/** Code that does something: a function's body, a top-level value, or a top-level statement. */
export interface Behaviour extends Span {
  kind: "body" | "value" | "effect";
}

export interface InlineTest extends Span {
  /** Where it belongs in another version of the file, if anywhere. Without this, it goes at the end. */
  placeIn?: (code: string) => number | undefined;
}

/** The names that a module gives to others, and those that it takes from them. */
export interface Links {
  /** Absent if its code computes them. */
  gives?: string[];
  /** The modules all of whose names it gives too. */
  passesOn: string[];
  /** With no module, the name is one of its own. `or` is a module that the name may stand for. */
  takes: { module?: string; name?: string; or?: string }[];
}

export interface Linker {
  read(root: Node): Links;
  /** The project's files that may be this very module. */
  find(module: string, from: string, project: ProjectView): string[];
}

export interface Grammar {
  /** Its name in @vscode/tree-sitter-wasm. */
  name: string;
  /**
   * A tree-sitter query. It captures `@definition` and `@test`, each with its `@name`; an import's `@module`, perhaps
   * with a `@name`; `@body`, `@value` and `@effect`; `@entry`, with a `@name`, for what runs only when the file is the
   * program; `@call` for what is called, and `@throw`; `@inline` for the nodes of a block of tests inside a source
   * file; and `@hook` for code that steers a test runner.
   */
  query: string;
  /** What stands in for that code when its behaviour is taken out. The file must still compile. A trap fails when it runs. */
  blank(kind: Behaviour["kind"] | "trap", text: string): string;
  /** Tests inside comments, which a query cannot tell from prose. */
  examples?: (text: string) => InlineTest[];
  /** Matches each part of a run of comments that a tool obeys or runs. */
  directives: RegExp;
  isDocstring?(node: Node): boolean;
  /** What the language reads in a node's place on its line, and the tree does not show. */
  layout?: (node: Node) => string;
  /** Its word for negation, if that is not `!`. */
  not?: string;
  /** The language's own tool, as a shell line that fails if the file does not parse. It runs none of the file. */
  parseLine?(path: string, text: string): string | undefined;
  /** A shell line that compiles what the checks of a component leave out, if they leave out any. */
  buildLine?: (component: Component, folder: ProjectView) => string | undefined;
  /** For a language in which no compiler checks imports. */
  linker?: Linker;
}

export interface Syntax {
  /** What the file defines at its top level. */
  definitions: Named[];
  /** The tests that its text shows. Only a runner knows them all. */
  tests: Named[];
  imports: Import[];
  /** An outer one comes before those inside it. */
  behaviour: Behaviour[];
  entries: Named[];
  inlineTests: InlineTest[];
  hooks: string[];
  asserts: boolean;
  /** The grammar may be older than the language, so this alone proves nothing. */
  hasErrors: boolean;
}

export function noSyntax(): Syntax {
  const lists = { definitions: [], tests: [], imports: [], behaviour: [], inlineTests: [], hooks: [] };
  return { ...lists, entries: [], asserts: false, hasErrors: false };
}

const load = createRequire(import.meta.url);
let library: Promise<typeof TreeSitter> | undefined;
const parsers = new Map<string, Promise<TreeSitter.Parser>>();
const queries = new Map<Grammar, TreeSitter.Query>();
/** The latest trees, since a verdict reads each changed file in half a dozen ways. */
const trees = new Map<string, { tree: TreeSitter.Tree; chars: number }>();
let keptChars = 0;

async function openParser(name: string): Promise<TreeSitter.Parser> {
  const main = load.resolve("@vscode/tree-sitter-wasm");
  const { Parser, Language } = await (library ??= load(main)
    .Parser.init()
    .then(() => load(main)))!;
  return new Parser().setLanguage(await Language.load(join(dirname(main), `tree-sitter-${name}.wasm`)));
}

/** Parses a text, and gives its tree to `read`, which must keep no node of it. */
export async function withTree<T>(
  grammar: string,
  text: string,
  read: (root: TreeSitter.Node) => T,
): Promise<T> {
  const parser = await parsers.getOrInsertComputed(grammar, openParser);
  const key = `${grammar} ${hash("sha256", text)}`;
  if (!trees.has(key)) {
    for (const [oldKey, { tree, chars }] of trees) {
      if (keptChars + text.length <= MAX_KEPT_CHARS) break;
      trees.delete(oldKey);
      tree.delete();
      keptChars -= chars;
    }
    trees.set(key, { tree: parser.parse(text)!, chars: text.length });
    keptChars += text.length;
  }
  return read(trees.get(key)!.tree.rootNode);
}

export function spanOf(first: TreeSitter.Node, last: TreeSitter.Node = first): Span {
  return { from: first.startIndex, to: last.endIndex };
}

/** The first of these fields that a node has. */
export function field(node: Node | null | undefined, ...names: string[]): Node | undefined {
  return names.map((name) => node?.childForFieldName(name)).find(Boolean) ?? undefined;
}

/** The nodes of these types, in `node` and below it. */
export function all(node: Node | undefined, ...types: string[]): Node[] {
  return (node?.descendantsOfType(types) ?? []) as Node[];
}

export function isWithin(node: Node, types: RegExp): boolean {
  return node.parent !== null && (types.test(node.parent.type) || isWithin(node.parent, types));
}

export function holds(outer: Span, inner: Span): boolean {
  return outer.from <= inner.from && inner.to <= outer.to;
}

/** Gives the items near a place, in their order, so that a search for those around it need not try them all. */
export function nearIn<T>(items: T[], spanOfItem: (item: T) => Span): (at: number) => T[] {
  const [spans, blocks] = [items.map(spanOfItem), new Map<number, T[]>()];
  return (at) =>
    blocks.getOrInsertComputed(at - (at % BLOCK), (start) =>
      items.filter((_, index) => spans[index]!.from < start + BLOCK && spans[index]!.to >= start),
    );
}

/** `read`, which gives its answer again for the same text, since a verdict asks about each file many times. */
export function remembered<G extends Grammar | undefined, T>(
  read: (grammar: G, text: string) => T,
): typeof read {
  const answers = new Map<G, Map<string, T>>();
  return (grammar, text) => {
    const known = answers.getOrInsertComputed(grammar, () => new Map());
    if (known.size >= MAX_REMEMBERED) known.delete(known.keys().next().value!);
    return known.getOrInsertComputed(hash("sha256", text), () => read(grammar, text));
  };
}

export const parse: typeof readSyntax = remembered(readSyntax);

async function readSyntax(grammar: Grammar | undefined, text: string): Promise<Syntax> {
  const syntax = noSyntax();
  if (!grammar || !text || text.length > MAX_CHARS) return syntax;
  return withTree(grammar.name, text, (root) => {
    const { Query }: typeof TreeSitter = load("@vscode/tree-sitter-wasm");
    const query = queries.getOrInsertComputed(grammar, () => new Query(root.tree.language, grammar.query));
    const unquoted = (node: TreeSitter.Node): string => node.text.replace(/^(["'`])([^]*)\1$/, "$2");
    for (const { captures } of query.matches(root)) {
      const found = Object.fromEntries(captures.map(({ name, node }) => [name, node]));
      const name = found.name && unquoted(found.name);
      if (found.definition && name) syntax.definitions.push({ name, ...spanOf(found.definition) });
      if (found.test && name) syntax.tests.push({ name, ...spanOf(found.test) });
      if (found.entry && name) syntax.entries.push({ name, ...spanOf(found.entry) });
      if (found.module)
        syntax.imports.push({
          module: unquoted(found.module),
          name,
          ...spanOf(
            found.module,
            found.name && found.name.endIndex > found.module.endIndex ? found.name : found.module,
          ),
        });
      if (found.inline)
        syntax.inlineTests.push(spanOf(captures.find(({ name }) => name === "inline")!.node, found.inline));
      if (found.hook) syntax.hooks.push(found.hook.text);
      for (const kind of ["body", "value", "effect"] as const)
        if (found[kind]) syntax.behaviour.push({ kind, ...spanOf(found[kind]) });
      syntax.asserts ||= Boolean(found.throw ?? (found.call && ASSERTION.test(found.call.text)));
    }
    syntax.inlineTests.push(...(grammar.examples?.(text) ?? []));
    syntax.behaviour.sort((a, b) => a.from - b.from || b.to - a.to);
    return { ...syntax, hasErrors: root.hasError };
  });
}

/** `text`, with each span replaced. A span inside an earlier one is passed over. */
export function splice(text: string, edits: (Span & { text: string })[]): string {
  let [result, end] = ["", 0];
  for (const edit of edits.toSorted((a, b) => a.from - b.from || b.to - a.to)) {
    if (edit.from < end) continue;
    result += text.slice(end, edit.from) + edit.text;
    end = edit.to;
  }
  return result + text.slice(end);
}
