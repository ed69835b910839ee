import type { Node } from "@vscode/tree-sitter-wasm";
import { type Span, spanOf, withTree } from "./syntax.ts";

export interface Word extends Span {
  /** Without its quotes. Variables and patterns are not expanded. */
  value: string;
}

/** One part of a line whose parts follow each other by `&&` or `;`. */
export interface Step extends Span {
  text: string;
  /** The program and its arguments. Empty for anything but a plain command: a loop, a pipe, an `export`. */
  words: Word[];
}

function valueOf(node: Node): string {
  if (node.type === "raw_string") return node.text.slice(1, -1);
  if (node.type === "string") return node.text.slice(1, -1).replace(/\\(["\\$`])/g, "$1");
  if (node.type === "word") return node.text.replace(/\\([^])/g, "$1");
  const isJoined = node.type === "concatenation" || node.type === "command_name";
  return isJoined ? node.children.map((part) => valueOf(part!)).join("") : node.text;
}

function wordsOf(command: Node): Word[] {
  const given = [command.childForFieldName("name"), ...command.childrenForFieldName("argument")];
  return given.filter((word) => word !== null).map((word) => ({ value: valueOf(word), ...spanOf(word) }));
}

function stepsIn(node: Node, line: string, to: number = node.endIndex): Step[] {
  const parts = node.namedChildren.filter((part) => part !== null).filter(({ type }) => type !== "comment");
  const operators = node.children.map((child) => child?.type);
  if (node.type === "program" ? !operators.includes("&") : node.type === "list" && operators.includes("&&"))
    return parts.flatMap((part) =>
      stepsIn(part, line, part === parts.at(-1) && node.type === "list" ? to : undefined),
    );
  // The grammar hangs a redirection on the whole list, although it belongs to the last command.
  const body = node.type === "redirected_statement" && node.childForFieldName("body");
  if (body) return stepsIn(body, line, to);
  const words = node.type === "command" ? wordsOf(node) : [];
  return [{ text: line.slice(node.startIndex, to), from: node.startIndex, to, words }];
}

/** A shell line's steps, with offsets to splice at. A line that does not parse is one step. */
export function stepsOf(line: string): Promise<Step[]> {
  return withTree("bash", line, (root) =>
    root.hasError ? [{ text: line, from: 0, to: line.length, words: [] }] : stepsIn(root, line),
  );
}

/** Every command of a line as its words, however deep it stands. Writing to a file is the command `>`. */
export function commandsIn(line: string): Promise<string[][]> {
  return withTree("bash", line, (root) =>
    root.descendantsOfType(["command", "file_redirect"]).flatMap((node) => {
      if (node?.type === "command") return [wordsOf(node).map(({ value }) => value)];
      const target = valueOf(node?.childForFieldName("destination") ?? root);
      return node?.text.includes(">") && !/^(\d|\/dev\/null)$/.test(target) ? [[">", target]] : [];
    }),
  );
}
