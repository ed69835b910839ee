import * as fc from "fast-check";
import { expect, test } from "vitest";
import { wrap } from "../../apps/cli/wrap.ts";

test.each([
  ["Files  one.js, two.js, three.js", "Files  one.js,\n       two.js,\n       three.js"],
  ["  ✗ 除以零时输出无穷，应报错。", "  ✗ 除以零时输出无\n    穷，应报错。"],
  ["Go on with: tercet resume 270108-027e27a8", "Go on with:\ntercet resume 270108-027e27a8"],
  ["Delivered to /home/我的 /very/long/path/项目.", "Delivered to\n/home/我的\n/very/long/path/项目."],
  ["  │ const 总数 = first + second;", "  │ const 总数 = fi…"],
  ["    $ node --test first.test.js", "    $ node --test first.test.js"],
])("%s in 20 columns", (text, expected) => expect(wrap(text, 20)).toBe(expected));

test("wrapping loses nothing but spaces", () => {
  const unit = fc.constantFrom(...Array.from("a /`：，。中😀\t\n\u3000-:"), "tercet ", "node ");
  return fc.assert(
    fc.property(fc.string({ unit, maxLength: 60 }), fc.integer({ min: 1, max: 30 }), (text, columns) => {
      expect(wrap(text, columns).replace(/\s/g, "")).toBe(text.replace(/\s/g, ""));
    }),
    { seed: 21 },
  );
});
