import { describe, expect, test } from "vitest";
import {
  ADD_TEST,
  BAD,
  BUGGY,
  fail,
  file,
  FIXING,
  GOOD,
  HAPPY,
  jsTest,
  PASS,
  plan,
  world,
  writeFiles,
} from "../support/world.ts";

const suite = (body: string) => file("add.test.js", jsTest(body));
const WRONG_TEST = suite(
  'test("c1 adds", () => assert.equal(add(2, 3), 5));\ntest("wrong", () => assert.equal(add(1, 1), 3));',
);
const dispute = (quote: string) =>
  JSON.stringify({ verdict: "PASS", wrong_tests: [{ name: "wrong", quote }] });

describe("an empty run is not PASS", () => {
  test.each([
    [
      "the solution exits 0 on import",
      { coder: () => file("add.js", `${GOOD}process.exit(0);\n`) },
      /exit on import/,
    ],
    [
      "the solution exits 0 half way",
      {
        coder: () => file("add.js", "exports.add = (a, b) => (a === 1 ? process.exit(0) : a + b);\n"),
        tester: () => WRONG_TEST,
      },
      /no longer runs|exit on import/,
    ],
    ["there are no tests", { tester: () => "Nothing to test." }, /No test was executed/],
    [
      "there is nothing to run",
      { planner: () => plan({ kind: "static" }), coder: () => file("index.html", "<p>hi</p>\n") },
      /No test was executed/,
    ],
  ])("when %s", async (_, replies, cause) => {
    const w = await world({ ...HAPPY, ...replies });
    expect((await w.run({ maxIterations: 1 })).message).toMatch(cause);
    expect(w.files()).toEqual({});
  });

  test("when the runner dies at start", async () => {
    const w = await world(
      { ...HAPPY, tester: () => "None." },
      {
        "add.js": BAD,
        "package.json": '{"scripts":{"test":"node --test --no-such-flag"}}',
        "a.test.js": ADD_TEST,
      },
    );
    expect(await w.run()).toMatchObject({
      status: "error",
      message: expect.stringContaining("no-such-flag"),
      usage: { calls: expect.toBeOneOf([0, 1]) },
    });
  });

  test("when the tests of the changed code need a database", async () => {
    const needsDatabase = jsTest('test("stores", () => { throw new Error("connect ECONNREFUSED"); });');
    const w = await world(HAPPY, {
      "add.js": BAD,
      "db.test.js": needsDatabase,
      "zero.test.js": jsTest('test("zero", () => assert.equal(add(1, 0), 1));'),
    });
    expect(await w.run()).toMatchObject({
      status: "unverified",
      message: expect.stringContaining("could not run"),
    });
  });
});

describe("a bad acceptance test is mended, at no iteration,", () => {
  test.each([
    ["does not parse", suite('test("c1", () => assert.equal(add(2, 3), 5);')],
    ["imports by a wrong path", file("add.test.js", ADD_TEST.replace("./add.js", "add"))],
    ["asserts nothing", suite('test("c1", () => add(2, 3));')],
    ["passes whatever the code does", suite('test("c1", () => assert.ok(add));')],
    [
      "tests a copy of its own",
      file(
        "add.test.js",
        'const assert = require("node:assert");\nfunction add(a, b) { return a + b; }\nconst { test } = require("node:test");\ntest("c1", () => assert.equal(add(1, 1), 3));\n',
      ),
    ],
    [
      "redefines the function",
      file("add.test.js", ADD_TEST.replace("const { add }", "var { add }") + "add = (a, b) => a + b;\n"),
    ],
  ])("if it %s", async (_, broken) => {
    const coder = [file("add.js", "function add(a, b) { return a + b; }\nmodule.exports = { add };\n")];
    const w = await world({ ...HAPPY, coder, tester: [broken, HAPPY.tester()] });
    expect(await w.run()).toMatchObject({ status: "pass", iterations: 1 });
    expect(w.files()["add.test.js"]).toBe(ADD_TEST);
  });

  test("if the reviewer rules it wrong by the requirement's words", async () => {
    const w = await world({
      ...HAPPY,
      coder: [file("add.js", GOOD)],
      tester: [WRONG_TEST, HAPPY.tester()],
      reviewer: [dispute("return the sum"), PASS],
    });
    expect(await w.run()).toMatchObject({ status: "pass", iterations: 1 });
  });
});

