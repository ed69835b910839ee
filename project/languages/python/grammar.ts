import { dirname, join } from "node:path";
import { shellWords } from "../../../services/process.ts";
import type { Grammar, Import } from "../../syntax.ts";
import type { ProjectView } from "../../view.ts";
import { linksIn } from "./links.ts";

export const grammar: Grammar = {
  name: "python",
  query: `
    (module [(function_definition name: (_) @name) (class_definition name: (_) @name)] @definition)
    (module (decorated_definition definition: (_ name: (_) @name)) @definition)
    ((function_definition name: (_) @name) @test (#match? @name "^test"))
    (import_statement name: [(dotted_name) @module (aliased_import name: (_) @module)])
    (import_from_statement module_name: (_) @module
      [name: (dotted_name) @name name: (aliased_import name: (_) @name) (wildcard_import) @name])
    (function_definition body: (_) @body)
    (module (expression_statement (assignment left: (_) @_name right: (_) @value)) (#not-match? @_name "^__"))
    (module [(if_statement) (for_statement) (while_statement) (with_statement) (expression_statement (call))] @effect)
    (module (if_statement condition: (comparison_operator (string) @name) consequence: (_) @entry)
      (#match? @name "^.__main__.$"))
    (call function: (_) @call)
    [(assert_statement) (raise_statement)] @throw
    ((function_definition name: (_) @_name) @hook (#match? @_name "^pytest_"))
    ((decorated_definition (decorator) @_mark) @hook (#match? @_mark "autouse"))
    ((assignment left: (_) @_name) @hook (#match? @_name "^(collect_ignore|pytest_plugins)"))`,
  blank: (kind) => (kind === "trap" ? 'raise BaseException("hollow")' : kind === "value" ? "None" : "pass"),
  directives:
    /^#!.*|#.*coding[:=].*|# *(type:|noqa|pragma|mypy:|ruff:|pyright:|pylint:).*|^# \/\/\/ [^]*|>>>.*(\n.*\S.*)*/gm,
  isDocstring: ({ type, namedChildren: [only, other] }) =>
    type === "expression_statement" && !other && only?.type === "string" && !/^r?[ft]/i.test(only.text),
  // The grammar forgives a statement that is out of line with the one before it.
  layout(node) {
    if (!/(_statement|_definition)$/.test(node.type)) return "";
    const parent = node.parent!;
    let first = parent.firstNamedChild!;
    while (first.isExtra && first.nextNamedSibling) first = first.nextNamedSibling;
    const column = parent.type === "module" ? 0 : first.startPosition.column;
    return node.startPosition.column === column ? "" : "out of line";
  },
  not: "not ",
  parseLine: (path) =>
    shellWords([
      "python3",
      "-I",
      "-c",
      "import sys; sys.tracebacklimit = 0; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')",
      path,
    ]),
  linker: { read: linksIn, find },
};

/** Python's path is only known when it runs, so a module is looked for beside every folder above its importer. */
function find(module: string, from: string, project: ProjectView): string[] {
  const dots = /^\.*/.exec(module)![0].length;
  const above = dirname(from)
    .split("/")
    .map((_, depth, parts) => join(...parts.slice(0, depth + 1)));
  const roots = dots
    ? [join(dirname(from), "../".repeat(dots - 1))]
    : [".", ...above].flatMap((dir) => [dir, join(dir, "src"), join(dir, "lib")]);
  return roots
    .map((root) => join(root, ...module.slice(dots).split(".")))
    .flatMap((path) => [`${path}.py`, join(path, "__init__.py")])
    .filter((path) => project.has(path));
}

/** Importing a module loads each package above it. */
export function resolve({ module, name }: Import, from: string, project: ProjectView): string[] {
  const dots = /^\.*/.exec(module)![0];
  const parts = [...module.split("."), name ?? ""].filter(Boolean);
  return ["", ...parts].flatMap((_, depth) => find(dots + parts.slice(0, depth).join("."), from, project));
}
