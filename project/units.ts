import { hash } from "node:crypto";
import { grammarOf } from "./files.ts";
import {
  field,
  type Grammar,
  holds,
  type Named,
  nearIn,
  type Node,
  parse,
  remembered,
  type Span,
  spanOf,
  splice,
  withTree,
} from "./syntax.ts";
import { codeOf, isProse, nodesOf } from "./tokens.ts";

const HOLDER = /class|^(struct|interface|enum|record|trait|impl)_/;
/** The field that names a function which is a value: `total = () => …`, `{ total: () => … }`. */
const NAMED_BY = ["name", "left", "key", "property"];
const DOES_NOTHING = /^(\{\s*\}|pass|\.\.\.|raise NotImplementedError\b.*|)$/;

export interface Unit extends Named {
  /** False for an entry point and a top-level statement. */
  isFunction: boolean;
}

interface Found extends Named {
  /** The whole function or statement. */
  node: Node;
  body: Node;
  kind: "function" | "callback" | "entry" | "statement";
}

function ownName(node: Node): string | undefined {
  const declared = field(node, "declarator")?.descendantsOfType("function_declarator")[0];
  const parent = node.parent?.type === "expression_list" ? node.parent.parent : node.parent;
  const name = field(node, "name") ?? field(declared, "declarator");
  const given =
    /declarator|assignment|pair|field|var_spec/.test(parent?.type ?? "") && field(parent, ...NAMED_BY);
  return (name || given || undefined)?.text.replace(/^(module\.)?exports\./, "");
}

/** `Cart.total`. Nothing for a callback. */
function nameOf(node: Node): string | undefined {
  const names = [ownName(node) ?? (node.parent?.type === "export_statement" ? "default" : "")];
  if (!names[0]) return undefined;
  const receiver = field(node, "receiver")?.descendantsOfType("type_identifier")[0];
  if (receiver) names.unshift(receiver.text);
  for (let above = node.parent; above; above = above.parent)
    if (HOLDER.test(above.type)) names.unshift(field(above, "name", "type")?.text.replace(/<[^]*/, "") ?? "");
  return names.filter(Boolean).join(".");
}

/** `app.get("/users", (req, res) => {` */
function firstLine(node: Node): string {
  return node.text.split("\n", 1)[0]!.slice(0, 60).trim();
}

/** Each function, entry point and top-level statement, with a hash of the code that is its own and no other's. */
async function readUnits(grammar: Grammar, text: string): Promise<(Unit & { code: string })[]> {
  const { behaviour, entries, inlineTests } = await parse(grammar, text);
  if (!behaviour.length) return [];
  return withTree(grammar.name, text, (root) => {
    const nodeAt = ({ from, to }: Span): Node => {
      let node = root.descendantForIndex(from, to)!;
      while (node.parent?.parent && holds({ from, to }, spanOf(node.parent))) node = node.parent;
      return node;
    };
    const all = behaviour.flatMap(({ kind, from, to }): Found | [] => {
      if (kind === "value" || from === to || inlineTests.some((block) => holds(block, { from, to })))
        return [];
      const body = nodeAt({ from, to });
      if (kind === "effect") {
        const entry = entries.find((each) => holds({ from, to }, each));
        if (entry) return { ...entry, node: body, body: nodeAt(entry), kind: "entry" };
        return { name: firstLine(body), from, to, node: body, body, kind: "statement" };
      }
      const [node, name] = [body.parent!, nameOf(body.parent!)];
      const caller = node.parent?.type === "arguments" ? node.parent.parent! : node;
      return { name: name ?? firstLine(caller), from, to, node, body, kind: name ? "function" : "callback" };
    });
    const absorbs = (outer: Found, inner: Found): boolean =>
      outer !== inner &&
      holds(outer, inner) &&
      (outer.kind === "function" || (outer.kind !== "statement" && inner.kind === "callback"));
    const near = nearIn(all, (found) => found);
    const units = all.filter((inner) => !near(inner.from).some((outer) => absorbs(outer, inner)));
    const ids = new Set(units.map(({ node }) => node.id));
    const isIdle = ({ body, kind }: Found): boolean => {
      const own = [...nodesOf(body, (node) => isProse(grammar, node) || (node !== body && ids.has(node.id)))];
      // A statement that calls nothing only chooses among imports and definitions.
      if (kind === "statement") return !own.some(({ type }) => type.includes("call"));
      const start = body.startIndex;
      const prose = own
        .filter((node) => isProse(grammar, node))
        .map((node) => ({ from: node.startIndex - start, to: node.endIndex - start, text: "" }));
      return DOES_NOTHING.test(splice(body.text, prose).trim());
    };
    return units
      .filter((unit) => !isIdle(unit))
      .map(({ name, from, to, node, kind }) => {
        const whole = node.parent?.type === "decorated_definition" ? node.parent : node;
        return {
          name,
          from,
          to,
          isFunction: kind === "function" || kind === "callback",
          code: hash(
            "sha256",
            `${kind === "function" ? name : ""} ${codeOf(grammar, whole, (inner) => inner.id !== node.id && ids.has(inner.id))}`,
          ),
        };
      });
  });
}

const unitsOf = remembered(readUnits);

/**
 * The functions, methods and entry points of `now` that are new or whose code changed, each with the span of its body.
 * A callback is a unit only outside any function, where it lies inside the unit of its top-level statement.
 */
export async function changedUnits(path: string, old: string, now: string): Promise<Unit[]> {
  const grammar = grammarOf(path);
  if (!grammar) return [];
  const known = new Set((await unitsOf(grammar, old)).map(({ code }) => code));
  return (await unitsOf(grammar, now)).flatMap(({ code, ...unit }) => (known.has(code) ? [] : unit));
}

/** `text`, in which each of these units fails as soon as it runs, with its `mark` as the message. It still compiles. */
export function blankUnits<Unit extends Span>(
  path: string,
  text: string,
  units: Unit[],
  mark: (unit: Unit) => string = () => "hollow",
): string {
  const blank = (unit: Unit): string =>
    grammarOf(path)!
      .blank("trap", text.slice(unit.from, unit.to))
      .replace('"hollow"', `"${mark(unit)}"`);
  return splice(
    text,
    units.map((span) => ({ ...span, text: blank(span) })),
  );
}
