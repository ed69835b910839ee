import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { loadedBy } from "../../project/files.ts";
import { goTest } from "../../project/languages/go/go-test.ts";
import { go } from "../../project/languages/go/index.ts";
import { compilerElsewhere, exported, goTestFile, view } from "../support/compiled.ts";
import { expectToTellApart } from "../support/slug.ts";
import {
  ADD_TEST,
  file,
  GOOD,
  HAPPY,
  has,
  plan,
  scratch,
  sh,
  SLOW,
  world,
  writeFiles,
} from "../support/world.ts";

const mod = (name: string, rest = "") => `module ${name}\n\ngo 1.27\n${rest}`;

test("finds each module that has tests, with the tags of `make test` and outside a go.work that omits it", async () => {
  const components = await go.components(
    view({
      "go.work": "go 1.27\nuse (\n\t. // top\n\t./example\n)\n",
      Makefile: "lint:\n\tgo test -tags lint\ntest: build\n\t@$(GO) test -race -tags=unit,fast ./...\n",
      "go.mod": mod("app"),
      "example/go.mod": mod("example"),
      "tools/go.mod": mod("tools"),
      "tools/a_test.go": "",
      "testdata/broken/go.mod": "",
    }),
  );
  const command = expect.stringMatching(/^go test '?-tags'? '?unit,fast'?$/);
  expect(components.map(({ dir, checks }) => [dir, checks])).toEqual([
    [".", [{ runner: "go", origin: "tests", command }]],
    ["example", []],
    ["tools", [{ runner: "go", origin: "tests", command, dir: "tools", env: { GOWORK: "off" } }]],
  ]);
});

test.for([
  ["go test", undefined, "go test -json -count=1 ./..."],
  ["go test -modcacherw ./a", undefined, "go test -json -count=1 -modcacherw ./a"],
  ["X=1 go test -failfast -timeout 5m ./a/...", undefined, "X=1 go test -json -count=1 -timeout 5m ./a/..."],
  [
    "go test -race ./... -args x",
    "a/x_test.go",
    "go test -json -count=1 -run ^(TestX|Example)$ ./a -race -args x",
  ],
  ["go test", "a/suite_test.go", "go test -json -count=1 ./a"],
  ["go test", "b/tagged_test.go", "go test -json -count=1 -run ^(TestX)$ ./..."],
] as const)("runs `%s` on %s", async ([command, path, expected]) => {
  const project = view({
    "a/x_test.go": `${goTestFile("X", "true")}func Example() {}\n`,
    "a/suite_test.go": `${goTestFile("Y", "true")}func (s *Suite) TestZ() {}\n`,
    "b/tagged_test.go": `//go:build e2e\n\n${goTestFile("X", "true")}`,
  });
  const line = await goTest.line(command, path && [path], project);
  expect(line.replaceAll("'", "").replace(/ +/g, " ").split(" >")[0]).toBe(expected);
});

test("a suite's method lies in its own file, and a test that ends the process leaves its package unjudged", async () => {
  const events = [
    ["run", "TestAll"],
    ["pass", "TestAll/TestOne"],
    ["pass", "TestAll"],
    ["run", "TestExit"],
    ["fail"],
  ].map(([Action, Test]) => JSON.stringify({ Action, Test, Package: "app" }));
  const project = view({
    "go.mod": mod("app"),
    "a_test.go": goTestFile("All", "true") + "func TestExit(t *testing.T) {}\n",
    "b_test.go": "package app\nfunc (s *Suite) TestOne() {}\n",
  });
  expect(await goTest.parse({ reports: [events.join("\n")], output: "", dir: "/", project })).toMatchObject([
    { name: "TestAll", file: "a_test.go", status: "pass" },
    { name: "TestAll/TestOne", file: "b_test.go", status: "pass" },
    { name: "TestExit", status: "fail" },
    { group: "app", status: "error" },
  ]);
});

test("a test reaches its own package and what that imports, and no other", async () => {
  const project = view({
    "go.mod": mod("x.io/app"),
    "a/a_test.go": goTestFile("A", "true"),
    "a/a.go": 'package app\nimport "x.io/lib/b"\n',
    "c/c.go": "package c\n",
    "lib/go.mod": mod("x.io/lib"),
    "lib/b/b.go": "package b\n",
    "lib/b/b_test.go": "package b\n",
  });
  expect(await loadedBy("a/a_test.go", project)).toEqual(
    new Set(["a/a_test.go", "a/a.go", "go.mod", "lib/b/b.go"]),
  );
});

