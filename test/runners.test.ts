import { execSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import {
  BAD,
  BUGGY,
  call,
  file,
  FIXING,
  GOOD,
  HAPPY,
  has,
  jsTest,
  plan,
  ROOT,
  world,
} from "./support/world.ts";

const POM = `<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version><scope>test</scope></dependency></dependencies></project>`;
const npmProject = (script) => ({
  "package.json": JSON.stringify({ scripts: { test: script } }),
  "add.js": BAD,
});
const globalTest = (name, a, b) =>
  `const { add } = require("./add.js");\nit("${name}", () => require("assert").equal(add(${a}, ${b}), ${a + b}));\n`;
const pythonTest = (name, a, b) =>
  `import unittest\nfrom add import add\nclass T(unittest.TestCase):\n    def test_${name}(self):\n        self.assertEqual(add(${a}, ${b}), ${a + b})\n`;
const python = {
  files: { "add.py": "def add(a, b):\n    return a - b\n" },
  path: (name) => `test_${name}.py`,
  source: pythonTest,
};
const javascript = { path: (name) => `${name}.test.js`, source: globalTest };
const linkModules = (dir) => symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"));
const sh = (line) => (cwd) => execSync(line, { cwd, stdio: "pipe" });

const PROJECTS = {
  pytest: { ...python, needs: "python3 -m pytest --version" },
  unittest: {
    ...python,
    needs: "python3 -c 'import venv'",
    setUp: sh("python3 -m venv --without-pip .venv"),
  },
  vitest: { ...javascript, files: npmProject("vitest run --globals"), setUp: linkModules },
  jest: {
    ...javascript,
    files: npmProject("jest"),
    setUp: sh("npm install --prefer-offline --ignore-scripts --no-audit --save-dev jest@29"),
  },
  mocha: {
    ...javascript,
    files: npmProject("mocha '*.test.js'"),
    setUp: sh("npm install --prefer-offline --ignore-scripts --no-audit --save-dev mocha@10"),
  },
  go: {
    needs: "go version",
    files: {
      "go.mod": "module app\n\ngo 1.18\n",
      "add.go": "package app\n\nfunc Add(a, b int) int { return a - b }\n",
    },
    path: (name) => `${name}_test.go`,
    source: (name, a, b) =>
      `package app\n\nimport "testing"\n\nfunc Test_${name}(t *testing.T) {\n\tif Add(${a}, ${b}) != ${a + b} {\n\t\tt.Fatal("wrong")\n\t}\n}\n`,
  },
  cargo: {
    needs: "cargo --version",
    files: {
      "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n',
      "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 { a - b }\n",
    },
    path: (name) => `tests/${name}.rs`,
    source: (name, a, b) => `#[test]\nfn ${name}() { assert_eq!(app::add(${a}, ${b}), ${a + b}); }\n`,
  },
  maven: {
    needs: "mvn --version",
    setUp: sh("mvn -B -q test"),
    files: {
      "pom.xml": POM,
      "src/main/java/Add.java":
        "public class Add {\n  public static int add(int a, int b) { return a - b; }\n}\n",
    },
    path: (name) => `src/test/java/${name}Test.java`,
    source: (name, a, b) =>
      `public class ${name}Test {\n  @org.junit.Test public void ${name}() { org.junit.Assert.assertEquals(${a + b}, Add.add(${a}, ${b})); }\n}\n`,
  },
};

describe("with each runner, a wrong fix fails by test name and a right one passes", () => {
  test.for(Object.keys(PROJECTS))("%s", async (runner, { skip }) => {
    const { needs = "true", files, path, source, setUp } = PROJECTS[runner];
    if (!has(needs)) skip(`\`${needs}\` fails on this machine`);
    const target = Object.keys(files)[1] ?? "add.py";
    const change = (old_text, new_text) => ({
      text: "DONE",
      ...call("edit_file", { path: target, old_text, new_text }),
    });
    const replies = {
      ...HAPPY,
      coder: [change("a - b", "a * b"), change("a * b", "a + b")],
      tester: [file(path("fresh"), source("fresh", 2, 2))],
    };
    const w = await world(replies, { ...files, [path("zero")]: source("zero", 5, 0) });
    setUp?.(w.dir);
    const result = await w.run();
    expect(result).toMatchObject({
      status: "pass",
      iterations: 2,
      files: [target, path("fresh")].sort((a, b) => (a < b ? -1 : 1)),
    });
    const [first, second] = (await w.events(result.runId, "evidence")).map(({ evidence }) => evidence);
    expect(first.failures).toMatchObject([{ kind: "regression", id: expect.stringMatching(/::.*zero$/) }]);
    expect(second).toMatchObject({
      passed: 2,
      checks: [{ runner }],
      witnesses: [expect.stringMatching(/::.*fresh$/)],
    });
  });
});

test("an editable install is tested as the candidate, not as the original", async () => {
  const w = await world(
    {
      ...HAPPY,
      planner: [plan({ goal_tests: ["test_sum"] })],
      coder: [file("lib/add.py", "def add(a, b):\n    return a + b\n")],
    },
    { "lib/add.py": python.files["add.py"], "tests/test_sum.py": pythonTest("sum", 1, 2) },
  );
  sh(
    'python3 -m venv --without-pip .venv && cd .venv/lib/*/site-packages && echo "$OLDPWD/lib" > editable.pth',
  )(w.dir);
  expect((await w.run()).status).toBe("pass");
});

test("the project's linter must not regress", async () => {
  const manifest = JSON.stringify({ scripts: { test: "node --test", lint: "! grep -n debugger add.js" } });
  const w = await world(
    { ...FIXING, coder: [file("add.js", `${GOOD}debugger;\n`), file("add.js", GOOD)] },
    { ...BUGGY, "package.json": manifest },
  );
  expect(await w.run()).toMatchObject({ status: "pass", iterations: 2 });
});

test.each([
  {
    "package.json": '{"dependencies":{"absent":"1"}}',
    "a.test.js": 'require("node:test");\nrequire("absent");\n',
  },
  { "requirements.txt": "absent==1\n", "test_a.py": "import absent\n" },
])("a dependency that is not installed is named before any model call %#", async (files) => {
  const w = await world(HAPPY, files);
  expect(await w.run()).toMatchObject({
    status: "error",
    message: expect.stringContaining("absent is not installed"),
    usage: { calls: 0 },
  });
});

test("a missing toolchain is named before any model call", async () => {
  const w = await world(HAPPY, { ...BUGGY, ...npmProject("jest") });
  expect(await w.run()).toMatchObject({
    status: "error",
    message: expect.stringMatching(/cannot start.*npm install/),
    usage: { calls: 0 },
  });
});

describe("a dependency that the plan declares is installed and recorded", () => {
  test("from npm, and never from a URL", async () => {
    const replies = {
      planner: [plan({ dependencies: ["npm:ms", "npm:http://127.0.0.1:1/x.tgz"] })],
      coder: [file("add.js", 'exports.add = (a, b) => require("ms")(a) + require("ms")(b);\n')],
      tester: [file("add.test.js", jsTest('test("c1", () => assert.equal(add("1s", "2s"), 3000));'))],
    };
    const w = await world({ ...HAPPY, ...replies });
    expect((await w.run()).status).toBe("pass");
    expect(Object.keys(JSON.parse(w.files()["package.json"]).dependencies)).toEqual(["ms"]);
  });

  test("from PyPI", async () => {
    const coder = [
      file("add.py", "import roman\ndef add(a, b):\n    return roman.fromRoman(roman.toRoman(a + b))\n"),
    ];
    const w = await world({
      ...HAPPY,
      planner: [plan({ dependencies: ["pip:roman"] })],
      coder,
      tester: [file("test_add.py", pythonTest("c1", 1, 2))],
    });
    expect((await w.run()).status).toBe("pass");
    expect(w.files()["requirements.txt"]).toBe("roman\n");
  });
});
