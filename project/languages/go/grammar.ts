import { shellWords } from "../../../services/process.ts";
import type { Grammar } from "../../syntax.ts";

export const grammar: Grammar = {
  name: "go",
  query: `
    (source_file [(function_declaration name: (_) @name) (method_declaration name: (_) @name)
      (type_declaration (type_spec name: (_) @name))] @definition)
    ((function_declaration name: (_) @name) @test (#match? @name "^(Test(?!Main$)|Example|Fuzz)"))
    (import_spec path: (_) @module)
    (function_declaration name: (_) @_name body: (_) @body (#not-eq? @_name "init"))
    (method_declaration body: (_) @body)
    (var_spec (_ (func_literal body: (_) @body)))
    (call_expression function: (_) @call)
    ((comment) @throw (#match? @throw "Output:"))
    ((function_declaration name: (_) @_name) @hook (#eq? @_name "TestMain"))`,
  // A comment with C in it is cgo's source.
  directives: /^\/\/(go:|export |line |nolint| *\+build).*|(?<![^])[^]*#(include|cgo)[^]*|output:[^]*/gim,
  parseLine: (path) => `${shellWords(["gofmt", `./${path}`])} >/dev/null`,
  buildLine: ({ checks }) =>
    checks.some(({ command }) => /^go test( -tags \S+)?$| \.\/\.\.\.( |$)/.test(command))
      ? undefined
      : "go build -o /dev/null ./...",
  // The old statements stay, or their imports would be unused and the file would not compile.
  blank: (_, body) => body.replace("{", '{ panic("hollow");'),
};
