import type { Grammar } from "../../syntax.ts";

const TEST_MACRO = '"^(TEST|TEST_F|TEST_P|TYPED_TEST)$"';

/** The C++ grammar reads C too. */
export const grammar: Grammar = {
  name: "cpp",
  query: `
    (function_definition type: (_) declarator: [(function_declarator declarator: (identifier) @name)
      (_ (function_declarator declarator: (identifier) @name))]) @definition
    (translation_unit [(class_specifier name: (_) @name body: (_)) (struct_specifier name: (_) @name body: (_))] @definition)
    ((function_definition declarator: (function_declarator declarator: (identifier) @_macro
      parameters: (parameter_list (_) . (_) @name))) @test (#match? @_macro ${TEST_MACRO}))
    (preproc_include path: (_) @module)
    (function_definition body: (compound_statement) @body)
    (call_expression function: (_) @call)
    (throw_statement) @throw`,
  directives: /NOLINT.*|fall(s|-| )*thr(ough|u)|.*\\$/gim,
  // The old body stays, so that no parameter or helper becomes unused under -Werror.
  blank: (_, body) => `{ __builtin_trap(); ${body} }`,
};