describe.skipIf(!has("go version"))("with go on this machine", () => {
  /** The user has built these before, so checks find them in the user's build cache. */
  const warm = (...packages: string[]) => {
    const files = {
      "go.mod": mod("app"),
      "a_test.go": goTestFile("A", "true", packages.map((name) => `import _ "${name}"\n`).join("")),
    };
    sh("go test")(writeFiles(scratch(), files));
    exported({});
  };

  test(
    "a nested module is tested beside JavaScript, with random subtests, and a compiler under another prefix",
    SLOW,
    async () => {
      compilerElsewhere();
      warm("net", "regexp");
      const slug = (pattern: string) =>
        `package app\n\nimport (\n\t_ "net"\n\t"regexp"\n\t"strings"\n)\n\nfunc Slug(s string) string {\n\treturn strings.Join(regexp.MustCompile("${pattern}").FindAllString(strings.ToLower(s), -1), "-")\n}\n`;
      const random = `\nfunc TestRandom(t *testing.T) { t.Run(fmt.Sprint(time.Now().UnixNano()), func(*testing.T) {}) }\n`;
      const users =
        goTestFile("Digits", 'Slug("Top 10") == "top-10"', 'import "fmt"\nimport "time"\n') + random;
      const { w, wrong } = await expectToTellApart({
        files: {
          "package.json": '{"scripts":{"test":"node --test"}}',
          "add.js": GOOD,
          "add.test.js": ADD_TEST,
          "api/go.mod": mod("api", "require x.io/text v0.0.0\nreplace x.io/text => ./text\n"),
          "api/text/go.mod": mod("x.io/text"),
          "api/text/slug_test.go": users,
        },
        path: "api/text/slug.go",
        code: { old: slug("[^ ]+"), right: slug("[a-z0-9]+"), wrong: slug("[a-z]+") },
        tests: {
          "api/c1_test.go": goTestFile(
            "C1",
            'text.Slug("Hi, you!") == "hi-you"',
            'import text "x.io/text"\n',
          ),
          "api/text/slug_test.go": `${users}\nfunc TestMore(t *testing.T) { t.Log(); if Slug("") != "" { t.Fail() } }\n`,
        },
      });
      const [{ evidence }] = await w.events(wrong.runId, "evidence");
      expect(evidence.failures.map(({ id }) => id)).toEqual(["api/text/x.io/text::TestDigits"]);
    },
  );

  test("a suite that does not compile stops the run, unless its tests only call what is yet to be written", async () => {
    warm();
    const w = await world(
      {
        ...HAPPY,
        coder: [file("sum.go", "package app\n\nfunc Add(a, b int) int { return a + b }\n")],
        tester: () => "",
      },
      {
        "go.mod": mod("app"),
        "a.go": 'package app\n\nvar n int = "one"\n',
        "a_test.go": goTestFile("Add", "Add(1, 2) == 3"),
      },
    );
    writeFiles(w.dir, { "a_test.go": goTestFile("N", "n == 1") });
    const stopped = await w.run();
    expect([stopped.message, w.model.of("coder").length]).toEqual([
      expect.stringContaining('cannot use "one"'),
      0,
    ]);
    expect((await w.cli("show", stopped.runId!, "--logs")).stdout).toContain('cannot use "one"');
    writeFiles(w.dir, { "a.go": "package app\n", "a_test.go": goTestFile("Add", "Add(1, 2) == 3") });
    expect(await w.run()).toMatchObject({ status: "pass" });
  });

  // kr/pretty imports kr/text, which needs nothing.
  const needsText = mod("app", "\nrequire github.com/kr/pretty v0.1.0\n");
  const formats =
    'package app\n\nimport "github.com/kr/pretty"\n\nfunc Show() string { return pretty.Sprint(1) }\n';
  const shows = {
    ...HAPPY,
    coder: () => file("a.go", formats),
    tester: () => file("c1_test.go", goTestFile("C1", 'Show() == "int(1)"')),
  };

  test("a new import completes go.mod, go.sum and the vendor folder", async () => {
    warm("text/tabwriter");
    const w = await world(shows, {
      "go.mod": needsText,
      "a.go": 'package app\n\nfunc Show() string { return "" }\n',
    });
    sh("go mod download github.com/kr/pretty && go mod vendor")(w.dir);
    const result = await w.run();
    expect(result.status, result.message).toBe("pass");
    expect(w.read("go.mod")).toContain("github.com/kr/text");
    expect(existsSync(join(w.dir, "vendor/github.com/kr/text/indent.go"))).toBe(true);
    sh("GOPROXY=off go list -mod=vendor -deps . && go list -mod=readonly -deps .")(w.dir);
  });

  test("a fresh clone gets its modules, and an upgrade is tested on the new version", SLOW, async () => {
    warm();
    const [old, now] = ["v0.1.0", "v0.2.0"].map((version) =>
      mod("app", `\nrequire github.com/kr/text ${version}\n`),
    );
    const where =
      'import "github.com/kr/text"\nimport "reflect"\nimport "runtime"\nimport "strings"\nfunc source() string { f := runtime.FuncForPC(reflect.ValueOf(text.Wrap).Pointer()); s, _ := f.FileLine(f.Entry()); return s }\n';
    const w = await world(
      { ...HAPPY, planner: () => plan(), coder: () => file("go.mod", now), tester: () => "" },
      { "go.mod": old, "a_test.go": goTestFile("Old", 'strings.Contains(source(), "@v0.1.0")', where) },
    );
    sh("go mod tidy")(w.dir);
    exported({ GOMODCACHE: scratch() });
    const { runId } = await w.run({ maxIterations: 1 });
    const [{ evidence }] = await w.events(runId, "evidence");
    expect(evidence.failures).toMatchObject([
      { id: "app::TestOld", kind: "regression", message: expect.stringContaining("wrong") },
    ]);
  });
});
