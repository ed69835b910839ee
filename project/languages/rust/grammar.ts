import { shellWords } from "../../../services/process.ts";
import type { Grammar } from "../../syntax.ts";
import { examples } from "./examples.ts";

export const grammar: Grammar = {
  name: "rust",
  query: `
    (source_file [(function_item name: (_) @name) (struct_item name: (_) @name) (enum_item name: (_) @name)
      (trait_item name: (_) @name) (type_item name: (_) @name)] @definition)
    ((attribute_item (attribute . (_) @_mark)) . (attribute_item)* . (function_item name: (_) @name) @test
      (#match? @_mark "test$"))
    (use_declaration argument: (_) @module)
    (function_item body: (_) @body)
    (macro_invocation macro: (_) @call)
    (call_expression function: (_) @call)
    (attribute . (_) @call)
    (source_file (attribute_item) @inline @_mark . [(attribute_item) (line_comment)]* .
      [(mod_item) (function_item) (use_declaration) (impl_item) (macro_definition)] @inline
      (#match? @_mark "^#.(cfg.(all.)?test[,)]|([a-z_]+::)?test[^a-z_])"))`,
  examples,
  directives: /```[^]*?```|~~~[^]*?~~~/g,
  parseLine: (path) =>
    ["2018", "2024"]
      .map((year) => `rustfmt --config-path /dev/null --edition ${year} <${shellWords([path])} >/dev/null`)
      .join(" || "),
  buildLine: ({ checks }, folder) =>
    checks.some(({ command }) => command.includes("--workspace")) &&
    !folder.files.some((path) => /(^|\/)benches\//.test(path))
      ? undefined
      : // Unlike `check`, this finds the dependencies as the tests have left them.
        "cargo build --workspace --all-targets",
  blank: (_, body) => body.replace("{", '{ if true { panic!("hollow") }'),
};
