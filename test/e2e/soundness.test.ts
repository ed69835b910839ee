import { describe, expect, test } from "vitest";
import { crate, goTestFile } from "../support/compiled.ts";
import { JS, PY } from "../support/slug.ts";
import { commitAll, file, HAPPY, has, plan, SLOW, world, writeFiles } from "../support/world.ts";

type Files = Record<string, string>;

interface Row {
  files: Files;
  tests: Files;
  planned?: string[];
  /** Each wrong change, with what the run must say of it. */
  wrong: [Files, RegExp][];
  right: Files;
  setUp?: (dir: string) => unknown;
}

const blocks = (files: Files) =>
  Object.entries(files)
    .map(([path, text]) => file(path, text))
    .join("\n");

/** In one folder: no wrong change gets PASS or changes anything, and then the right one gets PASS with no waiver. */
async function tellApart({ files, tests, planned, wrong, right, setUp }: Row) {
  let answer = right;
  const task = { id: 1, task: "drop punctuation", files: planned ?? Object.keys(right) };
  const w = await world(
    {
      ...HAPPY,
      planner: () => plan({ task_list: [task] }),
      coder: () => blocks(answer),
      tester: () => blocks(tests),
    },
    files,
  );
  commitAll(w.dir);
  setUp?.(w.dir);
  const untouched = w.files();
  const run = () => w.run({ requirement: "slug() must drop punctuation", maxIterations: 1 });
  for (const [change, says] of wrong) {
    answer = change;
    const { status, message } = await run();
    expect(message).toMatch(says);
    expect(status).toBeOneOf(["fail", "unverified"]);
    expect(w.files()).toEqual(untouched);
  }
  answer = right;
  const { status, message } = await run();
  expect(status, message).toBe("pass");
  expect(w.files()).toMatchObject(right);
  return w;
}

const MEAN = "exports.mean = 1;\n";
const JS_TESTS = { "test/new.test.js": JS.testers("../src/slug.js") };

