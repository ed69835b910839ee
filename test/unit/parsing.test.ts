import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { whyUnreadable } from "../../project/data-files.ts";
import { brokenImports } from "../../project/links.ts";
import { mutantsOf } from "../../project/mutants.ts";
import { splice } from "../../project/syntax.ts";
import { literalsIn, looksBroken, sameCode } from "../../project/tokens.ts";
import { blankUnits, changedUnits } from "../../project/units.ts";
import { view } from "../support/compiled.ts";

const SEEDED = { seed: 16, numRuns: 15 };
const braces = (head) => (name, n) => `${head(name)} {\n  if (a < ${n}) { return a + 1; }\n  return 0;\n}\n`;
const LANGUAGES = [
  ["a.py", "#", (name, n) => `def ${name}(a):\n    if a < ${n}:\n        return a + 1\n    return 0\n`],
  ["a.js", "//", braces((name) => `const ${name} = (a) =>`)],
  ["a.ts", "//", braces((name) => `export function ${name}(a: number): number`)],
  ["a.go", "//", braces((name) => `func ${name}(a int) int`)],
  ["a.rs", "//", braces((name) => `fn ${name}(a: i32) -> i32`)],
  ["A.java", "//", braces((name) => `int ${name}(int a)`)],
  ["a.c", "//", braces((name) => `int ${name}(int a)`)],
] as const;
const namesIn = async (path, old, now) => (await changedUnits(path, old, now)).map(({ name }) => name);

