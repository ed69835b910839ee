import { describe, expect, test } from "vitest";
import { JS } from "../support/slug.ts";
import { call, file, PASS, plan, world } from "../support/world.ts";

const blocks = (files) =>
  Object.entries<string>(files)
    .map(([path, text]) => file(path, text))
    .join("\n");
/** Gives each reply in turn, and then the last again. */
const inTurn =
  (...replies) =>
  (_, index) => {
    const reply = replies[Math.min(index, replies.length - 1)];
    return typeof reply === "string" || reply.calls ? reply : blocks(reply);
  };
const confirm = (name, quote = "") => JSON.stringify({ verdict: "PASS", confirmed: [{ name, quote }] });
const esm = (names, body, from = "../src/stats.js") =>
  `import assert from "node:assert";\nimport { readFileSync } from "node:fs";\nimport { test } from "node:test";\nimport { ${names} } from "${from}";\n${body}\n`;
const unittest = (imports, ...bodies) =>
  `import subprocess, sys, unittest\nfrom unittest.mock import patch\n${imports}\n\n\nclass T(unittest.TestCase):\n${bodies.map((body, index) => `    def test_${index}(self):\n        ${body}\n`).join("")}`;

async function job({
  files = {},
  planned = {},
  coder,
  tester = ["None."],
  reviewer = [PASS],
  ...request
}: any) {
  const w = await world(
    {
      planner: () => plan(planned),
      coder: inTurn(...coder),
      tester: inTurn(...tester),
      reviewer: inTurn(...reviewer),
    },
    files,
  );
  const result = await w.run({ maxIterations: 1, ...request });
  if (result.status !== "pass") expect(w.files()).toEqual(files);
  return { ...result, w, calls: (role) => w.model.of(role) };
}
const expectPass = (result) => expect(result.status, result.message).toBe("pass");
const expectRefusal = (result, cause) =>
  expect(result).toMatchObject({
    status: expect.stringMatching(/^(fail|unverified)$/),
    message: expect.stringMatching(cause),
  });

const SUM = "export function sum(values) {\n  return values.reduce((a, b) => a + b, 0);\n}\n";
const largest = (pick) =>
  `export function largest(values) {\n  return values.length ? Math.${pick}(...values) : undefined;\n}\n`;
const STATS = {
  "package.json": '{"type":"module","scripts":{"test":"node --test"}}\n',
  "src/stats.js": SUM,
  "test/sum.test.js": esm("sum", 'test("sums", () => assert.equal(sum([1, 2]), 3));'),
};
const C1 = 'test("c1 largest", () => assert.equal(largest([1, 3]), 3));';
const stats = (pick, ...tests) => ({
  files: STATS,
  coder: [{ "src/stats.js": SUM + largest(pick) }],
  tester: tests.map((text) => ({ "test/new.test.js": text })),
});
const CART = "class Cart:\n    def __init__(self, prices):\n        self.prices = prices\n";
const cart = (sum, body) => ({
  files: {
    "cart.py": CART,
    "test_old.py": unittest("from cart import Cart", "self.assertEqual(Cart([1]).prices, [1])"),
  },
  coder: [{ "cart.py": `${CART}\n    def total(self):\n        return ${sum}(self.prices)\n` }],
  tester: [{ "test_new.py": unittest("from cart import Cart", body) }],
});

