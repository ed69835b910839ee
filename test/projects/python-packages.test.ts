/** @module-tag slow */
import { exec } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { ADD_TEST, addWith, BACKEND, BUILD_SYSTEM, pythonIndex } from "../support/python-index.ts";
import { file, HAPPY, has, plan, readTree, scratch, sh, world } from "../support/world.ts";

const run = (line, cwd) => promisify(exec)(line, { cwd });
const project = (...dependencies) =>
  `[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\ndependencies = ${JSON.stringify(dependencies)}\n`;
const testOf = (body) =>
  `import unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        ${body}\n`;
const tester = () => file("test_add.py", ADD_TEST);
const RELEASES = [
  { name: "a", version: "1", code: "def old(): pass" },
  { name: "a", version: "2" },
  { name: "b", version: "1", requires: ["a"] },
  { name: "c", version: "1", requires: ["a>=2"] },
];

test("an upgrade is tested on the new version, and an import must be declared, as it can be mid-run", async () => {
  const index = await pythonIndex(() => [...RELEASES, { name: "stray", version: "1" }]);
  const coder = [
    file("add.py", addWith("import a")) + file("pyproject.toml", project("a==2")),
    file("add.py", addWith("import stray")) + file("pyproject.toml", project("a==1")),
    file("add.py", addWith("import b")) + file("pyproject.toml", project("a==1", "b")),
  ];
  const w = await world(
    { ...HAPPY, coder, tester },
    { "pyproject.toml": project("a==1"), "test_a.py": testOf("import a; a.old()") },
  );
  index.venv(w.dir, "a-1", "stray-1");
  const installed = readTree(join(w.dir, ".venv/lib"));
  const result = await w.run();
  expect(result, result.message).toMatchObject({ status: "pass", iterations: 3 });
  expect(w.model.of("coder")[1].text).toContain("has no attribute 'old'");
  expect(w.model.of("coder")[2].text).toContain("add.py imports stray, which no manifest declares");
  expect(readTree(join(w.dir, ".venv/lib"))).toEqual(installed);
});

test("a planned package keeps the installed versions, and a conflict with a pin is known before any code", async () => {
  const index = await pythonIndex(() => RELEASES);
  const w = await world(
    {
      ...HAPPY,
      planner: [plan({ dependencies: ["pip:b", "pip:c"] })],
      coder: [file("add.py", addWith("import b"))],
      tester,
    },
    { "requirements.txt": "a==1\n", "test_a.py": testOf("import a; a.old()") },
  );
  index.venv(w.dir, "a-1");
  const result = await w.run();
  expect(result.status, result.message).toBe("pass");
  expect(w.read("requirements.txt")).toBe("a==1\nb\n");
  expect(w.model.of("coder")[0].text).toMatch(/pip:c could not be installed[^]*conflict/);
});

const adding = {
  ...HAPPY,
  planner: [plan({ dependencies: ["pip:b"] })],
  coder: [file("add.py", addWith("import b"))],
  tester,
};

test.skipIf(!has("uv --version"))(
  "uv.lock gains the new package and keeps its pins, in a fresh clone",

  async () => {
    await pythonIndex(() => RELEASES);
    const w = await world(adding, {
      "pyproject.toml": project("a"),
      "test_a.py": testOf("import a; a.old()"),
    });
    await run("uv lock --upgrade-package a==1", w.dir);
    const result = await w.run();
    expect(result, result.message).toMatchObject({
      status: "pass",
      files: expect.arrayContaining(["pyproject.toml", "uv.lock"]),
    });
    await run("uv sync --locked && .venv/bin/python -c 'import a, b; a.old()'", w.dir);
  },
);

test.skipIf(!has("poetry --version"))("poetry.lock gains the new package", async () => {
  const { url } = await pythonIndex(() => RELEASES);
  vi.stubEnv("POETRY_CACHE_DIR", scratch());
  const w = await world(adding, {
    "pyproject.toml": `[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = "^3.10"\na = "^1"\n[[tool.poetry.source]]\nname = "own"\nurl = "${url}"\n`,
    "poetry.lock":
      'package = []\n[metadata]\nlock-version = "2.1"\npython-versions = "^3.10"\ncontent-hash = ""\n',
    "test_a.py": testOf("import a; a.old()"),
  });
  const result = await w.run();
  expect(result.status, result.message).toBe("pass");
  expect(w.read("poetry.lock")).toContain('name = "b"');
  await run("poetry check --lock", w.dir);
});

