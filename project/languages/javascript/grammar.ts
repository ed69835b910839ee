import { shellWords } from "../../../services/process.ts";
import type { Grammar } from "../../syntax.ts";
import { CODE } from "./command.ts";
import { linksIn } from "./links.ts";
import { resolve } from "./resolve.ts";

const FUNCTION = "[(arrow_function) (function_expression) (class)]";
const DECLARATION = `[(function_declaration name: (_) @name) (generator_function_declaration name: (_) @name)
  (class_declaration name: (_) @name) (_ (variable_declarator name: (identifier) @name value: ${FUNCTION}))]`;
const VALUE =
  "[(number) (string) (template_string) (true) (false) (array) (regex) (binary_expression) (new_expression)] @value";
const QUERY = `
  (program ${DECLARATION} @definition)
  (program (export_statement declaration: [(_ name: (_) @name) (_ (variable_declarator name: (identifier) @name))]) @definition)
  (program (expression_statement (assignment_expression
    left: (member_expression object: (_) @_of property: (_) @name))) @definition (#match? @_of "^(module[.])?exports$"))
  ((call_expression function: (_) @_by arguments: (arguments . (_) @name)) @test
    (#match? @_by "^(test|it)($|[.](?!(before|after|each$|mock|extend)))"))
  (import_statement source: (_) @module)
  (import_statement (import_clause (named_imports (import_specifier name: (_) @name))) source: (_) @module)
  (export_statement source: (_) @module)
  (call_expression function: (_) @_by arguments: (arguments . (string) @module) (#match? @_by "^(require|import)$"))
  [(function_declaration body: (_) @body) (generator_function_declaration body: (_) @body) (arrow_function body: (_) @body)
   (function_expression body: (_) @body) (generator_function body: (_) @body) (method_definition body: (_) @body)]
  (program (_ (variable_declarator value: ${VALUE})))
  (program (export_statement (_ (variable_declarator value: [${VALUE} (object) @value]))))
  (program (expression_statement (assignment_expression right: ${VALUE})))
  (program [(if_statement) (try_statement) (for_statement) (for_in_statement) (while_statement)
    (expression_statement [(call_expression) (await_expression)])] @effect)
  (program (if_statement condition: (_ (_) @name) consequence: (_) @entry)
    (#match? @name "require[.]main|module[.]parent|import[.]meta[.]main|argv.1.*import[.]meta|import[.]meta.*argv.1|^is(Main|Cli|Entry)"))
  (call_expression function: (_) @call)
  (member_expression property: (_) @call (#eq? @call "should"))
  (throw_statement) @throw
  ((pair key: (_) @_key) @hook (#eq? @_key "test"))`;

const blank: Grammar["blank"] = (kind) =>
  kind === "trap" ? '{ throw new Error("hollow"); }' : kind === "value" ? "undefined" : "{}";

/** Node.js reads TypeScript only to strip its types, and refuses some that is valid with another code. */
const STRIP = `try { require("module").stripTypeScriptTypes(fs.readFileSync(process.argv[1], "utf8")) }
  catch (error) { if (error.code === "ERR_INVALID_TYPESCRIPT_SYNTAX") throw error }`;

function parseLine(path: string, text: string): string | undefined {
  // It reads neither JSX nor Flow.
  if (path.endsWith("ts")) return shellWords(["node", "--no-warnings", "-e", STRIP, `./${path}`]);
  return path.endsWith("x") || /@flow|^import type |(return|=>|=|\()\s*<[\w>]/m.test(text)
    ? undefined
    : shellWords(["node", "--check", `./${path}`]);
}

const [JAVASCRIPT, TYPESCRIPT, TSX] = ["javascript", "typescript", "tsx"].map((name): Grammar => ({
  name,
  query: QUERY,
  blank,
  parseLine,
  linker: {
    read: linksIn,
    find: (module, from, project) => resolve({ module, from: 0, to: 0 }, from, project),
  },
  directives:
    /(@(ts-|jsx|flow|jest-|vitest-|vite-)|[@#]__[A-Z_]+__|<reference|webpack[A-Z]|(es|ox)lint-|(c8|v8|istanbul) ignore).*/g,
}));

export function grammar(path: string): Grammar | undefined {
  if (!CODE.test(path)) return undefined;
  return path.endsWith(".tsx") ? TSX : path.endsWith("ts") ? TYPESCRIPT : JAVASCRIPT;
}
