import { describe, expect, test } from "vitest";
import { JS, PY } from "../support/slug.ts";
import { commitAll, file, HAPPY, plan, world } from "../support/world.ts";

type Files = Record<string, string>;

interface Row {
  files: Files;
  tests: Files;
  planned?: string[];
  /** Each wrong change, with what the run must say of it. */
  wrong: [Files, RegExp][];
  right: Files;
}

const blocks = (files: Files) =>
  Object.entries(files)
    .map(([path, text]) => file(path, text))
    .join("\n");

/** In one folder: no wrong change gets PASS or changes anything, and then the right one gets PASS with no waiver. */
async function tellApart({ files, tests, planned, wrong, right }: Row) {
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
  const run = () => w.run({ requirement: "slug() must drop punctuation", maxIterations: 1 });
  for (const [change, says] of wrong) {
    answer = change;
    const { status, message } = await run();
    expect(message).toMatch(says);
    expect(status).toBeOneOf(["fail", "unverified"]);
    expect(w.files()).toEqual(files);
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
});
