import type { Grammar } from "../../syntax.ts";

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
    ((attribute_item) @inline @_mark . (attribute_item)* . [(mod_item body: (_)) (function_item)] @inline
      (#match? @_mark "^#.(cfg.test.|test)."))`,
  blank: (_, body) => body.replace("{", '{ if true { panic!("hollow") }'),
};