test("a fresh clone gets what each project's tests need, and its own metadata", async () => {
  const index = await pythonIndex(() => [
    ...RELEASES,
    ...["d", "e", "f", "docs"].map((name) => ({ name, version: "1" })),
  ]);
  const w = await world(
    { ...HAPPY, coder: [file("add.py", addWith(""))], tester },
    {
      "pyproject.toml": `${project("a<2", 'absent; python_version < "3"')}[project.optional-dependencies]\ntest = ["d"]\ndocs = ["docs"]\n[dependency-groups]\ntests = [{ include-group = "base2" }]\nbase2 = ["e"]\n${BUILD_SYSTEM}`,
      "backend.py": BACKEND,
      "release.json": JSON.stringify({
        name: "app",
        version: "7",
        build: "open('_version.py', 'w').write('V = 7')",
      }),
      "test_all.py": testOf(
        "import a, d, e, _version, importlib.metadata as m; a.old(); assert m.version('app') == '7'",
      ),
      "other/pyproject.toml": "",
      "other/requirements.txt": "a==2\n",
      "other/requirements-dev.txt": "-r requirements.txt\nf  # for tests\n",
      "other/test_other.py": testOf("import a, f; assert a.VERSION == '2'"),
    },
  );
  index.venv(w.dir);
  const result = await w.run();
  expect(result, result.message).toMatchObject({ status: "pass", files: ["add.py", "test_add.py"] });
  expect((await w.events(result.runId, "evidence"))[0].evidence).toMatchObject({
    oldFailures: [],
    waivers: [],
  });
  expect(index.requests.join()).not.toMatch(/docs|absent/);
});

test.skipIf(!has("uv --version"))(
  "uv installs where Python has no pip, into an active environment behind a link",
  async () => {
    const index = await pythonIndex(() => RELEASES);
    const folder = scratch();
    symlinkSync(
      sh("python3 -c 'import sys; print(sys.base_prefix)'")(folder).trim(),
      join(folder, "current"),
    );
    index.venv(folder, "a-1");
    sh("rm .venv/bin/python* && ln -s $PWD/current/bin/python3 .venv/bin/python3")(folder);
    vi.stubEnv("PATH", `${folder}/.venv/bin:${process.env.PATH}`);
    const w = await world(adding, {
      "test_a.py": testOf(`import a, sys; a.old(); assert sys.prefix == "${folder}/.venv"`),
    });
    const result = await w.run();
    expect(result.status, result.message).toBe("pass");
    expect((await w.events(result.runId, "evidence"))[0].evidence.oldFailures).toEqual([]);
  },
);

test("a Python that uv made is used with its .venv, and a project that needs pytest gets it", async () => {
  const home = scratch();
  const prefix = join(home, ".local/share/uv/python/cpython-3");
  const base = sh("python3 -c 'import sys; print(sys.base_prefix)'")(home).trim();
  sh(`mkdir -p ${prefix}/bin && cp -L ${base}/bin/python3 ${prefix}/bin && ln -s ${base}/lib ${prefix}/lib`)(
    home,
  );
  vi.stubEnv("HOME", home);
  onTestFinished(() => void vi.unstubAllEnvs());
  const check = `import pytest, sys\ndef test_python():\n    assert sys.base_prefix == "${prefix}" and sys.prefix.endswith(".venv")\n`;
  const w = await world(
    { ...HAPPY, coder: [file("add.py", addWith(""))], tester },
    { "pyproject.toml": project(), "test_python.py": check },
  );
  sh(`${prefix}/bin/python3 -m venv --without-pip .venv`)(w.dir);
  const result = await w.run();
  expect(result.status, result.message).toBe("pass");
  const [{ evidence }] = await w.events(result.runId, "evidence");
  expect(evidence).toMatchObject({ checks: [{ runner: "pytest" }], oldFailures: [] });
});
