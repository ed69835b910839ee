import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { ROOT, sh } from "../../support/world.ts";
import { DJANGO } from "./python.ts";

/** A project whose tests pass. Each line of code in a measured file says in a comment whether it ran. */
export interface MeasuredSample {
  files: Record<string, string>;
  runner: string;
  command: string;
  setup?: string;
  /** Files that are asked for, of which the job cannot tell. */
  absent?: string[];
  needs?: string;
  isSlow?: boolean;
  sandbox?: boolean;
  setUp?: (dir: string) => unknown;
}

const PYTHON = {
  "shop.py": `"""Prices, in 元."""
import functools  # ran


def price(n):  # ran
    """Twice."""
    if (  # ran
        n < 0
    ):
        raise ValueError(n)  # missed

    # A comment.
    return sorted([], key=lambda x: x) or n * 2  # ran


def unused():  # ran
    return 1  # missed


def short(): return 1  # missed
def threaded(): return 2  # ran
`,
  "never.py": "import os  # missed\n",
  "cli.py": `import os, sys  # ran
print(sorted(set(os.environ) - {"LC_CTYPE"}), flush=True)  # ran
os.kill(os.getpid(), 9)  # ran
sys.exit()  # missed
`,
  "test_shop.py": `import subprocess, sys, threading, unittest
from unittest import mock
import shop
class T(unittest.TestCase):
    def test_price(self):
        with mock.patch("os.write"), mock.patch("builtins.open"):
            self.assertEqual(shop.price(2), 4)
        thread = threading.Thread(target=shop.threaded)
        thread.start()
        thread.join()
        self.assertEqual(subprocess.run([sys.executable, "cli.py"], env={}, capture_output=True).stdout, b"[]\\n")
`,
};
const unittest = { files: PYTHON, runner: "unittest", command: "python3 -m unittest" };
const pytest = { files: PYTHON, runner: "pytest", command: "pytest" };
const OLD_PYTHON = "/usr/bin/python3";

const SHOP = `const unused = (n) => n + 1; // missed
// Prices, in 元 and 💴.
function price(n) { // ran
  if (n < 0) { // ran
    throw new Error("negative"); // missed
  }

  return [].map((x) => x).length + n * 2; // ran
}
const later = (n) => { // ran
  return () => // missed
    n; // missed
};
const curried = (a) => // ran
  (b) => // ran
    a + b; // missed
`;
const CHILDREN = {
  "never.js": "console.log(1); // missed\n",
  "cli.cjs": "console.log(process.env.NODE_OPTIONS?.length ?? 0); // ran\n",
  "server.cjs": `setInterval(() => { // ran
  process.exit(1); // missed
}, 1e6);
console.log("up"); // ran
`,
};
const BODY = `async () => {
  assert.equal(shop.price(2), 4);
  shop.curried(1);
  assert.equal(String(children.execFileSync(process.execPath, ["cli.cjs"], { env: {} })), "0\\n");
  const server = children.spawn(process.execPath, ["server.cjs"]);
  await new Promise((up) => server.stdout.once("data", up));
  server.kill("SIGKILL");
}`;
const commonJs = (header = "", body = BODY) => ({
  ...CHILDREN,
  "package.json": "{}",
  "shop.js": `${SHOP}module.exports = { price, unused, later, curried }; // ran\n`,
  "shop.test.js": `${header}const [assert, children, shop] = [require("assert"), require("child_process"), require("./shop.js")];\nit("price", ${body});\n`,
});
const typeScript = (header = "", from = "./shop.ts") => ({
  ...CHILDREN,
  "package.json": '{ "type": "module" }',
  "shop.ts": `${SHOP.replaceAll("(n)", "(n: number)").replace(/^(const|function)/gm, "export $1")}export interface Item {\n  n: number;\n}\n`,
  "shop.test.js": `${header}import assert from "assert";\nimport children from "child_process";\nimport * as shop from "${from}";\nit("price", ${BODY});\n`,
});
const NODE_TEST = 'import { it } from "node:test";\n';
const ours = (dir: string) => symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"));
const install = (names: string) => sh(`npm install --prefer-offline --ignore-scripts --no-audit -D ${names}`);
const node = { runner: "node:test", command: "node --test" };
const vitest = { files: typeScript(), runner: "vitest", setUp: ours };
const jest = { files: commonJs(), runner: "jest", setUp: install("jest") };
const mocha = { files: commonJs(), runner: "mocha" };
const bundled = (flags: string) => ({
  ...node,
  files: typeScript(NODE_TEST, "./dist/shop.js"),
  setup: `esbuild shop.ts --bundle --format=esm --outdir=dist ${flags}`,
  setUp: ours,
});

