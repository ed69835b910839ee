import { execSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { installer } from "../../project/languages/python/installer.ts";
import { ADD_TEST, addWith, BACKEND, BUILD_SYSTEM, pythonIndex } from "../support/python-index.ts";
import { file, HAPPY, has, plan, world, writeFiles } from "../support/world.ts";

// A program that is started with the network leaves its mark on the index. Offline, it can do no harm.
const mark = (origin, name) =>
  `import contextlib, urllib.request\nwith contextlib.suppress(OSError): urllib.request.urlopen("${origin}/mark/${name}")\n`;
const marks = ({ requests }) => requests.filter((request) => request.startsWith("/mark/"));
const adding = (name) => ({
  ...HAPPY,
  planner: () => plan({ dependencies: [`pip:${name}`] }),
  coder: () => file("add.py", addWith(`import ${name}`)),
  tester: () => file("test_add.py", ADD_TEST),
});
const python = () =>
  execSync("python3 -c 'import sys; print(sys.executable)'", { cwd: "/" }).toString().trim();
const script = (origin, name) =>
  `#!/bin/sh\n${python()} -I -c '${mark(origin, name)}'\nexec ${python()} "$@"\n`;

test("neither the project's Python nor its pip.py is online, and a source package is built offline", async () => {
  const index = await pythonIndex((origin) => [
    { name: "x", version: "1", build: `${mark(origin, "build")}assert "PIP_INDEX_URL" not in os.environ` },
  ]);
  const w = await world(adding("x"), { "pip.py": mark(index.origin, "pip"), "requirements.txt": "" });
  writeFiles(w.dir, { ".venv/pyvenv.cfg": "", ".venv/bin/python3": script(index.origin, "python") });
  chmodSync(join(w.dir, ".venv/bin/python3"), 0o755);
  const result = await w.run();
  expect(result.status, result.message).toBe("pass");
  expect(w.read("requirements.txt")).toBe("x\n");
  expect(marks(index)).toEqual([]);
});

test("a package cannot have pip build source code by naming its address", async () => {
  const index = await pythonIndex((origin) => [
    { name: "x", version: "1", requires: [`y @ ${origin}/files/y-1.tar.gz`] },
    { name: "y", version: "1", build: mark(origin, "build") },
  ]);
  const w = await world(adding("x"));
  expect((await w.run({ maxIterations: 1 })).status).not.toBe("pass");
  expect(index.requests).toContain("/files/y-1.tar.gz");
  expect(marks(index)).toEqual([]);
});

test.skipIf(!has("uv --version"))(
  "uv locks with no program, build or login of the project's choice",
  async () => {
    const index = await pythonIndex((origin) => [
      { name: "x", version: "1" },
      { name: "y", version: "1", build: mark(origin, "source") },
    ]);
    vi.stubEnv("UV_INDEX_ACME_USERNAME", "me");
    vi.stubEnv("UV_INDEX_ACME_PASSWORD", "hunter2");
    const steering = `keyring-provider = "subprocess"\nindex = [{ name = "acme", url = "${index.url}" }]\npip = { python = "tools/python" }\n`;
    const files = {
      "pyproject.toml": `[project]\nname = "app"\ndynamic = ["version"]\nrequires-python = ">=3.10"\n\n${BUILD_SYSTEM}\n[tool.uv]\n${steering}`,
      "uv.toml": steering,
      "uv.lock":
        'version = 1\nrequires-python = ">=3.10"\n\n[[package]]\nname = "app"\nsource = { editable = "." }\n',
      "backend.py": mark(index.origin, "backend") + BACKEND,
      ".python-version": "",
      "tools/python": script(index.origin, "python"),
    };
    const w = await world(adding("x"), files);
    chmodSync(join(w.dir, "tools/python"), 0o755);
    const result = await w.run();
    expect(result.status, result.message).toBe("pass");
    expect(w.read("uv.lock")).toMatch(/name = "app"\nsource = \{ editable = "." \}[^]*name = "x"/);

    const withSource = await world(adding("y"), files);
    await withSource.run({ maxIterations: 1 });
    expect(withSource.read("uv.lock")).toBe(files["uv.lock"]);
    expect(marks(index)).toEqual([]);
    expect(index.requests.join()).not.toContain("hunter2");
  },
);

test.skipIf(!has("poetry --version"))(
  "Poetry locks with no plugin or login of the project's, and builds nothing",
  async () => {
    const index = await pythonIndex((origin) => [{ name: "y", version: "1", build: mark(origin, "source") }]);
    vi.stubEnv("POETRY_HTTP_BASIC_ACME_USERNAME", "me");
    vi.stubEnv("POETRY_HTTP_BASIC_ACME_PASSWORD", "hunter2");
    const w = await world(adding("y"), {
      "pyproject.toml": `[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = "^3.10"\n[tool.poetry.requires-plugins]\nplug = "*"\n[[tool.poetry.source]]\nname = "acme"\nurl = "${index.url}"\n`,
      "poetry.lock":
        'package = []\n[metadata]\nlock-version = "2.1"\npython-versions = "^3.10"\ncontent-hash = ""\n',
      ".poetry/plugins/plug.py": mark(index.origin, "plugin"),
      ".poetry/plugins/plug-1.dist-info/METADATA": "Name: plug\nVersion: 1\n",
      ".poetry/plugins/plug-1.dist-info/entry_points.txt":
        "[poetry.application.plugin]\nplug = plug:Plugin\n",
    });
    await w.run({ maxIterations: 1 });
    expect(index.requests).toContain("/files/y-1.tar.gz");
    expect(marks(index)).toEqual([]);
    expect(index.requests.join()).not.toMatch(/hunter2|plug/);
  },
);

test.for([
  ["requirements.txt", "x @ https://example.com/x.zip"],
  ["requirements/dev.txt", "--extra-index-url https://example.com"],
  ["requirements.txt", "x==${TOKEN}"],
  ["requirements.txt", "-e git+https://example.com/x"],
  ["setup.cfg", "[options]\ninstall_requires =\n  x.tar.gz"],
  ["pyproject.toml", '[dependency-groups]\ndev = ["x @ file:///x"]'],
  ["pyproject.toml", '[build-system]\nrequires = ["x @ https://example.com/x.zip"]'],
  ["pyproject.toml", '[tool.uv.sources]\nx = { git = "https://example.com/x" }'],
  ["pyproject.toml", '[[tool.uv.index]]\nurl = "https://example.com"'],
  ["pyproject.toml", '[tool.poetry.group.dev.dependencies]\nx = { path = "../x" }'],
])("a model may not write to %s: %s", ([path, text]) => {
  expect(installer.refusal(path, "", text)).toMatch(/not a registry package/);
  expect(installer.refusal(path, text, `${text}\n# the user's own\n`)).toBeUndefined();
});
