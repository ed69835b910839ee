import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { graph as basic } from "../../graphs/basic.ts";
import {
  ADD_TEST,
  BAD,
  call,
  fail,
  file,
  GOOD,
  HAPPY,
  jsTest,
  KEY,
  launch,
  PASS,
  readTree,
  ROOT,
  scratch,
  world,
} from "../support/world.ts";

describe("a run", () => {
  test("delivers code and tests that pass, at a cap of 1", async () => {
    const w = await world();
    const result = await w.run({ maxIterations: 1 });
    expect(result).toMatchObject({
      status: "pass",
      iterations: 1,
      files: ["add.js", "add.test.js"],
      usage: { calls: 4, inputTokens: 400, cachedTokens: 160 },
    });
    expect(w.files()).toEqual({ "add.js": GOOD, "add.test.js": ADD_TEST });
    expect(w.model.of("reviewer")[0].text).toContain(GOOD);
  });

  test("sends a failure back to the coder, and keeps each role to its own view", async () => {
    const w = await world({
      ...HAPPY,
      coder: [`PRIVATE NOTE\n${file("add.js", BAD)}`, file("add.js", GOOD)],
    });
    expect(await w.run()).toMatchObject({ status: "pass", iterations: 2 });
    expect(w.model.of("coder")[1].text).toContain("c1 adds fails");
    expect(w.model.of("tester")[0].text).not.toContain("a - b");
    expect(
      w.model
        .of("reviewer")
        .map(({ text }) => text)
        .join(),
    ).not.toContain("PRIVATE NOTE");
  });

  test("gives the reviewer no tool that writes", async () => {
    const w = await world(
      { ...HAPPY, reviewer: [call("write_file", { path: "x", content: "" }), PASS] },
      { a: "", b: "" },
    );
    expect((await w.run()).files).toEqual(["add.js", "add.test.js"]);
    expect(w.model.of("reviewer")[1].text).toContain("You have no tool named write_file");
  });

  test("works in Python", async () => {
    const tests =
      "import unittest\nfrom calc import add\nclass T(unittest.TestCase):\n    def test_c1(self):\n        self.assertEqual(add(1, 2), 3)\n";
    const w = await world({
      ...HAPPY,
      coder: [file("calc.py", "def add(a, b):\n    return a + b\n")],
      tester: [file("test_calc.py", tests)],
    });
    expect((await w.run()).status).toBe("pass");
    expect(Object.keys(w.files())).toEqual(["calc.py", "test_calc.py"]);
  });

  test("of the basic graph is unverified at best, and leaves the folder alone", async () => {
    const w = await world({
      ...HAPPY,
      reviewer: [fail("subtracts"), PASS],
      coder: [file("add.js", BAD), file("add.js", GOOD)],
    });
    expect(await w.run({}, basic)).toMatchObject({ status: "unverified", iterations: 2 });
    expect(w.files()).toEqual({});
  });
});

describe("is not PASS", () => {
  test.each([
    [
      "when a test sleeps, then fails",
      {
        tester: [
          file(
            "add.test.js",
            jsTest(
              'test("slow", async () => { await new Promise((r) => setTimeout(r, 300)); assert.equal(add(1, 1), 3); });',
            ),
          ),
        ],
      },
    ],
    ["when the coder says done and changes nothing", { coder: () => "Done. All tests pass." }],
    ["when the review is FAIL over passing tests", { reviewer: () => fail("insecure") }],
  ])("%s", async (_, replies) => {
    const w = await world({ ...HAPPY, ...replies });
    expect((await w.run()).status).toBe("fail");
    expect(w.files()).toEqual({});
  });

  test.each(["测试未通过", "This does not PASS", "", '{"verdict":"PASS","findings":[{"mess'])(
    "when the review reads %j",
    async (review) => {
      const w = await world({ ...HAPPY, reviewer: () => review });
      expect(await w.run()).toMatchObject({
        status: "provider",
        message: expect.stringContaining("The reviewer gave no usable reply"),
      });
      expect(w.model.of("reviewer")).toHaveLength(3);
      expect(w.model.refused).toEqual([]);
    },
  );

  test("at a cap of 20, with our own stop", async () => {
    const w = await world({
      ...HAPPY,
      coder: (_, n) => file("add.js", `${GOOD}// ${n}\n`),
      reviewer: () => fail("no"),
    });
    expect(await w.run({ maxIterations: 20 }, basic)).toMatchObject({
      status: "fail",
      iterations: 20,
      message: expect.stringContaining("No PASS within 20"),
    });
  });
});

describe("a flawed reply", () => {
  test.each(["length", "stop", null])(
    "with half a write_file call that ends in %s is never run",
    async (finish) => {
      const half = { calls: [["write_file", '{"path":"half.js","content":"exports.']], finish };
      const w = await world({ ...HAPPY, coder: [half, file("add.js", GOOD)] });
      expect(await w.run()).toMatchObject({ status: "pass", files: ["add.js", "add.test.js"] });
    },
  );

  test("with tool-call markup as text is not a final answer", async () => {
    const w = await world({
      ...HAPPY,
      coder: ['<tool_call>{"name":"write_file","arguments":{}}</tool_call>', file("add.js", GOOD)],
    });
    expect(await w.run()).toMatchObject({ status: "pass", iterations: 1 });
    expect(w.model.of("coder")[1].text).toContain("arrived as plain text");
  });

  test("from the planner is asked for again, with the error", async () => {
    const w = await world({
      ...HAPPY,
      planner: ['{"tasks":[]}', `Here:\n\`\`\`json\n${HAPPY.planner()}\n\`\`\`\nEnjoy.`],
    });
    expect((await w.run()).status).toBe("pass");
    expect(w.model.of("planner")[1].text).toMatch(/expected array[^]*task_list/);
  });
});

