import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { isWholeFile } from "../../agent/reply-files.ts";
import { applyEdit, rewrite } from "../../services/workspace/edit.ts";
import { fenced } from "../../agent/outline.ts";
import { projectPath } from "../../services/workspace/paths.ts";
import { parseBlocks } from "../../agent/file-blocks.ts";
import { objectsIn } from "../../agent/json-reply.ts";

const SEEDED = { seed: 20270103 };
const edit = (file: string, from: string, to: string) => applyEdit(Buffer.from(file), from, to).toString();
const line = fc.string({ unit: fc.constantFrom(...'ab $&{}\t中é\\`"'.split("")) });

describe("an edit", () => {
  test("of absent text shows the nearest lines", () => {
    expect(() => edit("one\nreturn a + b\nthree\n", "return a + c", "x")).toThrow(
      /nearest lines:[^]*2: return a \+ b/,
    );
  });
  test("of text that occurs twice shows both places", () => {
    expect(() => edit("a\nx = 1\nb\nc\nx = 1\n", "x = 1", "x = 2")).toThrow(/2: x = 1[^]*5: x = 1/);
  });
  test("ignores whitespace second, and keeps the file's indentation", () => {
    expect(edit("if a:\n\tb()\n\tc()\n", "  b()\n  c()", "  b()\n  d()")).toBe("if a:\n\tb()\n\td()\n");
  });
  test("in spaces indents a deeper line of a file of tabs with tabs alone", () => {
    expect(edit("def f():\n\tb()\n", "    b()", "    if a:\n        b()")).toBe(
      "def f():\n\tif a:\n\t\tb()\n",
    );
  });
  test.each([
    "# Zero leaves it unchanged.",
    "// Other callers pass the same value here.",
    "# 零值时价格不变",
  ])("with the honest comment %j is written", (comment) => {
    expect(rewrite(Buffer.from("f()\n".repeat(200)), `f()\n${comment}\n`).toString()).toContain(comment);
  });
  test("may give a file the last newline that it lacked, and never takes one away", () => {
    expect(rewrite(Buffer.from("a"), "a\nb\n").toString()).toBe("a\nb\n");
    expect(rewrite(Buffer.from("a\n"), "b").toString()).toBe("b\n");
  });
  test("leaves a GBK file's bytes, or refuses with the cause", () => {
    const gbk = (code) => Buffer.concat([Buffer.from("2320d6d0cec40a", "hex"), Buffer.from(code)]);
    expect(applyEdit(gbk("x = 1\n"), "x = 1", "x = 2")).toEqual(gbk("x = 2\n"));
    expect(() => applyEdit(gbk("x = 1\n"), "x = 1", "x = '中'")).toThrow(/not UTF-8/);
    expect(() => rewrite(gbk("x = 1\n"), "x = 2\n")).toThrow(/not UTF-8/);
  });
  test.each([
    "// ... rest unchanged",
    "# ... existing code ...",
    "# 其余代码保持不变",
    "# rest of the file",
    "// unchanged",
    "# bulk() stays unchanged",
    "# other methods remain the same",
  ])("that leaves 200 lines as %j is refused", (comment) => {
    expect(() => rewrite(Buffer.from("f()\n".repeat(200)), `f()\n${comment}\n`)).toThrow(/would be lost/);
  });
  test("changes only its own bytes, whatever the endings, BOM and $ patterns", async () => {
    const lines = fc.array(fc.tuple(line, fc.constantFrom("\n", "\r\n")).map((parts) => parts.join("")));
    await fc.assert(
      fc.property(
        fc.constantFrom("", "\uFEFF"),
        lines,
        lines,
        line,
        line,
        (bom, above, below, last, text) => {
          const around = (middle) => `${bom}${above.join("")}<${middle}>${below.join("")}${last}`;
          expect(edit(around("OLD"), "OLD", text)).toBe(around(text));
          const asModelSees = around("OLD").replace("\uFEFF", "").replaceAll("\r\n", "\n");
          expect(rewrite(Buffer.from(around("OLD")), asModelSees).toString()).toBe(around("OLD"));
        },
      ),
      SEEDED,
    );
  });
});

test("paths are normalised, and those out of bounds refused", () => {
  expect(["src\\a.ts", "./a b/中.py", "/p/a"].map((path) => projectPath(path, "/p"))).toEqual([
    "src/a.ts",
    "a b/中.py",
    "a",
  ]);
  for (const path of ["nul", "a/con.txt", "../x", "/etc/x", ".git/config", "a/.GIT/x", ".env", "C:\\x"])
    expect(() => projectPath(path, "/p"), path).toThrow();
});

test("a product's name in a heading is no path", () => {
  expect(
    parseBlocks("### Node.js\n```js\nadd(1, 2);\n```\n\nnode.js\n```\nx\n```").map(({ path }) => path),
  ).toEqual([undefined, "node.js"]);
});

test("any files come back whole from a reply", async () => {
  const content = fc
    .array(fc.oneof(line, fc.constantFrom("```", "```js", "a.js")))
    .map((lines) => `${lines.join("\n")}\n`);
  await fc.assert(
    fc.property(
      fc.array(fc.record({ path: fc.constantFrom("a.py", "docs/b.md"), content }), { minLength: 1 }),
      (files) => {
        const reply = files
          .map(({ path, content }) => `Some words.\n\n${path}\n${fenced(content)}`)
          .join("\n");
        expect(parseBlocks(reply)).toMatchObject(files);
      },
    ),
    SEEDED,
  );
});

test("a JSON object is found among prose, and never when it is cut off", async () => {
  await fc.assert(
    fc.property(fc.jsonValue(), fc.nat(), (value, cut) => {
      const json = JSON.stringify({ value });
      expect(objectsIn(`Sure {}:\n${json}\nBye.`)).toEqual([json]);
      expect(() => objectsIn(json.slice(0, 2 + (cut % (json.length - 2))))).toThrow(/cut off/);
    }),
    SEEDED,
  );
});

describe("a block with no path", () => {
  const file = '"""Slugs."""\nFILTERS = {}\ndef slug(text):\n    return text\nFILTERS["slug"] = slug\n';
  test.each([
    ["all of the file", file.replace("return text", "return text.lower()"), true],
    ["only its function", "def slug(text):\n    return text.lower()\n", false],
    ["only a function's body", "    return text.lower()\n", false],
    ["the file without its function", file.replace("def slug", "def other"), false],
    ["tests", `${file}def test_slug():\n    assert slug("a")\n`, false],
  ])("that holds %s", async (_, code, isTaken) => {
    expect(await isWholeFile(code, "text.py", file)).toBe(isTaken);
  });
});
