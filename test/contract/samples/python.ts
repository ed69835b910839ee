import { sh } from "../../support/world.ts";
import type { RunnerSample, SyntaxSample } from "./sample.ts";

const project = {
  files: { "add.py": "def add(a, b):\n    return a - b\n" },
  target: "add.py",
  path: (name) => `test_${name}.py`,
  source: (name, a, b) =>
    `import unittest\nfrom add import add\nclass T(unittest.TestCase):\n    def test_${name}(self):\n        self.assertEqual(add(${a}, ${b}), ${a + b})\n`,
};

export const DJANGO = {
  "manage.py":
    'import os, sys\nfrom django.core.management import execute_from_command_line\nos.environ["DJANGO_SETTINGS_MODULE"] = "settings"\nexecute_from_command_line(sys.argv)\n',
  "settings.py": 'SECRET_KEY = "x"\n',
};

export const runners: Record<string, RunnerSample> = {
  pytest: { ...project, needs: "cd / && python3 -m pytest --version" },
  django: {
    ...project,
    files: { ...project.files, ...DJANGO },
    needs: "python3 -m django --version",
    isSlow: true,
  },
  unittest: {
    ...project,
    needs: "python3 -c 'import venv'",
    setUp: sh("python3 -m venv --without-pip .venv"),
  },
};

export const syntax: SyntaxSample = {
  source: {
    path: "shop.py",
    text: `import os.path as p\nfrom . import a, b as c\n\n@cache\nasync def price(\n    item,\n) -> int:\n    """def fake(): 中"""\n    return 1\n\nclass Cart:\n    def total(self): return 2\n`,
    definitions: ["price", "Cart"],
    imports: ["os.path", "."],
  },
  hollow: { mark: "pass", count: 2 },
  test: {
    path: "test_shop.py",
    text: "# def test_old():\nclass TestCart:\n    async def test_total(self):\n        assert total()\ndef test_price():\n    pass\n",
    tests: ["test_total", "test_price"],
  },
};