test("a README with fences of its own, and code that holds <think>, are written whole", async () => {
  const files = {
    "README.md": "# Add\n\n```js\nadd(1, 2);\n```\n\nOr:\n\n```\nnode add.js\n```\n\nDone.\n",
    "add.js": `${GOOD}// <think>x</think>\n`,
  };
  const w = await world({
    ...HAPPY,
    coder: [
      Object.entries(files)
        .map(([path, text]) => file(path, text))
        .join("\n"),
    ],
  });
  await w.run();
  expect(w.files()).toMatchObject(files);
});

test("a check that never exits and leaves a printing child is ended", async () => {
  const w = await world();
  const result = await w.run({
    checks: ["cat; (while :; do echo tercet-orphan; sleep 0.1; done) & sleep 999"],
    checkTimeout: 2,
    maxIterations: 1,
  });
  expect(result).toMatchObject({ status: "fail", message: expect.stringContaining("did not finish") });
  expect(spawnSync("pgrep", ["-f", "echo tercet-orpha[n]"]).status).toBe(1);
});

test("secrets reach no request, log or store", async () => {
  const probes = [
    call("read_file", { path: ".env" }),
    call("search", { pattern: "MARK" }),
    call("run", { command: "env; cat .env /proc/*/environ" }),
  ];
  const w = await world(
    {
      ...HAPPY,
      coder: [...probes, file("add.js", GOOD)],
      tester: [file("add.test.js", `${ADD_TEST}console.log(process.env);\n`)],
    },
    { ".env": "TOKEN=MARKER-in-file\n", "a.txt": "" },
    { OTHER: "MARKER-in-environment" },
  );
  const { json, stderr } = await w.cli("run", "add", "--json");
  expect(json.status).toBe("pass");
  const logs = (await w.cli("show", json.runId, "--logs")).stdout;
  expect(logs).toContain("TERCET_OUT");
  const everything = [
    stderr,
    logs,
    ...w.model.requests.map(({ raw }) => raw),
    ...Object.values(readTree(w.env.TERCET_HOME, "latin1")),
  ].join();
  expect(everything).not.toMatch(new RegExp(`MARKER-|${KEY}`));
});

describe("the command", () => {
  test("shows each step in plain lines, with escape codes taken out", async () => {
    const w = await world({ ...HAPPY, reviewer: [`\x1b]0;title\x07\x1b[2Jfine\nPASS`] });
    const { exit, stdout, stderr } = await w.cli("run", "请生成加法函数");
    expect(exit).toBe(0);
    expect(stderr).toMatch(
      /^Run \S+: DeepSeek at .*, model deepseek-flash, key from the environment\n[^]*planner[^]*a \+ b[^]*1 pass, 0 fail[^]*reviewer: PASS/,
    );
    expect(stdout).toMatch(/Files +add.js, add.test.js[^]*Usage +4 calls[^]*PASS: /);
    expect(stdout + stderr).not.toContain("\x1b");
  });

  test.each([
    [["run"]],
    [["run", "x", "--max-iterations", "many"]],
    [["run", "x", "--nope"]],
    [["show", "nothing"]],
  ])("answers %j with exit 2 and one JSON object", async (args) => {
    const { exit, json, stderr } = await (await world()).cli(...args, "--json");
    expect([exit, json.status]).toEqual([2, "error"]);
    expect(stderr.trim().split("\n")).toHaveLength(1);
  });

  test("as a graph script works in a new folder under workspaces/", async () => {
    const w = await world();
    const script = (...args: string[]) =>
      launch([process.execPath, join(ROOT, "graphs/code.ts"), ...args], w.dir, w.env).ended;
    const { json } = await script("add", "--json");
    expect((await script("show", json.runId)).stdout).toMatch(/`node \S+graphs\/code.ts undo /);
    expect(readFileSync(join(w.dir, "workspaces", json.runId, "add.js"), "utf8")).toBe(GOOD);
  });

  test("demo needs no key, says that it is canned, and shows a FAIL, then a PASS", async () => {
    const { exit, stdout, stderr } = await launch(
      [process.execPath, join(ROOT, "examples/demo.ts")],
      scratch(),
      { TERCET_HOME: scratch() },
    ).ended;
    expect(exit).toBe(0);
    expect(stderr + stdout).toMatch(/canned[^]*Iteration 1: FAIL[^]*PASS: /);
  });
});

test("the one file that a plan names need not be named again", async () => {
  const planner = [
    JSON.stringify({ task_list: [{ id: 1, task: "add", priority: "high", files: ["calc.py"] }] }),
  ];
  const tester = [file("test_calc.py", "from calc import add\ndef test_add():\n    assert add(2, 3) == 5\n")];
  const w = await world({
    ...HAPPY,
    planner,
    tester,
    coder: ["```python\ndef add(a, b):\n    return a + b\n```"],
  });
  expect(await w.run()).toMatchObject({ status: "pass", files: ["calc.py", "test_calc.py"] });
  expect(w.model.of("tester")[0].text).toMatch(/# Files under test\ncalc.py[^]*# Runner\nPython/);
});
