import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { deliverChange } from "../services/workspace/delivery.ts";
import { unnamedFile } from "../agent/reply-files.ts";
import { applyEdit, rewrite } from "../services/workspace/edit.ts";
import { fenced } from "../project/outline.ts";
import { projectPath } from "../services/workspace/paths.ts";
import { Snapshots } from "../services/workspace/snapshots.ts";
import { parseBlocks } from "../agent/file-blocks.ts";
import { objectsIn } from "../agent/json-reply.ts";
import { readTree, scratch, writeFiles } from "./support/world.ts";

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
  test("leaves a GBK file's bytes, or refuses with the cause", () => {
    const gbk = (code) => Buffer.concat([Buffer.from("2320d6d0cec40a", "hex"), Buffer.from(code)]);
    expect(applyEdit(gbk("x = 1\n"), "x = 1", "x = 2")).toEqual(gbk("x = 2\n"));
    expect(() => applyEdit(gbk("x = 1\n"), "x = 1", "x = '中'")).toThrow(/not UTF-8/);
    expect(() => rewrite(gbk("x = 1\n"), "x = 2\n")).toThrow(/not UTF-8/);
  });
  test.each(["// ... rest unchanged", "# ... existing code ...", "# 其余代码保持不变"])(
    "that leaves 200 lines as %j is refused",
    (comment) => {
      expect(() => rewrite(Buffer.from("f()\n".repeat(200)), `f()\n${comment}\n`)).toThrow(/would be lost/);
    },
  );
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

test("apply, then undo, gives each tree exactly, and a conflict writes nothing", async () => {
  const entry = fc.record({ bytes: fc.uint8Array({ maxLength: 6 }), mode: fc.constantFrom(0o644, 0o755) });
  const tree = fc
    .dictionary(fc.constantFrom("a", "d", "d/x", "d/中 y", "e/f/g"), entry)
    .map((files) => Object.entries(files).filter(([path]) => !(files.d && path.startsWith("d/"))));
  const home = scratch();
  const snapshots = new Snapshots(home, home);
  const make = (files) => {
    const dir = writeFiles(
      scratch(),
      Object.fromEntries(files.map(([path, { bytes }]) => [path, Buffer.from(bytes)])),
    );
    for (const [path, { mode }] of files) chmodSync(join(dir, path), mode);
    return dir;
  };
  await fc.assert(
    fc.asyncProperty(tree, tree, async (before, after) => {
      const dir = make(before);
      const [from, to] = [await snapshots.capture(dir), await snapshots.capture(make(after))];
      await deliverChange(snapshots, { home, dir, from, to });
      expect(await snapshots.capture(dir)).toBe(to);
      await deliverChange(snapshots, { home, dir, from: to, to: from });
      expect(await snapshots.capture(dir)).toBe(from);

      const last = (await snapshots.changes(from, to)).findLast((change) => change.before);
      if (!last) return;
      writeFileSync(join(dir, last.path), "the user's edit");
      const edited = readTree(dir, "hex");
      await expect(deliverChange(snapshots, { home, dir, from, to })).rejects.toThrow(/Nothing was written/);
      expect(readTree(dir, "hex")).toEqual(edited);
    }),
    { ...SEEDED, numRuns: 25 },
  );
});

test("an unnamed block may finish a function that has only a docstring, and never replaces a finished one", () => {
  const helper = "def one():\n    return 1\n\n";
  const stub = `${helper}def two():\n    """Two."""\n`;
  const take = (code, current) => unnamedFile(`\`\`\`python\n${code}\`\`\``, "a.py", current);
  expect(take("    return 2\n", stub)).toBe(`${stub}    return 2\n`);
  expect(take("def two():\n    return 2\n", stub)).toBe(`${helper}def two():\n    return 2\n`);
  expect(take("    return 3\n", `${stub}    return 2\n`)).toBeUndefined();
});

test.each([
  ["a.js", 'const os = require("os");\n', "const one = () => 0;\n", "module.exports = { one };\n"],
  [
    "a.py",
    "from typing import List\nONE = 1\n",
    "def one():\n    return ONE * 0\n",
    'if __name__ == "__main__":\n    one()\n',
  ],
])("an unnamed block of functions keeps what stands around them in %s", (path, above, body, below) => {
  const take = (code) => unnamedFile(`\`\`\`\n${code}\`\`\``, path, `${above}${body}\n${below}`);
  const fixed = body.replace("0", "1");
  expect(take(fixed)).toBe(`${above}${fixed}\n${below}`);
  const whole = `${above.replace(/os|List|1/g, "other")}${fixed}${below}`;
  expect(take(whole)).toBe(whole);
});

test("bare code may start with comments, and a reply of comments alone is not code", () => {
  const comments = "# a note  \n\n".repeat(60);
  expect(unnamedFile(`${comments}def a():\n    pass`, "a.py", "")).toBe(`${comments}def a():\n    pass\n`);
  expect(unnamedFile(`${comments}Done.`, "a.py", "")).toBeUndefined();
});