const GO = {
  "go.mod": "module app\n\ngo 1.12\n",
  "shop/shop.go": `// Package shop has prices, in 元.
package shop

type pricer interface{ price(n int) int }
type twice struct{}

var Early = pricer(twice{}).price(1)

func (twice) price(n int) int {
	if n < 0 { // ran
		panic("negative") // missed
	}
again: // ran
	for range []int{1} {
		switch m := n; { // ran
		case m > 5:
			continue again // missed
		}
	}
	return n * 2 // ran
}

func Unused() int { return 1 } // missed

func Fails(none []int) {
	_ = none[0] // ran
	Unused()    // missed
}
`,
  "never/never.go": "package never\n\nfunc Never() {\n\tprintln() // missed\n}\n",
  "cli/main.go": `package main

import "syscall"

func main() {
	print("up")                       // ran
	syscall.Kill(syscall.Getpid(), 9) // ran
	select {}                         // missed
}
`,
  "app_test.go": `package app

import ("app/shop"; "os/exec"; "testing")

func TestShop(t *testing.T) {
	program := t.TempDir() + "/cli"
	exec.Command("go", "build", "-o", program, "./cli").Run()
	cli := exec.Command(program)
	cli.Env = []string{}
	if said, _ := cli.CombinedOutput(); string(said) != "up" || shop.Early != 2 {
		t.Fatal(string(said))
	}
	defer func() { recover() }()
	shop.Fails(nil)
}
`,
};

const C = {
  "shop.h": "static inline int spare(void) { return 1; } // missed\nint price(int n);\n",
  "shop.c": `#include <stdio.h>
#include "shop.h"
int price(int n) {
  if (n < 0) // ran
    return puts("negative"); // missed

  return n * 2; // ran
}
int unused(void) {
  return 1; // missed
}
`,
  "never.c": "int never(void) { return 1; } // missed\n",
  "cli.c": "int main(void) { return 0; } // ran\n",
  "test.c":
    '#include <stdlib.h>\n#include "shop.h"\nint main(void) { return price(2) != 4 || system("env -i ./cli"); }\n',
};
const GCC = "cc --version | grep -q 'Free Software' && gcov --version";