describe.each(LANGUAGES)("in %s", (path, mark, define) => {
  const numbers = fc.array(fc.nat(999), { minLength: 1, maxLength: 4 });
  const fileOf = (values: number[], between = "") => values.map((n, at) => define(`f${at}`, n)).join(between);

  test("comments are no code, and a changed number changes its function alone", () =>
    fc.assert(
      fc.asyncProperty(
        numbers,
        fc.nat(),
        fc.stringMatching(/^[a-z é😀"{]*$/u),
        async (values, pick, words) => {
          const at = pick % values.length;
          const [old, between] = [fileOf(values), `\n${mark} ${words}\n\n`];
          const now = between + fileOf(values.with(at, 1000), between);
          expect(await sameCode(path, old, between + fileOf(values, between))).toBe(true);
          expect(await sameCode(path, old, now)).toBe(false);
          expect(await literalsIn(path, now)).toContain("1000");
          const units = await changedUnits(path, old, now);
          expect(units).toMatchObject([{ name: `f${at}`, isFunction: true }]);
          expect(now.slice(units[0].from, units[0].to)).toContain("1000");
          const blanked = blankUnits(path, now, units);
          expect([await looksBroken(path, blanked), await namesIn(path, now, blanked)]).toEqual([
            false,
            [`f${at}`],
          ]);
        },
      ),
      SEEDED,
    ));

  test("each mutant parses, and differs on its line", async () => {
    const text = fileOf([7]);
    const mutants = await mutantsOf(path, text);
    expect(mutants.map((mutant) => mutant.text)).toEqual(
      expect.arrayContaining(["<=", "8", "-", expect.stringMatching(/^(!|not )\(/)]),
    );
    for (const mutant of mutants) {
      const faulty = splice(text, [mutant]);
      expect([await looksBroken(path, faulty), await sameCode(path, text, faulty)]).toEqual([false, false]);
      expect(faulty.split("\n").findIndex((line, at) => line !== text.split("\n")[at])).toBe(mutant.line - 1);
    }
  });
});

test.each([
  [
    "a.py",
    'from . import a as b\n@c\ndef f(x=1):\n    "d"\n    with b.g() as h:\n        return h.i + 1\nif __name__ == "__main__":\n    f()\n',
  ],
  [
    "a.ts",
    'import * as a from "./a";\nconst { b, ...c } = require("./a");\nexport declare const d = () => a.e ? 1 : 2;\nmodule.exports = { f() { g() } };\n',
  ],
])("%s with any part cut out is still read", (path, text) =>
  fc.assert(
    fc.asyncProperty(fc.nat(text.length), fc.nat(12), async (from, length) => {
      const cut = splice(text, [{ from, to: from + length, text: "" }]);
      const spans = [...(await changedUnits(path, text, cut)), ...(await mutantsOf(path, cut))];
      expect(spans.every((span) => span.from <= span.to && span.to <= cut.length)).toBe(true);
      const tree = (own) => view({ [path]: own });
      expect((await brokenImports([path], tree(cut), tree(cut))).size).toBe(0);
      expect(await sameCode(path, cut, cut)).toBe(true);
    }),
    { ...SEEDED, numRuns: 40, examples: [[36, 4]] },
  ),
);

test.each([
  [
    "a.py",
    'class Cart:\n  def total(self):\n    def inner(): return 1\n  def a(self):\n    "Doc."\n    ...\nif TYPE_CHECKING:\n  import x\nif __name__ == "__main__":\n  main()\n',
    ["Cart.total", "__main__"],
  ],
  [
    "a.js",
    "class Cart { total() { a.map((x) => x) } idle() { /* no */ } }\nexports.slug = () => 1;\nif (import.meta.main) { go(() => 1) }",
    ["Cart.total", "slug", "import.meta.main"],
  ],
  ["a.go", "func (c *Cart[T]) Total() { a() }\nvar f = func() { a() }", ["Cart.Total", "f"]],
  ["a.rs", "impl<T> Cart<T> { fn total() { a() } }\n#[cfg(test)]\nmod t { fn b() { a() } }", ["Cart.total"]],
  ["A.java", "class A { A() { a(); } abstract void b(); class B { void c() { a(); } } }", ["A.A", "A.B.c"]],
  ["a.cpp", "int *Cart::total() { return 0; }", ["Cart::total"]],
])("the units of %s", async (path, text, names) => expect(await namesIn(path, "", text)).toEqual(names));

test("a route's handler changes without the statement that adds it", async () => {
  const route = (body) => `app.get("/", () => {\n  ${body};\n});\n`;
  expect(await changedUnits("a.js", route("a()"), route("b()"))).toMatchObject([{ isFunction: true }]);
});

test.each([
  ["a.py", 'def f():\n  "Old."\n  return (1,\n 2)', 'def f():\n    """New."""\n    return (1, 2)', true],
  ["a.py", "", '"""Doc."""\n', true],
  ["a.py", "if a:\n  b()\n  c()", "if a:\n  b()\nc()", false],
  ["a.py", "a()\nb()", "a()\n  b()", false],
  ["a.py", '"""\n>>> f()\n1\n"""', '"""\n>>> f()\n2\n"""', false],
  ["a.py", "#!/bin/a\n", "#!/bin/b\n", false],
  ["a.js", "a = `x y`", "a = `x  y`", false],
  ["a.js", "function f() { return 1 }", "function f() { return\n1 }", false],
  ["a.js", "a = <p>x</p>", "a = <p>y</p>", false],
  ["a.ts", "// @ts-ignore\na();\nb();", "a();\n// @ts-ignore\nb();", false],
  ["a.go", "// Old.\n//go:embed a\nvar a string", "// New.\n//go:embed a\nvar a string", true],
  ["a.go", "//go:build linux\npackage a", "//go:build darwin\npackage a", false],
  ["a.go", "func Example() {\n// Output:\n// 1\n}", "func Example() {\n// Output:\n// 2\n}", false],
  [
    "a.rs",
    "/// Old.\n/// ```\n/// a();\n/// ```\nfn a() {}",
    "/// New.\n/// ```\n/// a();\n/// ```\nfn a() {}",
    true,
  ],
  ["a.rs", "/// ```\n/// a();\n/// ```\nfn a() {}", "/// ```\n/// b();\n/// ```\nfn a() {}", false],
  ["a.c", "#define A 1\n", "#define A 2\n", false],
  ["a.rb", "# a", "# b", false],
])("%s: %j and %j are the same code: %s", async (path, old, now, expected) =>
  expect(await sameCode(path, old, now)).toBe(expected),
);

test.each([
  ["a.py", `"""Doc."""\nf('it\\'s', r"\\n", """x""", 1.5)`, ["it's", "\\n", "x", "1.5"]],
  ["a.ts", 'import a from "b";\nconst c: string = f(`x`, 2); // "y"', ["x", "2"]],
  ["a.rs", 'fn a() { assert_eq!(r#"x"#, 3); }', ["x", "3"]],
  ["a.cpp", "auto a = f(R\"-(x)-\", 'c');", ["x", "c"]],
])("the literals of %s", async (path, text, values) => expect(await literalsIn(path, text)).toEqual(values));

test("inline tests, joined text and a condition that binds get no mutant", async () => {
  const text = 'fn a() { if let Some(x) = y { f(x + "s") } }\n#[test]\nfn b() { f(1 < 2) }';
  expect(await mutantsOf("a.rs", text)).toEqual([]);
});

describe("an importer breaks", () => {
  const ESM = "export function mean() {}\nexport default 1;";
  const CJS = "function mean() {}\nmodule.exports = { mean };";
  const PY = "def mean(): pass\n";
  const others = { "index.js": 'export * from "./stats.js";', "app/__init__.py": "from .stats import *\n" };
  test.each([
    [ESM, "function mean() {}", 'import { mean as m } from "./stats.js";', true],
    [ESM, "export const sum = 1;", 'import { mean } from "./index.js";', true],
    [ESM, "export const sum = 1;", 'import * as s from "./stats.js"; s.mean();', true],
    [ESM, "export const sum = 1;", 'export { mean } from "./stats.js";', true],
    [ESM, "export const sum = 1;", 'const { mean } = await import("./stats.js");', true],
    [ESM, "export const mean = 1;", 'import s from "./stats.js";', true],
    [ESM, undefined, 'import "./stats.js";', true],
    [ESM, "const a = 1; export { a as mean };", 'import { mean } from "./stats.js";', false],
    [ESM, "export const { mean } = all;", 'import { mean } from "./stats.js";', false],
    [ESM, 'export * from "library";', 'import { mean } from "./stats.js";', false],
    [CJS, "function mean() {}\nmodule.exports = {};", 'const s = require("./stats"); s.mean();', true],
    [CJS, "exports.sum = 1;", 'require("./stats").mean();', true],
    [CJS, undefined, 'function f() { require("./stats"); }', true],
    [CJS, undefined, 'try { require("./stats"); } catch {}', false],
    [CJS, "module.exports.mean = 1;", 'const { mean } = require("./stats");', false],
    [CJS, "module.exports = { ...all };", 'const { mean } = require("./stats");', false],
    [CJS, "Object.assign(exports, all);", 'const { mean } = require("./stats");', false],
    [PY, "def f():\n  mean = 1\n", "from .stats import mean", true],
    [PY, "class A:\n  def mean(self): pass\n", "from app import mean", true],
    [PY, "", "from . import stats as s\ns.mean()", true],
    [PY, "", "import app.stats\napp.stats.mean()", true],
    [PY, "", "from .stats import *\nmean()", true],
    [PY, undefined, "import app.stats", true],
    [PY, "", "from . import stats\ndef f(stats): stats.mean()", false],
    [PY, "", "try:\n  from .stats import mean\nexcept ImportError:\n  pass", false],
    [PY, "try:\n  from a import mean\nexcept ImportError:\n  pass", "from .stats import mean", false],
    [PY, "a, mean = 1, 2", "from .stats import mean", false],
    [PY, "def __getattr__(name): pass", "from .stats import mean", false],
  ])("from %j to %j, under %j: %s", async (old, now, importer, expected) => {
    const [path, user] = old === PY ? ["app/stats.py", "app/report.py"] : ["stats.js", "report.js"];
    const tree = (text) => view({ ...others, [user]: importer, ...(text !== undefined && { [path]: text }) });
    expect((await brokenImports([path], tree(old), tree(now))).has(user)).toBe(expected);
  });
});

test.each([
  ["a.json", "{}", "{} // no", false],
  ["a.json", undefined, "[1,]", false],
  ["a.json", "{} // yes", "[1,] // yes", true],
  ["a.json", "{} // yes", "[1 2] // yes", false],
  ["a.json", "{{ never }}", "{{ still }}", true],
  ["a.json", undefined, '\uFEFF{"a":1}\n{"a":2}\n', true],
  ["tsconfig.json", "{}", "{} // yes", true],
  ["a.toml", "a = 1", "a = 9007199254740993", true],
  ["a.toml", "a = 1", "a = 1\na = 2", false],
  ["a.yml", "a: 1", "a: !Ref b\n---\nc: ${{ d }}", true],
  ["a.yml", "a: 1", "a: 1\n b: 2", false],
  ["a.xml", "<a/>", '<?xml version="1.0"?>\n<!DOCTYPE a>\n<a b="c">&amp;</a>', true],
  ["a.xml", "<a/>", "<a><b></a>", false],
])("%s, from %j to %j, parses: %s", async (path, old, now, expected) =>
  expect((await whyUnreadable(path, now, old)) === undefined).toBe(expected),
);
