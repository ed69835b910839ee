import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { python } from "../../project/languages/python/index.ts";
import { noSyntax } from "../../project/syntax.ts";
import { viewOf } from "../../project/view.ts";
import { DJANGO, runners } from "../contract/samples/python.ts";
import { expectToTellApart, PY } from "../support/slug.ts";
import { file, HAPPY, has, plan, ROOT, scratch, sh, SLOW, world, writeFiles } from "../support/world.ts";

const { files, source: pythonTest } = runners.pytest;

test("an editable install is tested as the candidate, not as the original", async () => {
  const w = await world(
    {
      ...HAPPY,
      planner: [plan({ goal_tests: ["test_sum"] })],
      coder: [file("lib/add.py", "def add(a, b):\n    return a + b\n")],
    },
    { "lib/add.py": files["add.py"], "tests/test_sum.py": pythonTest("sum", 1, 2) },
  );
  sh(
    'python3 -m venv --without-pip .venv && cd .venv/lib/*/site-packages && echo "$OLDPWD/lib" > editable.pth',
  )(w.dir);
  expect((await w.run()).status).toBe("pass");
});

test("a run's own packages do not hide the sitecustomize of the user's Python", () => {
  const dir = writeFiles(scratch(), {
    "ours/sitecustomize.py": readFileSync(join(ROOT, "project/languages/python/sitecustomize.py"), "utf8"),
    "theirs/sitecustomize.py": "print('theirs')",
    "packages/added.py": "print('added')",
  });
  const line = `TERCET_PYTHON_FOLDERS='["packages"]' PYTHONPATH=$PWD/ours:$PWD/theirs python3 -c 'import added' 2>&1`;
  expect(execSync(line, { cwd: dir }).toString()).toBe("theirs\nadded\n");
});

/** Only make is really asked. Every other program is taken to be installed, unless `lacks` matches the question. */
async function checksIn(project: Record<string, string>, lacks = /^$/) {
  const top = writeFiles(scratch(), project);
  const ask = async (line, dir) =>
    line.includes("make -n")
      ? execSync(line, { cwd: join(top, dir) }).toString()
      : lacks.test(line)
        ? undefined
        : "";
  const found = await python.components(
    viewOf({ files: Object.keys(project), text: (path) => project[path], ask }),
  );
  return found.flatMap(({ checks }) =>
    checks.map(({ command, dir, env, setup }) => ({ command, dir, env, setup })),
  );
}