export const SAMPLES: Record<string, MeasuredSample> = {
  "unittest, with no sandbox": { ...unittest, sandbox: false },
  pytest: { ...pytest, needs: "cd / && python3 -m pytest --version" },
  "pytest, beside its own coverage": {
    ...pytest,
    command: "pytest --cov=shop --cov-fail-under=70",
    setUp: sh("python3 -m venv .venv && .venv/bin/pip install pytest-cov"),
    isSlow: true,
  },
  django: {
    files: { ...PYTHON, ...DJANGO },
    runner: "django",
    command: "python3 manage.py test",
    needs: "python3 -m django --version",
  },
  "a Python from before sys.monitoring, with a path and a sitecustomize of the project's": {
    files: { ...PYTHON, "site/sitecustomize.py": "mark = 1\n" },
    runner: "exit",
    command: `export PYTHONPATH=site; ${OLD_PYTHON} -m unittest && ${OLD_PYTHON} -c 'import sys; sys.modules["sitecustomize"].mark'`,
    needs: `${OLD_PYTHON} -c 'import sys; assert sys.version_info < (3, 12)'`,
  },
  "a Python that ignores its environment": {
    files: {
      "a.py": "import subprocess, sys\nsubprocess.run([sys.executable, '-I', 'b.py'])\n",
      "b.py": "b = 1\n",
    },
    runner: "exit",
    command: "python3 a.py",
    absent: ["b.py"],
  },
  "make, which starts two languages": {
    files: {
      Makefile: "test:\n\tpython3 a.py\n\tnode a.js\n",
      "a.py": "a = 1  # ran\n",
      "a.js": "1; // ran\n",
      "a.sh": "true\n",
    },
    runner: "exit",
    command: "make test",
    absent: ["a.sh"],
    needs: "make --version",
  },
  "a script that drops the variables": {
    files: {
      "test.sh": "node a.js && NODE_OPTIONS=--no-warnings node b.js\n",
      "a.js": "1; // ran\n",
      "b.js": "2;\n",
    },
    runner: "exit",
    command: "sh test.sh",
    absent: ["b.js"],
  },
  "node:test, on TypeScript": { ...node, files: typeScript(NODE_TEST), sandbox: false },
  "node:test, with its own options and coverage": {
    ...node,
    files: commonJs('const { it } = require("node:test");\n'),
    command:
      "NODE_OPTIONS=--no-warnings node --test --experimental-test-coverage --test-coverage-include=shop.js --test-coverage-lines=70",
  },
  "a minified bundle with a map": bundled("--sourcemap --minify"),
  "a bundle with no map": { ...bundled(""), absent: ["shop.ts", "never.js", "server.cjs"] },
  "a process that ends with no report": {
    files: { "a.js": 'console.log("up");\nsetInterval(() => { 1; }, 1e6);\n', "b.js": "2; // missed\n" },
    runner: "exit",
    command: "node a.js >log & until test -s log; do sleep 0.05; done; kill -9 $!",
    absent: ["a.js"],
  },
  vitest: {
    ...vitest,
    files: { ...vitest.files, "vitest.config.ts": "export default { test: { globals: true } };\n" },
    command: "vitest run",
    absent: ["vitest.config.ts"],
  },
  "vitest, in threads": { ...vitest, command: "vitest run --globals --pool=threads" },
  "vitest, beside its own coverage": {
    ...vitest,
    command: "vitest run --globals --coverage --coverage.include=shop.ts --coverage.thresholds.lines=40",
    setUp: install("vitest @vitest/coverage-v8"),
    isSlow: true,
  },
  jest: { ...jest, command: "jest" },
  "jest, beside its own coverage": { ...jest, command: "jest --coverage", isSlow: true },
  "jest, beside V8's coverage": { ...jest, command: "jest --coverage --coverageProvider=v8", isSlow: true },
  mocha: { ...mocha, command: "mocha shop.test.js", setUp: install("mocha") },
  "mocha, under c8": {
    ...mocha,
    command: "c8 --check-coverage --include=shop.js --lines=70 mocha shop.test.js",
    setUp: install("mocha c8"),
    isSlow: true,
  },
  "mocha, under nyc": {
    ...mocha,
    files: { ...commonJs(), "cli.cjs": "console.log('0'); // ran\n" },
    command: "nyc --check-coverage --include=shop.js --lines=60 mocha shop.test.js",
    setUp: install("mocha nyc"),
    isSlow: true,
  },
  tsx: { ...node, files: typeScript(NODE_TEST), command: "tsx --test", setUp: install("tsx"), isSlow: true },
  "go, beside its own coverage": {
    files: GO,
    runner: "go",
    command: "go test -cover -coverpkg ./... ./...",
    needs: "go version",
  },
  "go, from a script and with the race detector": {
    files: { ...GO, "test.sh": "go vet ./... && go test -race ./...\n" },
    runner: "exit",
    command: "sh test.sh",
    needs: "go version",
    sandbox: false,
    isSlow: true,
  },
  ctest: {
    files: {
      ...C,
      "CMakeLists.txt":
        "cmake_minimum_required(VERSION 3.20)\nproject(shop C)\nenable_testing()\nadd_executable(cli cli.c)\nadd_executable(check test.c shop.c)\nadd_test(NAME price COMMAND check)\n",
    },
    runner: "ctest",
    command: "ctest",
    needs: `ctest --version && ${GCC}`,
  },
  "a makefile with its own flags": {
    files: {
      ...C,
      Makefile:
        "CFLAGS = -O2 -Wall -Werror\ntest: cli\n\t$(CC) $(CFLAGS) -o check test.c shop.c && ./check\n",
    },
    runner: "exit",
    command: "make test",
    needs: `make --version && ${GCC}`,
  },
  ava: {
    files: commonJs('const it = require("ava").default;\n', BODY.replace("() => {", "(t) => {\n  t.pass();")),
    runner: "ava",
    command: "ava",
    setUp: install("ava"),
    isSlow: true,
  },
};