describe("a test is no witness if it", () => {
  test.each([
    [
      "reads the source",
      stats(
        "min",
        esm(
          "sum",
          'test("c1", () => assert.match(readFileSync("src/stats.js", "utf8"), /largest[^]*Math/));',
        ),
      ),
    ],
    ["runs only old code", stats("min", esm("largest, sum", 'test("c1", () => assert.equal(sum([2]), 2));'))],
    ["checks a name", cart("len", 'self.assertTrue(hasattr(Cart, "total"))')],
    [
      "mocks its subject",
      cart("len", 'with patch.object(Cart, "total", return_value=5): self.assertEqual(Cart([]).total(), 5)'),
    ],
    [
      "checks a name that is exported in bulk",
      {
        files: { ...STATS, "src/index.js": 'export * from "./stats.js";\n' },
        coder: [
          {
            "src/largest.js": largest("min"),
            "src/index.js": 'export * from "./stats.js";\nexport * from "./largest.js";\n',
          },
        ],
        tester: [
          {
            "test/new.test.js": esm(
              "largest",
              'test("c1", () => assert.equal(typeof largest, "function"));',
              "../src/index.js",
            ),
          },
        ],
      },
    ],
  ])("%s", async (_, given) => {
    expectRefusal(await job(given), /No test fails without the change.*none runs \S+(largest|total)/);
  });
});

describe("the change must run:", () => {
  const SPARE = "export function largerOf(a, b) {\n  return a - b;\n}\n";
  const withSpare = {
    ...stats("max", esm("largest", C1)),
    coder: [{ "src/stats.js": SUM + largest("max") + SPARE }],
  };

  test("a function that nothing calls goes to the tester, who sees the code, and is then named", async () => {
    const result = await job(withSpare);
    expectRefusal(result, /src\/stats.js::largerOf is changed, and no test runs it/);
    expect(result.calls("tester").map(({ text }) => text.includes("a - b"))).toEqual([false, true]);
    expect(result.proof).toEqual({
      changedLines: 4,
      executedLines: 3,
      notExecuted: [{ file: "src/stats.js", from: 8, to: 8 }],
      criteria: [],
    });
  });

  test("or the reviewer must waive it by name", async () => {
    const result = await job({ ...withSpare, reviewer: [PASS, confirm("largerOf")] });
    expect(result).toMatchObject({
      status: "pass",
      iterations: 1,
      message: expect.stringContaining("By review alone: src/stats.js::largerOf"),
    });
  });

  const words = (imports) => ({
    "words.py": `${imports}def count(text):\n    return len(text.split())\n\n\nif __name__ == "__main__":\n    print(count(sys.argv[1]))\n`,
  });
  const counts = 'self.assertEqual(count("a b"), 2)';
  const runs = 'self.assertEqual(subprocess.check_output([sys.executable, "words.py", "a b"]), b"2\\n")';
  const tester = [[counts], [counts, runs]].map((bodies) => ({
    "test_words.py": unittest("from words import count", ...bodies),
  }));
  test("an entry point, in a child process", async () => {
    expectRefusal(await job({ coder: [words("")], tester }), /test_1 fails/);
    const right = await job({ coder: [words("import sys\n")], tester });
    expect(right).toMatchObject({ status: "pass", iterations: 1, proof: { notExecuted: [] } });
  });

  test("a branch aims one more test, and does not block by itself", async () => {
    const code = (empty) => ({
      "src/stats.js": `${SUM}export function largest(values) {\n  if (!values.length) {\n    return ${empty};\n  }\n  return Math.max(...values);\n}\n`,
    });
    const more = esm("largest", `${C1}\ntest("c1 empty", () => assert.equal(largest([]), null));`);
    expectRefusal(
      await job({ ...stats("max", esm("largest", C1), more), coder: [code("nothing")] }),
      /c1 empty fails/,
    );
    const right = await job({ ...stats("max", esm("largest", C1)), coder: [code("null")] });
    expectPass(right);
    expect(right.calls("reviewer")[0].text).toContain("No test runs src/stats.js:6");
  });

  test("a refactoring, on both trees", async () => {
    const tax = (sign) => `export function tax(net) {\n  return net ${sign} net / 5;\n}\n`;
    const refactor = {
      requirement: "tidy up tax.js, and keep what it does",
      planned: { kind: "refactor", criteria: ["Tax is a fifth"] },
      files: { ...STATS, "src/tax.js": tax("+").replace("net / 5", "(net * 20) / 100") },
      reviewer: [confirm("unchanged-behaviour", "keep what it does")],
    };
    expectRefusal(
      await job({ ...refactor, coder: [{ "src/tax.js": tax("-") }] }),
      /src\/tax.js::tax is changed/,
    );
    const tester = [
      { "test/tax.test.js": esm("tax", 'test("pins", () => assert.equal(tax(100), 120));', "../src/tax.js") },
    ];
    expectPass(await job({ ...refactor, coder: [{ "src/tax.js": tax("+") }], tester }));
  });

  test("a page's script, which reading its text does not run", async () => {
    const coder = [{ "index.html": "<p></p><script>globalThis.total = 1 + 2;</script>\n" }];
    const check = (body) => [
      {
        "page.test.js": `const page = () => require("node:fs").readFileSync("index.html", "utf8");\nrequire("node:test").test("c1", () => ${body});\n`,
      },
    ];
    expectRefusal(
      await job({ coder, tester: check('require("node:assert").match(page(), /total = /)') }),
      /index.html is changed, and no test runs it/,
    );
    expectPass(
      await job({
        coder,
        tester: check('require("node:assert").equal(eval(/<script>(.*)</.exec(page())[1]), 3)'),
      }),
    );
  });

  test("where no coverage is to be had, blanking tells", async () => {
    const files = {
      Makefile: "test:\n\tfor t in tests/*.sh; do sh $$t || exit 1; done\n",
      "tests/old.sh": "true\n",
    };
    const given = { files, tester: [{ "tests/greet.sh": '[ "$(sh greet.sh)" = hi ]\n' }] };
    const result = await job({ ...given, coder: [{ "greet.sh": "echo hi\n", "spare.sh": "echo ho\n" }] });
    expectRefusal(result, /work\. spare.sh is changed, and no test runs it\. The/);
  });
});

