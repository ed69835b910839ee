import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { byId, testsNamed } from "../../state/tests.ts";
import { compareSuites } from "../../verify/compare.ts";
import { findingsIn, newFindings } from "../../verify/findings.ts";
import { onlyAdds } from "../../verify/guard.ts";
import { readTestimony } from "../../verify/witness.ts";

const SEEDED = { seed: 20270105 };
const results = (statuses) =>
  byId(Object.entries<any>(statuses).map(([id, status]) => ({ id, status, file: id.split("::")[0] })));
const compare = (before, now, extra = {}, flaky: string[] = []) =>
  compareSuites(
    {
      before: results(before),
      now: results(now),
      written: new Map(),
      required: [],
      linters: [],
      goals: [],
      waivers: [],
      changed: [],
      ...extra,
    },
    flaky,
  );

describe("a test is named whole", () => {
  const ids = [
    "tests/test_m.py::test_add",
    "tests/test_m.py::test_add_needs_db",
    "tests/test_n.py::T::test_p[1]",
    "a.test.js::cart > c1 adds",
    "a.test.js::cart > c1 adds negatives",
  ];
  test.each([
    ["test_add", [0]],
    ["tests/test_m.py::test_add", [0]],
    ["test_p", [2]],
    ["tests/test_n.py::test_p[1]", [2]],
    ["c1 adds", [3]],
    ["c1 adds negatives", [4]],
    ["test_m.py", [0, 1]],
    ["test_ad", []],
    ["", []],
  ])("%j", (words, expected) => {
    expect(testsNamed(words, ids)).toEqual(expected.map((index) => ids[index]));
  });
});

describe("beside the baseline", () => {
  test.each([
    ["pass", "fail", "regression"],
    ["pass", "skip", "regression"],
    ["pass", undefined, "regression"],
    ["skip", "fail", "regression"],
    ["fail", "skip", "regression"],
    ["fail", undefined, "regression"],
    [undefined, "fail", "new"],
    ["fail", "fail", undefined],
    ["fail", "pass", undefined],
    ["skip", "pass", undefined],
  ])("a test that goes from %s to %s is %s", (before, now, kind) => {
    const one = (status) => (status ? { "t::a": status } : {});
    expect(compare(one(before), one(now)).failures[0]?.kind).toBe(kind);
  });

  test("a computed name may change, but not in a file that the change edits", () => {
    const [before, now] = [{ "t::late after 14": "pass" }, { "t::late after 30": "pass" }];
    expect(compare(before, now).failures).toEqual([]);
    expect(compare(before, now, { changed: ["t"] }).failures).toHaveLength(1);
  });

  test("no test that passed and is red now goes unreported, and none that stayed as it was is blamed", async () => {
    const suite = fc.dictionary(
      fc.constantFrom("t::a", "t::ab", "u::a", "u"),
      fc.constantFrom("pass", "fail", "skip", "error"),
    );
    await fc.assert(
      fc.property(suite, suite, (before, now) => {
        const blamed = compare(before, now).failures.map(({ id }) => id);
        for (const id of Object.keys(before)) {
          if (before[id] === "pass" && ["fail", "error"].includes(now[id])) expect(blamed).toContain(id);
          if (before[id] === now[id]) expect(blamed).not.toContain(id);
        }
      }),
      SEEDED,
    );
  });
});

describe("a red check is compared finding by finding", () => {
  const tsc = (...lines) => `${lines.join("\n")}\nFound ${lines.length} error${lines.length > 1 ? "s" : ""}.`;
  const [OLD, MOVED, NEW] = [
    "a.ts(3,1): error TS2322: bad",
    "a.ts(19,4): error TS2322: bad",
    "a.ts(7,1): error TS2304: worse",
  ];
  test.each([
    ["an error that moves", tsc(OLD), tsc(MOVED), 0],
    ["one that is mended", tsc(OLD, NEW), tsc(OLD), 0],
    ["a second one", tsc(OLD), tsc(MOVED, NEW), 1],
    ["the same one twice", tsc(OLD), tsc(OLD, MOVED), 1],
    ["one for another", "F401 unused\n --> a.py:1:8", "F821 undefined\n --> a.py:1:8", 1],
    ["a script's second failure", "not ok 1\nok 2", "not ok 1\nnot ok 2", 1],
    ["other timings", "FAIL slug (12 ms)", "FAIL slug (340 ms)", 0],
  ])("%s", (_, before, after, count) => {
    expect(newFindings(findingsIn(before), findingsIn(after))).toHaveLength(count);
  });
});

test.each([
  ["fail", "fail", "pass", { witnesses: ["t::a"], flaky: [] }],
  ["pass", "pass", "pass", { witnesses: [] }],
  ["error", "pass", "pass", { witnesses: [] }],
  ["fail", "fail", "fail", { witnesses: [], flaky: ["t::a"] }],
])(
  "a passing test that is %s and %s without the change, and then %s with it",
  (before, second, again, expected) => {
    const [now, ...rest] = ["pass", before, second, again].map((status) => results({ "t::a": status }));
    expect(readTestimony({ now, before: rest[0], second: rest[1], again: rest[2] })).toMatchObject(expected);
  },
);

test.each([
  ["a.py", "from m import a\nassert a\n", "from m import a, b\nassert a\nassert b\n", true],
  ["a.js", 'const { a } = require("m");\nok(a);\n', 'const { a, b } = require("m");\nok(a);\n', true],
  ["a.js", 'ok(require("m").a === 1);\n', 'ok(require("m").a);\n', false],
  ["a.py", "import m\nassert m.a == 1\n", "import m\nassert m.a\n", false],
])("only imports may change in a test that is extended: %s %j", async (path, before, after, expected) => {
  expect(await onlyAdds(path, before, after)).toBe(expected);
});
