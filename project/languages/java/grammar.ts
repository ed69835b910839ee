import type { Grammar } from "../../syntax.ts";

export const grammar: Grammar = {
  name: "java",
  query: `
    (program [(class_declaration name: (_) @name) (interface_declaration name: (_) @name)
      (enum_declaration name: (_) @name) (record_declaration name: (_) @name)] @definition)
    ((method_declaration (modifiers (_ name: (_) @_mark)) name: (_) @name) @test (#match? @_mark "Test(Factory)?$"))
    (import_declaration (scoped_identifier) @module)
    [(method_declaration body: (_) @body) (constructor_declaration body: (_) @body)
     (compact_constructor_declaration body: (_) @body)]
    (method_invocation name: (_) @call)
    (element_value_pair key: (_) @call)
    [(assert_statement) (throw_statement)] @throw`,
  directives: /NOPMD|CHECKSTYLE.*|\\u000[ad].*/gi,
  // Before Java 25, nothing may come before a call of another constructor.
  blank: (_, body) =>
    body.replace(
      /(?<![\w.])(this|super)\s*\(/.test(body) ? /(?=\}$)/ : /(?<=^\{)/,
      ' if (true) throw new Error("hollow");',
    ),
};