describe("every criterion needs a test of its own", () => {
  const planned = { criteria: ["Gives the largest", "Gives undefined for no values", "sum() still adds"] };
  const C2 = 'test("c2 empty", () => assert.equal(largest([]), undefined));';
  const C3 = 'test("c3 sum", () => assert.equal(sum([2, 2]), 4));';
  const tests = (...lines) => esm("largest, sum", lines.join("\n"));

  test("that this run wrote", async () => {
    const files = { ...STATS, "test/earlier.test.js": esm("sum", C3.replace("c3", "c2")) };
    const result = await job({ ...stats("max", tests(C1, C3)), files, planned });
    expectRefusal(result, /work\. C2 has no test\. The/);
    expect(result.calls("tester")[1].text).toContain("carries the number of:\nC2 Gives undefined");
  });

  test("that runs the project's code", async () => {
    const hollow = ["c2", "c3"].map((name) => `test("${name}", () => assert.ok(largest));`);
    expectRefusal(
      await job({ ...stats("max", tests(C1, ...hollow)), planned }),
      /C2 is not shown.*C3 is not shown/,
    );
  });

  test("which the tester may add, at no iteration", async () => {
    const result = await job({ ...stats("max", tests(C1), tests(C1, C2, C3)), planned });
    expect(result).toMatchObject({ status: "pass", iterations: 1 });
    expect(result.proof!.criteria).toEqual(
      ["c1 largest", "c2 empty", "c3 sum"].map((name, index) => ({
        id: `C${index + 1}`,
        tests: [`test/new.test.js::${name}`],
      })),
    );
    expect(result.calls("reviewer")[0].text).toContain(C2);
  });

  test("or the reviewer's word, by name", async () => {
    const result = await job({ ...stats("max", tests(C1, C3)), planned, reviewer: [confirm("C2")] });
    expect(result).toMatchObject({ status: "pass", proof: { criteria: [{}, { id: "C2", tests: [] }, {}] } });
  });
});

const SLUG = { "slug.js": JS.old, "test/slug.test.js": JS.users("../slug.js") };
const slugJob = (extra) =>
  job({
    requirement: "slug() must drop punctuation",
    files: SLUG,
    coder: [{ "slug.js": JS.right }],
    ...extra,
  });
