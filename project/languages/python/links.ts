import { all, field, isWithin, type Links, type Node } from "../../syntax.ts";

const SCOPE = /^(function_definition|class_definition|lambda)$/;
const BINDERS = [
  "function_definition",
  "class_definition",
  "assignment",
  "for_statement",
  "type_alias_statement",
];
const COMPUTES_NAMES =
  /^def __getattr__\(|\b(globals|locals|vars)\(\)|\bsys\.modules\b|\bexec\(|\bglobal_enum\b/m;

export function linksIn(root: Node): Links {
  const links: Required<Links> = { gives: [], passesOn: [], takes: [] };
  /** What the file calls each thing that it imports. */
  const modules = new Map<string, string>();
  const take = (node: Node, taken: Links["takes"][number]): unknown =>
    // Code that is ready for an ImportError is not broken by one.
    (isWithin(node, /^try_statement$/) && /except.*(Import|NotFound|Attribute)Error/.test(root.text)) ||
    links.takes.push(taken);

  for (const statement of all(root, "import_statement", "import_from_statement")) {
    const from = field(statement, "module_name")?.text;
    if (from && all(statement, "wildcard_import").length) links.passesOn.push(from);
    if (from) take(statement, { module: from });
    for (const item of statement.childrenForFieldName("name")) {
      const name = (field(item, "name") ?? item!).text;
      const [local, whole] = [
        field(item, "alias")?.text ?? name,
        from ? from.replace(/\w$/, "$&.") + name : name,
      ];
      modules.set(local, whole);
      if (!isWithin(statement, SCOPE)) links.gives.push(local.split(".")[0]!);
      take(statement, from ? { module: from, name, or: whole } : { module: name });
    }
  }
  const bound = [
    ...all(root, ...BINDERS).map((node) => [node, field(node, "name", "left")] as const),
    ...all(root, "as_pattern_target", "named_expression").map(
      (node) => [node, field(node, "name") ?? node] as const,
    ),
    ...all(root, "global_statement").map((node) => [root, node] as const),
  ];
  for (const [node, target] of bound)
    if (!isWithin(node, SCOPE)) links.gives.push(...all(target, "identifier").map(({ text }) => text));

  // A name that is also a variable or a parameter may not be the module.
  const locals = new Set(
    [...bound.map(([, target]) => target), ...all(root, "parameters", "lambda_parameters", "for_in_clause")]
      .flatMap((node) => all(node, "identifier"))
      .filter(({ parent }) => parent!.type !== "attribute")
      .map(({ text }) => text),
  );
  for (const node of all(root, "attribute")) {
    const [object, name] = [field(node, "object")!.text, field(node, "attribute")!.text];
    const module = locals.has(object) ? undefined : modules.get(object);
    if (module) take(node, { module, name, or: `${module}.${name}` });
  }
  if (links.passesOn.length)
    for (const { text } of all(root, "call").map((node) => field(node, "function")!))
      if (!locals.has(text)) links.takes.push({ name: text });
  return COMPUTES_NAMES.test(root.text) ? { ...links, gives: undefined } : links;
}
