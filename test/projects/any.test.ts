import { execSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { makeComponents } from "../../project/languages/any/make.ts";
import { parseTap } from "../../project/languages/any/tap.ts";
import { viewOf } from "../../project/view.ts";
import { failuresCounted } from "../../verify/tally.ts";
import { expectToTellApart, JS } from "../support/slug.ts";
import { has, scratch, sh, writeFiles } from "../support/world.ts";

/** A script that runs the cases in test/cases, of which one is red from the start, and hands `report` the results. */
const suite = (report) => ({
  "package.json": JSON.stringify({ scripts: { test: "node tools/suite.js" } }),
  "test/cases/b.js": 'module.exports = ["accents", "Café", "cafe"];',
  "test/cases/c.js": 'module.exports = ["digits", "Top 10", "top-10"];',
  "tools/suite.js": `const fs = require("fs"), { slug } = require("../slug.js");
const all = fs.readdirSync("test/cases").map((file) => require("../test/cases/" + file)).map(([name, text, want]) => [name, slug(text) === want]);
${report};
process.exitCode = 1;\n`,
});

test.for([
  ["prints TAP", 'all.forEach(([name, ok], n) => console.log(`${ok ? "" : "not "}ok ${n + 1} ${name}`))'],
  [
    "writes JUnit XML",
    'fs.writeFileSync("out.xml", `<testsuite>${all.map(([name, ok]) => `<testcase name="${name}">${ok ? "" : "<failure/>"}</testcase>`).join("")}</testsuite>`)',
  ],
])("a red script that %s is read test by test", async ([, report]) => {
  const tests = { "test/cases/a.js": 'module.exports = ["c1 punctuation", "Hi, you!", "hi-you"];\n' };
  const { w } = await expectToTellApart({ files: suite(report), path: "slug.js", code: JS, tests });
  expect(w.files()).not.toHaveProperty(["out.xml"]);
});

test("a shell suite under make is run, although a red runner comes before it", async () => {
  const files = {
    Makefile: "test:\n\tnode --test\n\tsh tests/run.sh\n",
    "package.json": JSON.stringify({ scripts: { test: "node --test" } }),
    "old.test.js": 'require("node:test").test("old", () => { throw 1; });\n',
    "tests/run.sh": `[ $(node -p 'require("./slug.js").slug("Top 10")') = top-10 ]\n`,
  };
  await expectToTellApart({
    files,
    path: "slug.js",
    code: JS,
    tests: { "slug.test.js": JS.testers("./slug.js") },
  });
});

test.for([
  [{ Makefile: "all check: x\n\t./x\nx:\n\ttouch x\n" }, [". make check"]],
  [{ Makefile: "test := 1\nall:\n\ttrue\n", "test.c": "", "tests/kit/test/Makefile": "test:\n\t./x\n" }, []],
  [{ Makefile: "test:\n\t$(MAKE) -C a test\n", "a/Makefile": "test:\n\t./x\n" }, [". make test"]],
  [
    {
      Makefile: "C = cargo\ntest:\n\tcd api && $(C) test\n\t$(MAKE) -C cli test\n",
      "cli/Makefile": "test:\n\t./x\n",
    },
    ["cli make test"],
  ],
] as const)("the test targets of %j are %j", async ([files, expected]) => {
  const top = writeFiles(scratch(), files);
  for (const quote of ["directory '", "directory `"]) {
    const ask = async (line, dir) =>
      execSync(line, { cwd: join(top, dir), encoding: "utf8" }).replaceAll("directory '", quote);
    const view = viewOf({ files: Object.keys(files), text: (path) => files[path], ask });
    const found = await makeComponents(view);
    expect(found.map(({ dir, checks }) => `${dir} ${checks[0].command}`)).toEqual(expected);
  }
});

test("TAP is read with its subtests and directives, and other lines are not", () => {
  const output = `ok  \texample.com/pkg\t0.01s
TAP version 13
# Subtest: outer
    not ok 1 - inner # time=3ms
      ---
      stdout: |
        ok 7 - quoted
      ...
    1..1
not ok 1 - outer
ok 2 - later # SKIP no disk
# sums
ok 3 should be equal`;
  expect(parseTap(output).map(({ status, name }) => `${status} ${name}`)).toEqual([
    "fail outer > inner",
    "fail outer",
    "skip later",
    "pass sums > should be equal",
  ]);
});

test.for([
  ["Tests failed: 2\nTests passed: 349", 2],
  ["PASSED: 12\nFAILED: 0", 0],
  ["12 Tests 3 Failures 0 Ignored", 3],
  ["Passed: 9 Failed: 1", 1],
  ["== 4 passed, 1 failed ==\n== 7 passed, 2 failed ==", 3],
  ["login refused after 3 failed attempts\nconnect failed: 111", 0],
] as const)("%j counts %s failures", ([output, count]) => {
  expect(failuresCounted(output)).toBe(count);
});

test("a script that counts its failures and exits with 0 is believed by its count", async () => {
  const report = "console.log(`Tests failed: ${all.filter(([, ok]) => !ok).length}`); process.exit()";
  const { "test/cases/b.js": _, ...files } = suite(report);
  const tests = { "test/cases/a.js": 'module.exports = ["c1 punctuation", "Hi, you!", "hi-you"];\n' };
  await expectToTellApart({ files, path: "slug.js", code: JS, tests });
});

test.skipIf(!has("cc --version"))("build output that git does not ignore is built again", async () => {
  const code = (sum) => `int add(int a, int b) { return ${sum}; }\n`;
  const checks = (more) =>
    `int add(int, int);\nint main(void) {\n  if (add(5, 0) != 5) return 1;\n${more}  return 0;\n}\n`;
  await expectToTellApart({
    files: { Makefile: "test: run\n\t./run\nrun: add.o tests.c\n\t$(CC) -o $@ $^\n", "tests.c": checks("") },
    path: "add.c",
    code: { old: code("a - b"), right: code("a + b"), wrong: code("a * b") },
    tests: { "tests.c": checks("  if (add(2, 2) != 4) return 1;\n") },
    setUp: sh("make test"),
  });
});