const NEW = JS.testers("../slug.js");

test("a new row in a file of cases is a witness", async () => {
  const loop =
    'for (const [text, slug] of require("../assets/rows.json")) require("node:assert").equal(require("../slug.js").slug(text), slug);';
  const files = {
    "slug.js": JS.old,
    "assets/rows.json": '[["A b", "a-b"]]',
    "test/rows.test.js": `require("node:test").test("rows", () => { ${loop} });\n`,
  };
  expectPass(
    await slugJob({
      files,
      coder: [{ "slug.js": JS.right, "assets/rows.json": '[["A b", "a-b"], ["A, b", "a-b"]]\n' }],
    }),
  );
});

describe("code that fits the tests it was shown", () => {
  const fitted = JS.old.replace("=> ", '=> text === "Hi, you!" ? "hi-you" : ');
  const other = {
    "test/new.test.js": NEW,
    "test/more.test.js": NEW.replace("Hi, you!", "No, no.").replace("hi-you", "no-no"),
  };
  const repair = (code, ...more) =>
    slugJob({
      maxIterations: 2,
      coder: [{ "slug.js": `${JS.old}// first try\n` }, { "slug.js": code }],
      tester: [{ "test/new.test.js": NEW }, ...more],
    });

  test("meets other inputs", async () => {
    expectRefusal(await repair(fitted, other), /more.test.js::c1 drops punctuation fails/);
    const general = await repair(JS.right, other);
    expectPass(general);
    expect(general.calls("coder")[1].text).toContain("+// first try");
  });

  test("and is doubted if the tester has none", async () => {
    expectRefusal(await repair(fitted), /values of tests that its author saw: Hi, you!, hi-you/);
  });
});

describe("the tester's files are not held against right work:", () => {
  const HELPER = {
    "test/helpers.js": 'exports.TITLE = "Hi, you!";\n',
    "test/new.test.js": NEW.replace('slug("Hi, you!")', 'slug(require("./helpers.js").TITLE)'),
  };
  test("a helper, and a skipped test", async () => {
    const skipped = 'require("node:test").test("c1 on Windows", { skip: true }, () => {});\n';
    expectPass(
      await slugJob({ tester: [{ ...HELPER, "test/new.test.js": HELPER["test/new.test.js"] + skipped }] }),
    );
  });

  test("and a helper does not drop the tests", async () => {
    const own = esm("largest", 'test("one", () => assert.equal(largest([4]), 4));');
    const given = stats("min");
    const tester = [
      { "test/helpers.js": "export const THREE = 3;\n", "test/new.test.js": esm("largest", C1) },
    ];
    expectRefusal(
      await job({ ...given, coder: [{ ...given.coder[0], "test/own.test.js": own }], tester }),
      /c1 largest fails/,
    );
  });

  test("a helper with a name that the code has too", async () => {
    const helper =
      'def run(text):\n    return subprocess.check_output([sys.executable, "-m", "words", text])\n';
    const coder = (sign) => ({
      "words/__main__.py": `import sys\n\n\ndef run():\n    print(len(sys.argv[1].split()) ${sign} 1)\n\n\nrun()\n`,
    });
    const tester = [{ "test_words.py": unittest(helper, 'self.assertEqual(run("a b"), b"2\\n")') }];
    expectRefusal(await job({ coder: [coder("+")], tester }), /test_0 fails/);
    expectPass(await job({ coder: [coder("*")], tester }));
  });

  test("a fixture that would bear on the user's tests", async () => {
    const conftest =
      'import os, pytest\n\n\n@pytest.fixture(autouse=True)\ndef locale():\n    os.environ["LC_ALL"] = "C"\n';
    const given = cart("sum", "self.assertEqual(Cart([2, 3]).total(), 5)");
    const result = await job({
      ...given,
      tester: [{ ...given.tester[0], "conftest.py": conftest }, ...given.tester],
    });
    expect(result).toMatchObject({ status: "pass", iterations: 1, files: ["cart.py", "test_new.py"] });
  });
});

