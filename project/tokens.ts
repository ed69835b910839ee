import { grammarOf, syntaxOf } from "./files.ts";
import { type Grammar, holds, MAX_CHARS, type Node, spanOf, withTree } from "./syntax.ts";

const STRING = /^(template_)?string$|(string|char|character|rune)_literal$/;
const NUMBER = /^(number|integer|float)$|(int|integer|float|floating_point|number)_literal$/;
const ESCAPES: Record<string, string> = { n: "\n", t: "\t", r: "\r" };

export function isString(node: Node): boolean {
  return node.isNamed && STRING.test(node.type);
}

export function isProse(grammar: Grammar, node: Node): boolean {
  return node.type.endsWith("comment") || Boolean(grammar.isDocstring?.(node));
}

/** The nodes from `root` down, in the order of the text, but for those inside one that `isLeaf`. */
export function* nodesOf(root: Node, isLeaf: (node: Node) => boolean): Generator<Node> {
  const waiting = [root];
  for (let node; (node = waiting.pop());) {
    yield node;
    if (!isLeaf(node)) for (const child of node.children.toReversed()) waiting.push(child!);
  }
}

/** A node's words and shape, which comments and layout leave as they are. `isOthers` leaves nodes out. */
export function codeOf(grammar: Grammar, root: Node, isOthers?: (node: Node) => boolean): string {
  const isLeftOut = (node: Node): boolean =>
    isProse(grammar, node) || node.type === "line_continuation" || Boolean(isOthers?.(node));
  const words: unknown[] = [];
  for (const node of nodesOf(root, (each) => isLeftOut(each) || isString(each))) {
    if (isLeftOut(node)) continue;
    const isWord = isString(node) || (!node.childCount && node !== root);
    words.push(node.type, grammar.layout?.(node));
    words.push(isWord ? node.text : node.children.filter((child) => !isLeftOut(child!)).length);
  }
  return JSON.stringify(words);
}

/** The parts of the comments that a tool obeys, each with the number of the word that follows it. */
function directivesIn(grammar: Grammar, root: Node): string[] {
  const runs = new Map<number, string[]>();
  let words = 0;
  for (const node of nodesOf(root, (each) => isProse(grammar, each))) {
    if (isProse(grammar, node)) runs.getOrInsert(words, []).push(node.text.trim());
    else if (!node.childCount) words++;
  }
  return [...runs].flatMap(([at, run]) =>
    (run.join("\n").match(grammar.directives) ?? []).map((found) => `${at} ${found}`),
  );
}

/** Whether the parser shows that only comments, docstrings or layout differ. */
export async function sameCode(path: string, old: string, now: string): Promise<boolean> {
  const grammar = grammarOf(path);
  if (!grammar || Math.max(old.length, now.length) > MAX_CHARS) return false;
  const [was, is] = await Array.fromAsync([old, now], (text) =>
    withTree(grammar.name, text, (root) =>
      [codeOf(grammar, root), ...directivesIn(grammar, root)].join("\n"),
    ),
  );
  return was === is;
}

function valueOf({ type, text }: Node): string {
  const [, prefix = "", , , inside = text] = /^(\w*)(#*)("""|'''|["'`])([^]*)\3\2$/.exec(text) ?? [];
  if (prefix.endsWith("R") && type.startsWith("raw")) return inside.replace(/^([^(]*)\(([^]*)\)\1$/, "$2");
  if (/r/i.test(prefix) || type.startsWith("raw")) return inside;
  return inside.replace(/\\([ntr\\"'`])/g, (_, letter: string) => ESCAPES[letter] ?? letter);
}

/** The values of the string and number literals, without quotes. Docstrings and the paths of imports are none. */
export async function literalsIn(path: string, text: string): Promise<string[]> {
  const grammar = grammarOf(path);
  if (!grammar || text.length > MAX_CHARS) return [];
  const { imports } = await syntaxOf(path, text);
  return withTree(grammar.name, text, (root) =>
    [...nodesOf(root, (node) => isProse(grammar, node))]
      .filter((node) => isString(node) || (node.isNamed && NUMBER.test(node.type)))
      .filter((node) => !imports.some((imported) => holds(imported, spanOf(node))))
      .map(valueOf),
  );
}

/** Whether the grammar finds fault with a text. It may be older than the language, so this proves nothing. */
export async function looksBroken(path: string, text: string): Promise<boolean> {
  const grammar = grammarOf(path);
  if (!grammar || text.length > MAX_CHARS) return false;
  return withTree(
    grammar.name,
    text,
    (root) => root.hasError || Boolean(grammar.layout && nodesOf(root, isString).some(grammar.layout)),
  );
}