test.each([PASS, dispute("words that nobody said")])("%s drops no test", async (review) => {
  const w = await world({ ...HAPPY, tester: [WRONG_TEST], reviewer: () => review });
  expect((await w.run({ maxIterations: 1 })).status).toBe("fail");
});

test("a test that redefines what it imports is no witness", async () => {
  const tests =
    "from m import add\ndef add(a, b):\n    return a + b\ndef test_add():\n    assert add(1, 2) == 3\n";
  const w = await world({
    ...HAPPY,
    coder: [file("m.py", "def add(a, b):\n    return 0\n")],
    tester: () => file("test_m.py", tests),
  });
  expect((await w.run()).status).toBe("unverified");
});

const MIXED = '{"verdict":"PASS","findings":[{"message":"nice"}]}';
test.each([
  [PASS, "pass"],
  [MIXED, "fail"],
])("a PASS with a blocking finding is asked for again, and %s then gives %s", async (second, status) => {
  const w = await world({ ...HAPPY, reviewer: [MIXED, second] });
  expect((await w.run({ maxIterations: 1 })).status).toBe(status);
  expect(w.model.of("reviewer")).toHaveLength(2);
});

test("the coder cannot change the acceptance tests", async () => {
  const w = await world({
    ...HAPPY,
    coder: (_, n) => file("add.js", `${BAD}//${n}\n`) + suite('test("c1 adds", () => assert.ok(add));'),
  });
  expect((await w.run({ maxIterations: 2 })).status).toBe("fail");
});

test("a reviewer's test joins the acceptance tests", async () => {
  const finding = {
    message: "negative numbers",
    test: { path: "neg.test.js", content: jsTest('test("neg", () => assert.equal(add(-1, 0), -1));') },
  };
  const coder = [file("add.js", "exports.add = (a, b) => Math.abs(a + b);\n"), file("add.js", GOOD)];
  const w = await world({
    ...HAPPY,
    coder,
    reviewer: [JSON.stringify({ verdict: "FAIL", findings: [finding] }), PASS],
  });
  expect(await w.run()).toMatchObject({ status: "pass", files: ["add.js", "add.test.js", "neg.test.js"] });
});

test("the same tree twice stops as stuck, whatever a second review would say", async () => {
  const w = await world({ ...HAPPY, reviewer: [fail("no"), PASS] });
  expect(await w.run()).toMatchObject({
    status: "fail",
    iterations: 2,
    message: expect.stringContaining("Stuck"),
  });
});

test.each([
  [GOOD, "pass", /checks? pass/],
  [BAD, "fail", /Stuck/],
])("a repair that changes nothing gets one fresh attempt %#", async (third, status, message) => {
  const w = await world({ ...HAPPY, coder: [BAD, BAD, third].map((code) => file("add.js", code)) });
  expect(await w.run({ maxIterations: 9 })).toMatchObject({
    status,
    iterations: 3,
    message: expect.stringMatching(message),
  });
  expect(w.model.of("coder").map(({ text }) => text.includes("a - b"))).toEqual([false, true, false]);
});

test("a coder that changed nothing is shown the tests that fail, and no others", async () => {
  const tester = [
    suite(
      'test("c1 adds", () => assert.equal(add(2, 3), 5));\ntest("zero", () => assert.equal(add(1, 0), 1));',
    ),
  ];
  const w = await world(
    { ...HAPPY, tester, coder: ["It is right.", file("add.js", GOOD)] },
    { "add.js": BAD },
  );
  expect((await w.run()).status).toBe("pass");
  const { text } = w.model.of("coder")[1];
  expect(text).toContain("assert.equal(add(2, 3), 5)");
  expect(text).not.toContain("add(1, 0)");
});

test("a repair is taken although it has no path and repeats the tests", async () => {
  const code = (sign) => `const add = (a, b) => a ${sign} b;\nmodule.exports = { add };\n`;
  const w = await world({
    ...HAPPY,
    coder: [file("add.js", code("-")), file("", code("+")) + HAPPY.tester()],
  });
  expect(await w.run({ requirement: "Sum, in add.js" })).toMatchObject({ status: "pass", iterations: 2 });
});