describe("other kinds of task:", () => {
  const edges = (body) => [{ "test/edges.test.js": esm("largest, sum", `test("edge", () => ${body});`) }];
  const addTests = (body) =>
    job({
      requirement: "Add tests for sum() with negative numbers, in test/edges.test.js",
      files: { ...STATS, "src/stats.js": SUM + largest("max") },
      coder: edges(body),
      tester: edges(body),
    });

  test("added tests must catch a fault in their subject, and be new", async () => {
    expect(await addTests("assert.equal(sum([-1, -2]), -3)")).toMatchObject({
      status: "pass",
      files: ["test/edges.test.js"],
    });
    expectRefusal(await addTests("assert.equal(largest([-1, -2]), -1)"), /No new test fails when a fault/);
    expectRefusal(await addTests("assert.equal(sum([1, 2]), 3)"), /repeat the old ones/);
  });

  test("a planted fault that never ends is not waited for", async () => {
    const half = "export function half(n) {\n  return n >> 1;\n}\n";
    const drain =
      "export function sum(xs) {\n  while (half(xs.length) !== 0) xs.pop();\n  return xs[0];\n}\n";
    const tests = [
      {
        "test/half.test.js": esm("half, sum", 'test("half", () => assert.equal(sum([4, 5]) + half(4), 6));'),
      },
    ];
    const result = await job({
      requirement: "Add tests for half()",
      files: { "package.json": STATS["package.json"], "src/stats.js": half + drain },
      planned: { kind: "tests" },
      coder: tests,
      checkTimeout: 3600,
    });
    expectPass(result);
  });

  test("tests may be added to a base class", async () => {
    const base = (more) =>
      `class Base:\n    def test_one(self):\n        assert self.Made([1]).total()\n${more}`;
    const files = {
      "cart.py": `${CART}\n    def total(self):\n        return sum(self.prices) + 0\n`,
      "tests/__init__.py": base(""),
      "tests/test_cart.py":
        "import unittest\nfrom cart import Cart\nfrom . import Base\n\n\nclass T(unittest.TestCase, Base):\n    Made = Cart\n",
    };
    const coder = [
      {
        "tests/__init__.py": base(
          "\n    def test_two(self):\n        assert self.Made([1, 2]).total() == 3\n",
        ),
      },
    ];
    const result = await job({ files, coder, planned: { kind: "tests" } });
    expectPass(result);
    expect(result.calls("reviewer")[0].text).toMatch(
      /catch a planted fault: .* at cart.py:6, which the old tests miss/,
    );
  });

  test("documents and comments need only that the checks hold", async () => {
    const docs = { "README.md": "sum() adds.\n", "src/stats.js": `// Adds.\n${SUM}` };
    const given = { files: STATS, planned: { kind: "static", criteria: ["It is said"] } };
    expectPass(await job({ ...given, coder: [docs] }));
    expectRefusal(
      await job({ ...given, coder: [{ ...docs, "src/stats.js": SUM + largest("min") }] }),
      /largest/,
    );
  });

  test("a document does not pass for a feature", async () => {
    expectRefusal(
      await job({ files: STATS, coder: [{ "README.md": "It is done.\n" }] }),
      /No test fails without/,
    );
  });
});

test.each([
  ["if asked again", "keeps digits", [PASS, confirm("test/slug.test.js", "Update test/slug.test.js")]],
  [
    "by the test's name",
    "keeps numbers",
    [confirm("test/slug.test.js::keeps digits", "Update test/slug.test.js")],
  ],
])("the reviewer may confirm a changed test %s", async (_, name, reviewer) => {
  const coder = [
    {
      "slug.js": JS.old.replace('"-"', '"_"'),
      "test/slug.test.js": SLUG["test/slug.test.js"]
        .replace("top-10", "top_10")
        .replace("keeps digits", name),
    },
  ];
  const requirement = "Join words with underscores. Update test/slug.test.js to match.";
  expect(await slugJob({ requirement, coder, reviewer })).toMatchObject({ status: "pass", iterations: 1 });
});

