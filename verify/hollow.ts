import { extname } from "node:path";
import { definedNames } from "../project/outline.ts";

const PYTHON_STUB = `class _Hollow(Exception):
    def __init__(self, *args, **kwargs): pass
    def __getattr__(self, name): return _Hollow
    def __bool__(self): return False
`;

function python(source: string): string {
  const constants = Array.from(source.matchAll(/^(\w+) *(?::[^=\n]+)?=/gm), (match) => match[1] ?? "");
  const imports =
    source
      .match(/^(import [\w., ]+|from [\w.]+ import [\w*, ]+)$/gm)
      ?.filter((line) => !line.includes("__future__")) ?? [];
  const names = [...definedNames(source), ...constants].filter((name) => !name.startsWith("__"));
  return [...imports, PYTHON_STUB, ...names.map((name) => `${name} = _Hollow`), ""].join("\n");
}

function javascript(source: string): string {
  if (!/^export\b/m.test(source))
    return "module.exports = new Proxy(function () {}, { get: () => function () {} });\n";
  const declared = Array.from(
    source.matchAll(/^export (?:async )?(?:function\*?|class|const|let|var|enum) +([\w$]+)/gm),
    (match) => match[1],
  );
  const listed = Array.from(
    source.matchAll(/^export \{([^}]*)\}/gm),
    (match) => match[1]?.match(/[\w$]+(?=\s*(,|$))/g) ?? [],
  ).flat();
  const names = new Set([...declared, ...listed, "default"]);
  return `function hollow() {}\nexport { ${[...names].map((name) => `hollow as ${name}`).join(", ")} };\n`;
}

const HOLLOW: Record<string, (source: string) => string> = {
  ".py": python,
  ...Object.fromEntries(
    [".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx"].map((extension) => [extension, javascript]),
  ),
  ".go": (source) => source.replace(/^func (?!init\b).*?\{(?!\})/gm, '$& panic("hollow");'),
  ".rs": (source) =>
    source.replace(/^\s*(pub(\(\w+\))? )?(async )?fn [^{;]*\{/gm, '$& if true { panic!("hollow") }'),
  ".java": (source) =>
    source.replace(
      /^\s*(public|protected|static) [^=;{}()]+ \w+\([^;{}]*\{/gm,
      '$& if (true) throw new Error("hollow");',
    ),
};

/**
 * The same file with its names in place and its behaviour gone. A test that failed only for want of the file,
 * and passes on this one too, shows nothing about the code.
 */
export function hollowOut(path: string, source: string): string {
  return HOLLOW[extname(path)]?.(source) ?? "";
}
