import type { Node } from "@vscode/tree-sitter-wasm";
import { type Span, spanOf, withTree } from "./syntax.ts";
import type { ProjectView } from "./view.ts";

/** The lines of one file that hold code, counted from 1. `ran` is empty for a file that was never loaded. */
export interface FileCoverage {
  ran: number[];
  missed: number[];
}

/** By path from the project's top. A file that could not be measured is absent. */
export type Coverage = Record<string, FileCoverage>;

/** One job, as a meter sees it before it runs. */
export interface Measuring {
  /** The meter's share of the files to measure. Like all paths here, they start at the project's top. */
  files: string[];
  project: ProjectView;
  /** The project's top and `$TERCET_OUT`, as the command sees them. */
  top: string;
  out: string;
  /** Makes a file in `$TERCET_OUT`. */
  put(name: string, content: string | Buffer): void;
  /** Whether this is in the command's line, or in a script of the project's that it may start. */
  mentions(pattern: RegExp): boolean;
}

export interface Measurement {
  /** Shell text to put in front of a variable's value, wherever the line sets it. It ends with the separator. */
  variables: Record<string, string>;
  /** Wraps the line together with its setup, which may build what the tests run. */
  around?(line: string): string;
  /** `left` gives the files in `$TERCET_OUT` whose names start so. They are untrusted, and this may throw. */
  read(left: (prefix: string) => Buffer[]): Promise<Coverage>;
}

/** Records which lines of one language's files run, in whatever processes a command starts. */
export interface Meter {
  takes(path: string): boolean;
  /** Whether it needs a whole build of its own. */
  buildsApart?: boolean;
  start(job: Measuring): Promise<Measurement | undefined>;
}

export interface Statement extends Span {
  /** Counted from 1. */
  line: number;
  lastLine: number;
  /** The function or other scope that holds it. The statements of one share this object. */
  scope?: Scope;
}

export interface Scope {
  name: string;
  /** A small function that is handed to another, whose line has run even if it was never called. */
  isIncidental: boolean;
}

/** What a language counts as a statement, and as a scope. */
export interface Shape {
  grammar: string;
  isStatement(node: Node): boolean;
  scopeOf(node: Node, outer: Scope | undefined): Scope | undefined;
}

export function statementsIn(text: string, shape: Shape): Promise<Statement[]> {
  return withTree(shape.grammar, text, (root) => {
    const statements: Statement[] = [];
    const pending: [Node, Scope?][] = [[root]];
    for (const [node, scope] of pending) {
      if (shape.isStatement(node)) {
        const [line, lastLine] = [node.startPosition.row + 1, node.endPosition.row + 1];
        statements.push({ ...spanOf(node), line, lastLine, scope });
      }
      const inner = shape.scopeOf(node, scope) ?? scope;
      for (const child of node.namedChildren) pending.push([child!, inner]);
    }
    return statements;
  });
}

/** Lists each statement by its first line. `hasRun` gives nothing for one that left no code to run. */
export function linesOf(
  statements: Statement[],
  hasRun: (statement: Statement) => boolean | undefined,
): FileCoverage {
  const states = statements.map((statement) => ({ ...statement, ran: hasRun(statement) }));
  const entered = new Set(states.filter(({ ran }) => ran).map(({ scope }) => scope));
  const linesWhere = (test: (state: (typeof states)[number]) => unknown): Set<number> =>
    new Set(states.filter(test).map(({ line }) => line));
  const uncalled = linesWhere(({ scope }) => scope && !scope.isIncidental && !entered.has(scope));
  const ran = linesWhere((state) => state.ran).difference(uncalled);
  const missed = linesWhere((state) => state.ran === false || !entered.has(state.scope)).difference(ran);
  return { ran: [...ran].sort((a, b) => a - b), missed: [...missed].sort((a, b) => a - b) };
}

/** Matches a line of a script that sets a variable and drops what it held. */
export function overwriting(variable: string): RegExp {
  return new RegExp(`\\b${variable} *:?=(?!.*\\$[({]?(${variable}|TERCET_OUT))|\\benv +-i\\b`);
}