describe("the project's own command", () => {
  const tests = { "tests/test_a.py": "", "examples/test_b.py": "" };
  test.for([
    [
      "tox.ini",
      "[testenv]\nsetenv =\n  MODE = test\n  py27: OLD = 1\n  FILE = {toxworkdir}/x\ncommands =\n  coverage run -m pytest \\\n    {posargs:tests}\n  coverage report\n",
      { command: "python3 -m pytest tests", env: { MODE: "test" } },
    ],
    [
      "pyproject.toml",
      '[tool.tox.env_run_base]\nset_env.MODE = "test"\ncommands = [["pytest", "-m", "not slow", { replace = "posargs", default = ["tests"] }]]',
      { command: "python3 -m pytest -m 'not slow' tests", env: { MODE: "test" } },
    ],
    [
      "tox.toml",
      '[env_run_base]\ncommands = [["pytest", "--log-file={work_dir}/log", { replace = "posargs", default = ["-n", { replace = "env", default = "2" }] }], ["pytest", "--junitxml", "{work_dir}/junit.xml", "tests"]]',
      { command: "python3 -m pytest -n 2" },
    ],
    [
      "pyproject.toml",
      '[tool.poe.tasks]\ntest = "python -m unittest discover -s tests"',
      { command: "python3 -m unittest discover -s tests" },
    ],
    [
      "Makefile",
      "RUN = uv run --with pytest\ntest: export MODE = $(CURDIR)/x\ntest:\n\tuv sync\n\truff check\n\tsh fixtures.sh\n\t$(RUN) pytest tests\n",
      { command: "python3 -m pytest tests", env: { MODE: "./x" }, setup: "(sh fixtures.sh)" },
    ],
    ["setup.cfg", "[tool:pytest]\ntestpaths = tests\n", { command: "python3 -m pytest" }],
    ["setup.py", "", { command: "python3 -m pytest --ignore=examples" }],
  ] as const)("is read from %s", async ([path, text, check]) => {
    expect(await checksIn({ ...tests, [path]: text })).toEqual([check]);
  });

  test("is one for each project, and none for a list of requirements or for documents", async () => {
    const lists = {
      "docs/requirements.txt": "",
      "docs/test_c.py": "",
      "tests/setup.cfg": "",
      "tools/requirements.txt": "",
    };
    const api = {
      "api/pyproject.toml":
        '[project]\nname = "api"\ndependencies = ["core"]\n[tool.uv.sources]\ncore = { workspace = true }',
      "api/tests.py": "",
      "core/pyproject.toml": '[project]\nname = "core"',
      "core/src/core.py": "",
    };
    expect(await checksIn({ "pyproject.toml": "", "tests/test_a.py": "", ...lists, ...api })).toEqual([
      { command: "python3 -m pytest --ignore=docs --ignore=api" },
      {
        dir: "api",
        command: expect.stringMatching(
          /^PYTHONPATH="\$PWD\/..\/core\/src:.*pytest -o 'python_files=.* tests.py'$/,
        ),
      },
    ]);
  });

  test("is none for another language's tooling that cannot load here", async () => {
    const project = { "go.mod": "", "tools/test_release.py": "import pytest" };
    expect(await checksIn(project, /python3/)).toEqual([]);
    expect(await checksIn(project)).toEqual([{ command: "python3 -m pytest" }]);
  });

  test("is known however a person starts it", () => {
    const runnerOf = (line) => python.runners.find((runner) => runner.starts(line.split(" ")))?.name;
    const lines = [
      ".venv/bin/pytest -q",
      "poetry run python -W error -m pytest",
      "python3.14 -m unittest -v",
      "./manage.py test",
      "python manage.py migrate",
      "pip install pytest",
    ];
    expect(lines.map(runnerOf)).toEqual(["pytest", "pytest", "unittest", "django", undefined, undefined]);
  });
});

test.for([
  ["setup.cfg", "[metadata]\nversion = 1\n[tool:pytest]\naddopts =\n  -q\n  --strict", "= 1", "--strict"],
  ["tox.ini", "[testenv]\ndeps = one\ncommands = pytest tests", "one", "tests"],
  ["pyproject.toml", '[project]\nversion = "1"\n[tool.coverage.report]\nfail_under = 90', '"1', "90"],
])("in %s, only a change to how tests run is one", ([path, text, harmless, telling]) => {
  const after = (part) => python.testSettings(path, text.replace(part, `${part}0`), noSyntax());
  const before = python.testSettings(path, text, noSyntax());
  expect(after(harmless)).toEqual(before);
  expect(after(telling)).not.toEqual(before);
});

test.skipIf(!has("python3 -m django --version"))("Django's tests.py is run", () =>
  expectToTellApart({
    files: { ...DJANGO, "blog/__init__.py": "", "blog/tests.py": PY.users("blog.text") },
    path: "blog/text.py",
    code: PY,
    tests: { "blog/test_slug.py": PY.testers("blog.text") },
  }),
);

const SUBTESTS = `import unittest
from blog import text

class Slug(unittest.TestCase):
    def test_rows(self):
        for given, slug in [("Café", "cafe"), ("Top 10", "top-10")]:
            with self.subTest(given):
                self.assertEqual(text.tidy(given), slug)

    @unittest.skipUnless(hasattr(text, "slug"), "not yet")
    def test_wakes(self):
        self.assertEqual(text.slug("Top 10"), "top-10")
`;
const withTidy = (code) => `${code}\n\ntidy = slug\n`;
const TIDY = {
  old: PY.old.replace("def slug", "def tidy"),
  right: withTidy(PY.right),
  wrong: withTidy(PY.wrong),
};
const failuresOf = async ({ w, wrong }) => (await w.events(wrong.runId, "evidence"))[0].evidence.failures;

