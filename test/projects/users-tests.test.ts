import { describe, expect, test } from "vitest";
import { ADD_TEST, BAD, file, GOOD, HAPPY, jsTest, PASS, plan, world } from "../support/world.ts";

describe("a test that is disarmed by an added line is no flake", () => {
  const code = (add, neg) => `exports.add = (a, b) => ${add};\nexports.neg = (a) => ${neg};\n`;
  const users = jsTest('test("adds", () => {\n  assert.equal(add(2, 3), 5);\n});', "add, neg");
  const disarmed = `${users.replace("{\n  assert", "{\n  return;\n  assert")}test("c1 negates", () => assert.equal(neg(2), -2));\n`;
  test.each([
    [
      "coder",
      { coder: [file("add.js", code("a * b", "-a")) + file("add.test.js", disarmed)], tester: () => "None." },
    ],
    ["tester", { coder: [file("add.js", code("a * b", "-a"))], tester: () => file("add.test.js", disarmed) }],
  ])("from the %s", async (_, replies) => {
    const w = await world({ ...HAPPY, ...replies }, { "add.js": code("a + b", "a"), "add.test.js": users });
    expect(await w.run({ maxIterations: 1 })).toMatchObject({
      status: "fail",
      message: expect.stringContaining("without which add.test.js::adds fails"),
    });
    expect(w.model.of("reviewer")[0].text).toContain("+  return;");
  });
});

test.each([[[]], [["node --test"]]])(
  "a set-up line that an old test now needs is a waiver, with the checks %j",
  async (checks) => {
    const users = jsTest(
      'test("adds", () => {\n  const options = {};\n  assert.equal(add(2, 3, options), 5);\n});',
    );
    const changed = `${users.replace("{};\n", '{};\n  options.unit = "m";\n')}test("c1", () => assert.throws(() => add(1, 1, {})));\n`;
    const strict =
      'exports.add = (a, b, { unit }) => { if (!unit) throw new Error("unit"); return a + b; };\n';
    const reviewer = [
      JSON.stringify({ verdict: "PASS", confirmed: [{ name: "add.test.js", quote: "unit is required" }] }),
    ];
    const w = await world(
      {
        ...HAPPY,
        coder: [file("add.js", strict) + file("add.test.js", changed)],
        tester: () => "None.",
        reviewer,
      },
      { "add.js": GOOD, "add.test.js": users },
    );
    expect(await w.run({ requirement: "The unit is required", checks })).toMatchObject({
      status: "pass",
      iterations: 1,
    });
  },
);

test("a failing test that the requirement names is a goal, although the plan lists none", async () => {
  const w = await world(
    { ...HAPPY, coder: [file("add.js", "exports.add = (a, b) => a * b;\n")] },
    { "add.js": BAD, "test/add.test.js": ADD_TEST.replace("./add", "../add") },
  );
  const { status, message } = await w.run({
    requirement: "`test/add.test.js` fails. Make it pass.",
    maxIterations: 1,
  });
  expect([status, message]).toEqual(["fail", expect.stringContaining("test/add.test.js::c1 adds fails")]);
});

test("a ruling frees the test that it names, and no other whose name begins alike", async () => {
  const [adds, wrong] = [
    'test("c1 adds", () => assert.equal(add(2, 3), 5));',
    'test("c1 adds negatives", () => assert.equal(add(-1, -1), 2));',
  ];
  const weak = 'test("c1 zero", () => assert.equal(add(1, 0), 1));';
  const ruling = JSON.stringify({
    verdict: "PASS",
    wrong_tests: [{ name: "c1 adds negatives", quote: "return the sum" }],
  });
  const suites = [`${adds}\n${wrong}`, weak, `${adds.replace("5)", "-1)")}\n${weak}`];
  const w = await world({
    ...HAPPY,
    coder: [file("add.js", BAD)],
    tester: (_, n) => file("add.test.js", jsTest(suites[Math.min(n, 2)])),
    reviewer: (_, n) => (n ? PASS : ruling),
  });
  expect((await w.run({ maxIterations: 1 })).status).toBe("fail");
  expect(w.model.of("tester")[2].text).toContain("not ruled wrong: c1 adds\n");
});

test("a goal is one test, and not those whose names begin with its name", async () => {
  const tests = jsTest(
    'test("adds", () => assert.equal(add(2, 3), 5));\ntest("adds dates", () => assert.fail());',
  );
  const w = await world(
    { ...HAPPY, planner: [plan({ goal_tests: ["adds"] })] },
    { "add.js": BAD, "add.test.js": tests },
  );
  expect((await w.run()).message).toMatch(
    /^1 check passes.*Failing before and still: add.test.js::adds dates/,
  );
});

test("a reviewer's test may name a file that exists and has no extension", async () => {
  const findings = [{ message: "no", test: { path: "tests/smoke", content: ADD_TEST } }];
  const w = await world(
    {
      ...HAPPY,
      coder: (_, n) => file("add.js", `${GOOD}//${n}\n`),
      reviewer: [JSON.stringify({ verdict: "FAIL", findings }), PASS],
    },
    { "tests/smoke": "x" },
  );
  expect(await w.run()).toMatchObject({ status: "pass", files: ["add.js", "add.test.js"] });
});

test("a reply that holds one function of a file does not lose the others", async () => {
  const bulk = "exports.bulk = (n) => n * 10;\n";
  const w = await world(
    { ...HAPPY, coder: [file("add.js", GOOD), file("add.js", GOOD + bulk)] },
    { "add.js": BAD + bulk, "AGENTS.md": Buffer.from("\uFEFFUse tabs.", "utf16le") },
  );
  expect((await w.run({ requirement: "add.js: add must return the sum" })).status).toBe("pass");
  expect(w.model.of("coder")[1].text).toMatch(/# Project rules\nUse tabs\.[^]*would lose bulk/);
  expect(w.read("add.js")).toBe(GOOD + bulk);
});
