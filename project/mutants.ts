import { grammarOf, syntaxOf } from "./files.ts";
import { type Grammar, holds, MAX_CHARS, type Node, type Span, spanOf, withTree } from "./syntax.ts";
import { isProse, isString, nodesOf } from "./tokens.ts";

const SWAPS = new Map(
  "< <=,> >=,== !=,=== !==,&& ||,and or,+ -,+= -=,* /,true false,True False"
    .split(",")
    .map((pair) => pair.split(" ") as [string, string])
    .flatMap(([one, other]) => [[one, other] as const, [other, one] as const]),
);
const OPERATION = /^(binary|boolean|comparison|augmented|compound|assignment)_/;
/** Where any other number or truth value compiles as well. */
const TAKES_ANY_VALUE =
  /^(binary|comparison|return|argument|assignment|expression_list|\w+_declarator|let_|default_)/;
const CHOICE = /^(if_statement|if_expression|elif_clause|ternary_expression|conditional_expression)$/;
/** A condition that binds a name, which the other branch would lack. */
const BINDS = /\blet\b|instanceof \S+ \w|^\w[\w\s:<>*&]* \W*\w+ = /;

export interface Mutant extends Span {
  line: number;
  /** What takes the span's place. */
  text: string;
  what: string;
}

function faultsAt(grammar: Grammar, node: Node): { node: Node; text: string }[] {
  if (CHOICE.test(node.type)) {
    const given = node.childForFieldName("condition");
    const condition = /^(parenthesized_expression|condition_clause)$/.test(given?.type ?? "")
      ? given!.namedChildren.findLast((child) => !child!.isExtra)
      : given;
    return !condition || BINDS.test(condition.text)
      ? []
      : [{ node: condition, text: `${grammar.not ?? "!"}(${condition.text})` }];
  }
  if (node.childCount || !node.parent) return [];
  const parent = node.parent.type === "boolean_literal" ? node.parent.parent! : node.parent;
  const swapped = /^(0|[1-9]\d{0,8})$/.test(node.text) ? String(Number(node.text) + 1) : SWAPS.get(node.text);
  if (/^(\d|true|false)/i.test(swapped ?? ""))
    return TAKES_ANY_VALUE.test(parent.type) ? [{ node, text: swapped! }] : [];
  const joinsText = node.type.startsWith("+") && nodesOf(parent, isString).some(isString);
  return swapped && !node.isNamed && OPERATION.test(parent.type) && !joinsText
    ? [{ node, text: swapped }]
    : [];
}

/** Small faults, outside inline tests. They parse; a few, such as `-` between two strings, a type checker refuses. */
export async function mutantsOf(path: string, text: string): Promise<Mutant[]> {
  const grammar = grammarOf(path);
  if (!grammar || text.length > MAX_CHARS) return [];
  const { inlineTests } = await syntaxOf(path, text);
  const isLeftAlone = (node: Node): boolean =>
    isProse(grammar, node) ||
    /(^|_)type$/.test(node.type) ||
    inlineTests.some((block) => holds(block, spanOf(node)));
  return withTree(grammar.name, text, (root) =>
    [...nodesOf(root, (node) => node !== root && isLeftAlone(node))]
      .flatMap((node) => faultsAt(grammar, node))
      .map(({ node, text: fault }) => ({
        line: node.startPosition.row + 1,
        ...spanOf(node),
        text: fault,
        what: `\`${node.text}\` becomes \`${fault}\``.replace(/\s+/g, " "),
      })),
  );
}