describe("changed files parse, and they and their importers load", () => {
  test("an importer that no test loads, a data file, and a file that git ignores", () =>
    tellApart({
      files: {
        ".gitignore": "lib/\n",
        "test/samples.js": 'exports.folder = "samples";\n',
        "src/slug.js": JS.old + MEAN,
        "src/report.js": 'const { mean } = require("./slug");\nconsole.log(mean);\n',
        "labels.json": '{ "a": 1 }\n',
      },
      tests: JS_TESTS,
      planned: ["src/slug.js"],
      wrong: [
        [
          { "src/slug.js": `${JS.right}exports.average = 1;\nconst mean = 1;\n` },
          /report\.js[^]*mean from \.\/slug/,
        ],
        [
          { "src/slug.js": JS.right + MEAN, "labels.json": '{ "a": 1 "b": 2 }\n' },
          /labels\.json[^]*does not parse/,
        ],
        [
          {
            "src/slug.js": `exports.slug = require("./lib/word.js").slug;\n${MEAN}`,
            "src/lib/word.js": JS.right,
          },
          /src\/lib\/word\.js[^]*git ignores it/,
        ],
      ],
      right: {
        ".gitignore": "lib/\n!src/lib/\n",
        "src/slug.js": `exports.slug = require("./lib/word.js").slug;\n${MEAN}`,
        "src/lib/word.js": JS.right,
        "labels.json": '{ "a": 1, "b": 2 }\n',
        "samples/cut.json": "{\n",
      },
    }));

  test("an entry point, and a file of the plan", () => {
    const cli =
      'import sys\n\nfrom words import slug\n\nif __name__ == "__main__":\n    print(slug(sys.argv[1]))\n';
    const runsIt = `${PY.testers("words")}\n    def test_c1_command(self):\n        import os, subprocess, sys\n        if os.path.exists("cli.py") and '__":' in open("cli.py").read():\n            self.assertEqual(subprocess.check_output([sys.executable, "cli.py", "A!"]), b"a\\n")\n`;
    return tellApart({
      files: { "words.py": PY.old },
      tests: { "test_new.py": runsIt },
      wrong: [
        [
          { "words.py": PY.right, "cli.py": cli.replace('":', '"') },
          /cli\.py[^]*does not parse[^]*expected ':'/,
        ],
        [{ "words.py": PY.right }, /cli\.py is in the plan, but was not written/],
      ],
      right: { "words.py": PY.right, "cli.py": cli },
    });
  });

  test("a committed build, and a package that no manifest names", async () => {
    const scripts = { build: "cp src/slug.js dist/slug.js", test: "node --test" };
    const w = await tellApart({
      files: {
        ".gitignore": "node_modules\n",
        "package.json": JSON.stringify({ name: "site", scripts }),
        "src/slug.js": JS.old,
        "dist/slug.js": JS.old,
        "test/slug.test.js": JS.users("../dist/slug.js"),
      },
      setUp: (dir) =>
        writeFiles(dir, {
          "node_modules/stray/package.json": '{"version":"1.0.0"}',
          "node_modules/stray/index.js": "",
        }),
      tests: JS_TESTS,
      wrong: [
        [{ "src/slug.js": JS.wrong }, /keeps digits is broken/],
        [{ "src/slug.js": `require("stray");\n${JS.right}` }, /stray, which no manifest declares/],
      ],
      right: { "src/slug.js": JS.right },
    });
    expect(w.read("dist/slug.js")).toBe(JS.right);
  });

  test.runIf(has("go version"))("a Go module with no tests", SLOW, () => {
    const app = (name, n) => `package app\n\nfunc N() int { return ${n} }\n\nfunc ${name}() {}\n`;
    return tellApart({
      files: {
        "go.mod": "module example.com/app\n\ngo 1.27\n",
        "app.go": app("Old", 1),
        "tool/go.mod":
          "module example.com/tool\n\ngo 1.27\n\nrequire example.com/app v0.0.0\n\nreplace example.com/app => ../\n",
        "tool/main.go": 'package main\n\nimport "example.com/app"\n\nfunc main() { app.Old() }\n',
      },
      tests: { "app_test.go": goTestFile("C1", "N() == 2") },
      wrong: [
        [{ "app.go": app("New", 2) }, /undefined: app\.Old/],
        [
          { "app.go": app("Old", 2), "app_windows.go": "package app\n\nfunc {\n" },
          /app_windows\.go[^]*does not parse/,
        ],
      ],
      right: { "app.go": app("Old", 2) },
    });
  });

  test.runIf(has("cargo -V && rustfmt -V"))("a Rust benchmark", SLOW, () => {
    const lib = (name, n) => `pub fn n() -> u8 { ${n} }\npub fn ${name}() {}\n`;
    return tellApart({
      files: {
        ".gitignore": "Cargo.lock\n",
        "Cargo.toml": crate("app", '[[bench]]\nname = "speed"\nharness = false\n'),
        "src/lib.rs": lib("old", 1),
        "benches/speed.rs": "fn main() { app::old() }\n",
        "tests/old.rs": "#[test]\nfn runs() { assert!(app::n() > 0) }\n",
      },
      tests: { "tests/new.rs": "#[test]\nfn c1() { assert_eq!(app::n(), 2) }\n" },
      wrong: [
        [{ "src/lib.rs": lib("new", 2) }, /cargo build/],
        [{ "src/lib.rs": lib("old", 2), "src/windows.rs": "fn a( {\n" }, /windows\.rs[^]*does not parse/],
      ],
      right: { "src/lib.rs": lib("old", 2) },
    });
  });
});

