import * as fc from "fast-check";
import { expect, test } from "vitest";
import { statementsOf } from "../project/outline.ts";
import { asTestFile, examplesIn, subjectsOf } from "../agent/test-form.ts";
import { file, HAPPY, has, world } from "./support/world.ts";

test.each([
  ["Write a function `slug(text)` that calls print(x)", "", ["slug"]],
  ["写一个函数 slug(text)", "", ["slug"]],
  ["A function `const slug = (text)`", "", ["slug"]],
  ["slug is slow", "def slug(a): pass\ndef other(): pass\n", ["slug"]],
  ["Make a calculator", "", []],
])("%s is about the right functions", (requirement, source, names) => {
  expect(subjectsOf(requirement, source)).toEqual(names);
});

test("examples are calls with results, not code or a report of what happens now", () => {
  const examples = ["f(1) == 2", "f('a') -> 'b'", "f(3) should return 4"];
  const text = `  >>> f(0)\n  1\n- ${examples.join("\n * ")}\nf(5) returns 9, wrongly\n    if f(n) == 0:\n    f(n - 1)\ng(1) == 2`;
  expect(examplesIn(text, ["f"])).toEqual([">>> f(0)\n1", ...examples]);
});

test("statements lose no text, and none ends at its decorator", () => {
  const line = fc.constantFrom("@mark(", ")", "#[test]", "def a():", "  b", "}", "");
  return fc.assert(
    fc.property(fc.array(line), (lines) => {
      const statements = statementsOf(lines.join("\n"));
      expect(statements.join("")).toBe(lines.join("\n"));
      for (const statement of statements.slice(0, -1).filter((text) => /^[@#]/.test(text)))
        expect(statement).toContain("def a");
    }),
    { seed: 4 },
  );
});

test.each([
  'const { add } = await import("./add.js");',
  'import {\n  add,\n} from "./add.js";',
  "    from add import add",
  "from add import *",
  "add = load()",
])("%s needs no second import", (line) => {
  const reply = file("test_add.py", `${line}\nadd(1)\n`);
  const form = { imports: { add: "another import" }, example: "" };
  expect(asTestFile(reply, "test_add.py", ["add"], form)).toBe(reply.trim());
});

const LANGUAGES = [
  {
    source: "add.js",
    code: (sign) => `const add = (a, b) => {\n  return a ${sign} b;\n};\nmodule.exports = { add };\n`,
    tests: 'test("c1", () => assert.equal(add(2, 3), 5));\n',
    form: 'const { add } = require("./add.js");',
  },
  {
    source: "add.py",
    code: (sign) => `def add(a, b):\n    return a ${sign} b\n`,
    tests: "def test_c1():\n    assert add(2, 3) == 5\n",
    form: "from add import add",
  },
].filter(({ source }) => source.endsWith("js") || has("python3 -c 'import pytest'"));

test.each(LANGUAGES)(
  "tests of $source with no imports, under the tester's own solution, judge the coder's",
  async ({ source, code, tests, form }) => {
    const w = await world({
      ...HAPPY,
      coder: [file(source, code("-")), file(source, code("+"))],
      tester: [file("", code("+") + tests)],
    });
    const requirement = `Write a function add(a, b) in ${source}.\nadd(2, 3) == 5`;
    expect(await w.run({ requirement })).toMatchObject({ status: "pass", iterations: 2 });
    const { text } = w.model.of("tester")[0];
    expect(text.slice(text.indexOf("# Your task"))).toContain("add(2, 3) == 5");
    expect(text).toContain(form);
  },
);