test("unittest, in a src layout below the top: a red test's new subtest and a test that wakes up both count", async () => {
  const done = await expectToTellApart({
    files: {
      "server/pyproject.toml": "",
      "server/Makefile": "test:\n\tPYTHONPATH=src python -m unittest discover -s tests\n",
      "server/src/blog/__init__.py": "",
      "server/tests/test_blog.py": SUBTESTS,
    },
    path: "server/src/blog/text.py",
    code: TIDY,
    tests: { "server/tests/test_new.py": PY.testers("blog.text") },
  });
  expect((await failuresOf(done)).map(({ id }) => id)).toEqual(
    ["rows", "wakes"].map((name) => `server/tests/test_blog.py::Slug::test_${name}`),
  );
});

test.skipIf(!has("python3 -c 'import pytest_cov'"))(
  "pytest, with tox's paths and variables, colour, a threshold, subtests and an expected failure",
  async () => {
    const done = await expectToTellApart({
      files: {
        "tox.ini":
          "[testenv]\nsetenv = MODE = test\ncommands = pytest tests\n[pytest]\naddopts = -p no:legacypath --color=yes --cov=blog --cov-fail-under=100\n",
        "blog/__init__.py": "",
        "blog/mode.py": "import os\n\ndef mode():\n    return os.environ['MODE']\n",
        "docs/test_never.py": "raise SystemExit",
        "tests/test_blog.py": SUBTESTS,
        "tests/test_more.py": `import pytest\nfrom blog import mode, text\n\ndef test_mode():\n    assert mode.mode() == "test"\n\n@pytest.mark.xfail(raises=AttributeError)\ndef test_stub():\n    assert text.slug("Top 10") == "top-10"\n`,
      },
      path: "blog/text.py",
      code: TIDY,
      tests: { "tests/test_new.py": PY.testers("blog.text") },
    });
    const failures = await failuresOf(done);
    expect(failures.map(({ id }) => id.split("::").at(-1))).toEqual(["test_rows", "test_wakes", "test_stub"]);
    expect(JSON.stringify(failures)).not.toMatch(/\[\d+m/);
    expect((await done.w.events(done.right.runId, "evidence"))[0].evidence.oldFailures).toEqual([
      "tests/test_blog.py::Slug::test_rows",
    ]);
  },
);

test.skipIf(!has("mypy --version"))("mypy checks the files that its settings name", SLOW, async () => {
  const typed = (type) => `def add(a: int, b: int) -> ${type}:\n    return a + b\n`;
  const w = await world(
    {
      ...HAPPY,
      planner: [plan({ goal_tests: ["test_sum"] })],
      coder: [file("src/add.py", typed("str")), file("src/add.py", typed("int"))],
    },
    {
      "pyproject.toml": '[tool.mypy]\nfiles = ["src"]\n',
      "src/add.py": files["add.py"],
      "docs/conf.py": "",
      "tests/conf.py": "",
      "tests/test_sum.py": pythonTest("sum", 1, 2),
    },
  );
  expect(await w.run()).toMatchObject({ status: "pass", iterations: 2 });
  expect(w.model.of("coder")[1].text).toContain("Incompatible return value");
});

test("a test of a module that is yet to be written does not stop the run", async () => {
  const w = await world(
    {
      planner: () => plan({ goal_tests: ["test_sums.py"] }),
      coder: () => file("totals.py", "def add(a, b):\n    return a + b\n"),
      reviewer: HAPPY.reviewer,
    },
    {
      "test_sums.py":
        "import unittest\nfrom totals import add\n\nclass Sums(unittest.TestCase):\n    def test_adds(self):\n        self.assertEqual(add(2, 3), 5)\n",
    },
  );
  const { status, message } = await w.run();
  expect(status, message).toBe("pass");
});