test("a tester whose replies are all cut off leaves the change unverified, and kept", async () => {
  const w = await world({ ...HAPPY, tester: () => ({ text: HAPPY.tester(), finish: "length" }) });
  expect(await w.run()).toMatchObject({ status: "unverified", files: ["add.js"] });
});

test("a review of failing tests is not asked for again over its form", async () => {
  const reviewer = ['{"verdict":"PASS","findings":[{"message":"subtracts","test":"c1 adds"}]}'];
  const w = await world({ ...HAPPY, coder: [file("add.js", BAD)], reviewer });
  expect((await w.run({ maxIterations: 1 })).status).toBe("fail");
  expect(w.model.of("reviewer")).toHaveLength(1);
});

test("the coder may say that it cannot be done", async () => {
  const w = await world({ ...HAPPY, coder: ["CANNOT: the API does not exist"] });
  expect(await w.run()).toMatchObject({
    status: "fail",
    message: expect.stringContaining("cannot be done: the API does not exist"),
  });
});

test("what a check rewrites is what is tested and delivered", async () => {
  const w = await world(FIXING, BUGGY);
  expect((await w.run({ checks: ["sed -i 's/a + b/b + a/' add.js"] })).status).toBe("pass");
  expect(w.files()["add.js"]).toContain("b + a");
  const spoiled = await world(FIXING, BUGGY);
  expect((await spoiled.run({ checks: ["sed -i 's/a + b/a * b/' add.js"], maxIterations: 1 })).status).toBe(
    "fail",
  );
});

test.each([
  [PASS, "unverified"],
  [
    JSON.stringify({ verdict: "PASS", confirmed: [{ name: "unchanged-behaviour", quote: "tidy up" }] }),
    "pass",
  ],
])("a refactoring with the review %s is %s", async (review, status) => {
  const replies = {
    planner: [plan({ kind: "refactor" })],
    coder: [file("add.js", GOOD.replace("a + b", "b + a"))],
    tester: ["None."],
    reviewer: () => review,
  };
  expect(
    (await (await world(replies, { ...BUGGY, "add.js": GOOD })).run({ requirement: "tidy up add.js" }))
      .status,
  ).toBe(status);
});

test("the best candidate is kept, not the last", async () => {
  const w = await world({
    ...HAPPY,
    coder: [file("add.js", GOOD), file("add.js", BAD)],
    reviewer: () => fail("no"),
  });
  const { runId, message } = await w.run({ maxIterations: 2 });
  expect(message).toContain(`tercet apply ${runId}`);
  await w.cli("apply", runId!);
  expect(w.files()["add.js"]).toBe(GOOD);
});

test("a stalled repair gets a fresh attempt by the stronger model, then a new plan", async () => {
  const w = await world(
    { ...HAPPY, coder: (_, n) => file("add.js", n < 3 ? `${BAD}//try${n}\n` : GOOD) },
    {},
    { TERCET_ESCALATION_MODEL: "deepseek-v4-pro" },
  );
  expect(await w.run({ maxIterations: 5 })).toMatchObject({ status: "pass", iterations: 4 });
  expect(w.model.of("coder").map(({ body, text }) => [body.model, text.includes("//try")])).toEqual([
    ["deepseek-flash", false],
    ["deepseek-flash", true],
    ["deepseek-v4-pro", false],
    ["deepseek-v4-pro", false],
  ]);
  expect(w.model.of("planner")).toHaveLength(2);
});

test("of parallel candidates, the one that passes is picked", async () => {
  const w = await world({ ...HAPPY, coder: [BAD, GOOD, `${BAD}//\n`].map((code) => file("add.js", code)) });
  expect(await w.run({ candidates: 3 })).toMatchObject({ status: "pass", iterations: 1 });
  expect(w.files()["add.js"]).toBe(GOOD);
});

test("verify runs the evidence again on the folder as it is, with no model", async () => {
  const w = await world();
  const { runId } = await w.run();
  expect((await w.cli("verify", runId!)).exit).toBe(0);
  writeFiles(w.dir, { "add.js": BAD });
  expect(await w.cli("verify", runId!)).toMatchObject({
    exit: 1,
    stdout: expect.stringContaining("c1 adds"),
  });
  expect(w.model.requests).toHaveLength(4);
});
