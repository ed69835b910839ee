import { all, field, isWithin, type Links, type Node } from "../../syntax.ts";

const EXPORTS = /^(module\.)?exports$/;

function unquoted(node: Node | undefined | null): string | undefined {
  return node?.text.replace(/^["']|["']$/g, "");
}

/** The module that an expression loads: `require("x")` or `await import("x")`. */
function loadedIn(node: Node | undefined): string | undefined {
  return /^(?:require|await import)\(\s*["']([^"']+)["']\s*\)$/.exec(node?.text ?? "")?.[1];
}

/** The keys of an object or of a pattern. One that is computed or spread is `undefined`. */
function keysOf(object: Node): (string | undefined)[] {
  return object.namedChildren
    .filter((child) => !child!.isExtra)
    .map((child) => unquoted(field(child, "key", "name", "left") ?? child))
    .map((key) => (/^(\[|\.\.\.)/.test(key!) ? undefined : key));
}

/** What `export` and `exports` give. A name that cannot be read off is `undefined`. */
function givenIn(root: Node, passesOn: string[]): (string | undefined)[] {
  const modern = all(root, "export_statement").flatMap((statement) => {
    const [source, declaration] = [unquoted(field(statement, "source")), field(statement, "declaration")];
    const has = (type: string): boolean => statement.children.some((child) => child!.type === type);
    if (source && has("*")) passesOn.push(source);
    if (has("=") || declaration?.type === "import_alias") return undefined;
    if (has("default")) return "default";
    const declared = declaration?.type === "ambient_declaration" ? declaration.firstNamedChild! : declaration;
    const names = [
      declared,
      ...(declared?.namedChildren ?? []).filter((child) => child!.type === "variable_declarator"),
    ];
    return [
      ...names.flatMap((node) => field(node, "name")?.text.match(/[\p{ID_Continue}$]+/gu) ?? []),
      ...(declaration ? [] : all(statement, "export_specifier", "namespace_export")).map((node) =>
        unquoted(node.lastNamedChild),
      ),
    ];
  });
  const uses = all(root, "identifier", "member_expression").filter(({ text }) => EXPORTS.test(text));
  const common = uses.flatMap(({ parent, id }) => {
    if (parent!.type === "member_expression") return ["default", field(parent, "property")!.text];
    const value = field(parent, "left")?.id === id ? field(parent, "right") : undefined;
    const whole = loadedIn(value);
    if (whole) passesOn.push(whole);
    return whole ? "default" : value?.type === "object" ? ["default", ...keysOf(value)] : undefined;
  });
  return [...modern, ...common];
}

export function linksIn(root: Node): Links {
  const links: Links = { passesOn: [], takes: [] };
  const namespaces = new Map<string, string>();
  const take = (node: Node, module: string | undefined, name?: string): unknown =>
    // Code that is ready for a failed import is not broken by one.
    module &&
    !(/^(require|import)\b/.test(node.text) && isWithin(node, /^try_statement$/)) &&
    links.takes.push({ module, name });

  for (const statement of all(root, "import_statement", "export_statement")) {
    const module = unquoted(field(statement, "source"));
    if (!module) continue;
    take(statement, module);
    for (const item of all(statement, "import_specifier", "export_specifier"))
      take(item, module, unquoted(field(item, "name")));
    for (const { text, parent } of all(statement, "identifier")) {
      if (parent!.type === "import_clause") take(statement, module, "default");
      if (parent!.type === "namespace_import") namespaces.set(text, module);
    }
  }
  for (const call of all(root, "call_expression"))
    if (/^(require|import)$/.test(field(call, "function")!.text))
      take(call, loadedIn(call) ?? loadedIn(call.parent!));
  const moduleOf = (node: Node | undefined): string | undefined =>
    loadedIn(node) ?? namespaces.get(node?.text ?? "");
  for (const declarator of all(root, "variable_declarator")) {
    const [target, module] = [field(declarator, "name")!, moduleOf(field(declarator, "value"))];
    if (target.type === "object_pattern") for (const name of keysOf(target)) take(target, module, name);
    else if (module) namespaces.set(target.text, module);
  }
  for (const member of all(root, "member_expression"))
    take(member, moduleOf(field(member, "object")), field(member, "property")!.text);

  const gives = givenIn(root, links.passesOn);
  return gives.includes(undefined) ? links : { ...links, gives: gives as string[] };
}