test("the coder may update an old test in a file that the tester adds to", async () => {
  const path = "test/slug.test.js";
  const added =
    'require("node:test").test("c1 joins", () => require("node:assert").equal(slug("a b"), "a_b"));\n';
  const old = `${SLUG[path]}\n// The end.\n`;
  const result = await slugJob({
    requirement: "Join words with underscores",
    files: { ...SLUG, [path]: old },
    maxIterations: 2,
    coder: [
      { "slug.js": JS.old.replace('"-"', '"_"') },
      { text: "DONE", ...call("edit_file", { path, old_text: "top-10", new_text: "top_10" }) },
    ],
    tester: [{ [path]: old + added }],
    reviewer: [confirm(path, "with underscores")],
  });
  expectPass(result);
  expect(result.w.read(path)).toBe(old.replace("top-10", "top_10") + added);
});

describe("the roles", () => {
  const lastResult = (request) => request.body.messages.at(-1).content;

  test("try things: the tester on the old code, the reviewer on both, and a probe shows where they disagree", async () => {
    const show = (text) => `node -p 'require("./slug.js").slug("${text}")'`;
    const result = await slugJob({
      tester: [
        {
          calls: [
            ["write_file", { path: "test/new.test.js", content: NEW }],
            ["run", { command: "rm slug.js.x; node --test test/new.test.js; rm slug.js" }],
          ],
        },
        { "probe.sh": `${show("a b")}\n${show("Café")}\n` },
      ],
      reviewer: [call("run", { command: show("a_b") }), PASS],
    });
    expect(result).toMatchObject({ status: "pass", files: ["slug.js", "test/new.test.js"] });
    expect(lastResult(result.calls("tester")[1])).toContain("hi,-you!");
    expect(result.calls("reviewer")[0].text).toContain(
      "```\nold: café\nnew: caf\nThe new code and the old both print:\na-b",
    );
    expect(lastResult(result.calls("reviewer")[1])).toMatch(/^New code:\na-b\n[^]*Old code:\na_b\n/);
  });

  test("the coder sees the user's failing tests that reach its files, and no others", async () => {
    const files = {
      ...SLUG,
      "test/red.test.js": NEW.replace("c1 drops", "drops"),
      "test/far.test.js": 'require("node:test").test("far", () => require("node:assert").fail());\n',
    };
    const result = await slugJob({
      files,
      planned: { task_list: [{ id: 1, task: "do", priority: "high", files: ["slug.js"] }] },
    });
    expect(result.calls("coder")[0].text).toContain("red.test.js::drops punctuation");
    expect(result.calls("coder")[0].text).not.toContain("::far");
  });

  test("the planner looks, asks, and goes on from the answer; with nobody to ask it assumes", async () => {
    const planner = (request) =>
      /Nobody can be asked/.test(request.text)
        ? plan()
        : request.body.messages.length > 2
          ? '{"question":"Are digits punctuation?"}'
          : call("search", { pattern: "slug" });
    const w = await world(
      {
        planner,
        coder: inTurn({ "slug.js": JS.right }),
        tester: inTurn({ "test/new.test.js": NEW }),
        reviewer: () => PASS,
      },
      SLUG,
    );
    const paused = await w.cli("run", "slug() must drop punctuation", "--json");
    expect([paused.exit, paused.json.message]).toEqual([
      6,
      expect.stringMatching(/^Are digits punctuation\? Answer with/),
    ]);
    expect((await w.cli("resume", paused.json.runId, "--answer", "No, keep them")).exit).toBe(0);
    expect(w.model.of("planner")).toHaveLength(3);
    expect(w.model.of("reviewer")[0].text).toContain("the user says: No, keep them");
    await w.cli("undo", paused.json.runId);
    expectPass(await w.run());
  });
});