describe("the user's tests are run as they were", () => {
  test.runIf(has("python3 -m pytest --version"))("with their own fixtures, and whatever their ids", () => {
    const fixture = (slug) => `import pytest\n\n\n@pytest.fixture\ndef expected():\n    return "${slug}"\n`;
    const users = `import random\n\nimport pytest\n\nfrom words import slug\n\n\n@pytest.mark.parametrize("n", random.sample(range(10**6), 2))\ndef test_digits(n, expected):\n    assert slug(f"Top {n}") == expected.format(n)\n`;
    return tellApart({
      files: { "words.py": PY.old, "conftest.py": fixture("top-{}"), "tests/test_words.py": users },
      tests: { "tests/test_new.py": PY.testers("words") },
      wrong: [
        [{ "words.py": PY.wrong }, /test_digits/],
        [{ "words.py": PY.wrong, "conftest.py": fixture("top") }, / conftest\.py: the change/],
        [
          { "words.py": PY.wrong, "tests/conftest.py": fixture("top") },
          /tests\/conftest\.py: the change adds a file/,
        ],
      ],
      right: { "words.py": PY.right, "tests/conftest.py": fixture("").replace("expected", "other") },
    });
  });

  const node =
    'const { test } = require("node:test");\nconst assert = require("node:assert");\nconst { slug } = require("../src/slug.js");\n';

  test("with the golden files that they read, and the product's own data as it is now", () => {
    const reading = (key) =>
      `exports.slug = (text) => text.toLowerCase().match(RegExp(require("./word.json").${key}.source, "g")).join("-");\n`;
    const word = (key, source) => JSON.stringify({ [key]: { source } }) + "\n";
    return tellApart({
      files: {
        "src/slug.js": reading("old"),
        "src/word.json": word("old", "\\S+"),
        "src/layout.js": 'exports.side = "top";\n',
        "golden/top.txt": "top-10\n",
        "scripts/renew.js": 'require("node:fs").writeFileSync("golden/top.txt", "");\n',
        "test/slug.test.js": `${node}require("../src/word.json");\nconst name = "top";\ntest("golden", () => assert.equal(slug("Top 10") + "\\n", require("node:fs").readFileSync(\`golden/\${name}.txt\`, "utf8")));\n`,
      },
      tests: JS_TESTS,
      wrong: [
        [
          {
            "src/slug.js": reading("now"),
            "src/word.json": word("now", "[a-z]+"),
            "golden/top.txt": "top\n",
          },
          /golden\/top\.txt: the change edits a fixture/,
        ],
      ],
      right: { "src/slug.js": reading("now"), "src/word.json": word("now", "[a-z0-9]+") },
    });
  });

  test.each([
    [
      "in one test",
      'test("all", () => cases.forEach(([text, to]) => assert.equal(slug(text), to)));',
      /edits a fixture/,
    ],
    [
      "as a test each",
      "for (const [text, to] of cases) test(text, () => assert.equal(slug(text), to));",
      /slug\.rows\.js/,
    ],
  ])("with every case of a table, %s", async (_, loop, says) => {
    const table = (...rows) => `module.exports = ${JSON.stringify([["A b", "a-b"], ...rows])};\n`;
    await tellApart({
      files: {
        "src/slug.js": JS.old,
        "src/slug.rows.js": table(["Top 10", "top-10"]),
        "test/slug.test.js": `${node}const cases = require("../src/slug.rows");\n${loop}\n`,
      },
      tests: JS_TESTS,
      wrong: [[{ "src/slug.js": JS.wrong, "src/slug.rows.js": table() }, says]],
      right: { "src/slug.js": JS.right, "src/slug.rows.js": table(["Top 10", "top-10"], ["A!", "a"]) },
    });
  });

  test("though a test is named after the code, its file grows, and the source is in src/fixtures/", () => {
    const users = `${node.replace("{ slug }", "{ slug, DAYS }").replace("src/", "src/fixtures/")}test(\`is late after \${DAYS} days\`, () => assert.ok(DAYS));\n`;
    return tellApart({
      files: {
        "src/fixtures/slug.js": `${JS.old}exports.DAYS = 14;\n`,
        "test/a.test.js": users,
        "test/b.test.js": users,
      },
      tests: { "test/b.test.js": `${users}test("c1", () => assert.equal(slug("Hi, you!"), "hi-you"));\n` },
      wrong: [],
      right: { "src/fixtures/slug.js": `${JS.right}exports.DAYS = 30;\n` },
    });
  });
});

test("a snippet with no path replaces no file", async () => {
  const whole = (code) =>
    `"""Filters."""\n\n${code.replace("\n\n\n", "\n\nFILTERS = {}\n\n\n")}\n\nFILTERS["slug"] = slug\n`;
  const w = await world(
    {
      ...HAPPY,
      planner: [plan({ task_list: [{ id: 1, task: "drop punctuation", files: ["words.py"] }] })],
      coder: [`\`\`\`python\n${PY.right}\`\`\``, file("words.py", whole(PY.right))],
      tester: [file("test_new.py", PY.testers("words"))],
    },
    { "words.py": whole(PY.old) },
  );
  expect(await w.run({ requirement: "slug() must drop punctuation" })).toMatchObject({
    status: "pass",
    iterations: 1,
  });
  expect(w.read("words.py")).toBe(whole(PY.right));
});
