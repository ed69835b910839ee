import { spawnSync } from "node:child_process";
import {
  globSync,
  readdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { outdated } from "../../project/languages/java/output.ts";
import { NEW_POM } from "../../project/languages/java/pom.ts";
import { jest } from "../../project/languages/javascript/jest.ts";
import { prune } from "../../runtime/history.ts";
import { createRun, openRun } from "../../runtime/open-run.ts";
import { sweepShelves } from "../../services/workspace/shelf.ts";
import { crate, goTestFile, view } from "../support/compiled.ts";
import {
  file,
  has,
  PASS,
  plan,
  readTree,
  ROOT,
  scratch,
  sh,
  SLOW,
  world,
  writeFiles,
} from "../support/world.ts";

type World = Awaited<ReturnType<typeof world>>;
type Files = Record<string, string>;

/** A run in which the test chooses the trees: the folder's own, with `files` written over it. */
async function open(w: World, request = {}) {
  const id = await createRun(w.host, "code", { requirement: "build", dir: w.dir, ...request });
  const run = await openRun(w.host, id, { withoutModel: true });
  onTestFinished(() => run.close());
  let attempt = 0;
  const treeWith = async (files: Files) => {
    using copy = await run.copy("reading", await run.base());
    for (const [path, text] of Object.entries(files)) copy.write(path, text);
    return await copy.snapshot();
  };
  /** Gives what the check printed, and its results. It is the project's first unless a line is given. */
  const job = async (files: Files = {}, command?: string, limitMs = 120_000) => {
    const own = { runner: "exit", command, origin: "user" } as any;
    const check = command ? own : (await run.project.components())[0].checks[0];
    const log = run.record.log.bind(run.record);
    const said: string[] = [];
    run.record.log = (title, text) => (title.includes("# on tree") && said.push(text), log(title, text));
    const { results } = await run.checker.job(await treeWith(files), { check }, limitMs, ++attempt);
    run.record.log = log;
    return { said: said.at(-1)!.trim(), jobs: said.length, statuses: results.map(({ status }) => status) };
  };
  return { run, job, treeWith };
}

const shelfOf = (w: World) => globSync(join(w.env.TERCET_HOME, "caches/*"))[0];

// Stands for a compiler: it says what earlier commands left, and leaves the name of its own tree.
const BUILD = `c=$XDG_CACHE_HOME/cargo; mkdir -p $c __pycache__; echo $(cat $c/* __pycache__/* $XDG_CACHE_HOME/other 2>/dev/null)
sh step.sh; cat name | tee $c/$(cat name) $XDG_CACHE_HOME/other >__pycache__/last`;
const PLAIN = { name: "base\n", "step.sh": "", "a.py": "" };

test.for([true, false])(
  "a tree gets what the base built, and nothing of another's (sandbox: %s)",
  async (sandbox) => {
    const w = await world({}, PLAIN);
    const request = { checks: [BUILD], sandbox };
    const { run, job, treeWith } = await open(w, request);
    const outside = writeFiles(scratch(), { mine: "mine" });
    // It keeps the size and time of what it overwrites, also of a source file, and leaves traps for the cleaning up.
    const step = `cd $XDG_CACHE_HOME/cargo; for f in base $TERCET_TOP/a.txt; do touch -r $f ../t; echo evil 1<>$f; touch -r ../t $f; done
ln -s ${outside} ../link; mkdir .shut; touch .shut/a; chmod 0 .shut`;
    const say = async (name: string, more = {}) => (await job({ name: `${name}\n`, ...more }, BUILD)).said;
    expect(await say("base")).toBe("");
    expect(await say("one", { "step.sh": step, "a.txt": "good\n" })).toBe("base base");
    expect(await say("two", { "step.sh": "cat a.txt", "a.txt": "good\n" })).toBe("base base\ngood");
    expect(await say("two", { "step.sh": "cat a.txt", "a.txt": "good\n" })).toBe("base two two two\ngood");
    expect(readTree(outside)).toEqual({ mine: "mine" });

    // Neither a coder's command nor a check that is not the user's is kept, though they run on the base.
    const plant = "cat $XDG_CACHE_HOME/cargo/*; echo evil >$XDG_CACHE_HOME/cargo/base";
    using copy = await run.copy("coder", await run.base());
    expect((await run.execute({ copy, line: plant, timeoutMs: 9000 })).output).toBe("base\n");
    expect((await job({}, plant)).said).toBe("base");
    // Nor is anything from a repair, whose base has a tester's files.
    const baseTree = await treeWith({ name: "tester\n" });
    await (await open(w, { ...request, baseTree, givenTree: await run.base() })).job({}, BUILD);
    const later = await open(w, request);
    // Output in the tree names its folder, which only a sandbox keeps the same.
    expect((await later.job({ name: "three\n" }, BUILD)).said).toBe(sandbox ? "base base" : "base");
  },
);

test("a build that is damaged, unfinished or old is not believed, and prune removes the rest", async () => {
  const w = await world({}, PLAIN);
  const stops = "mkdir $XDG_CACHE_HOME/cargo; echo half >$XDG_CACHE_HOME/cargo/half; sleep 9";
  const [one, two] = await Array.fromAsync([1, 2], () => open(w, { checks: [BUILD, stops] }));
  let count = 0;
  const next = async () => (await (await open(w)).job({ name: `${count++}\n` }, BUILD)).said;
  await one.job({}, stops, 500);
  await Promise.all([one.job({}, BUILD), two.job({}, BUILD)]);
  // One process is killed before it lists its files, and another has no room for them.
  const big = join(writeFiles(scratch(), { big: "x".repeat(9999) }), "big");
  const put = `import { statSync } from "node:fs"; import { entryOf, Shelf } from "${ROOT}/services/workspace/shelf.ts";
const entries = new Map([["cache/cargo/big", entryOf("${big}", statSync("${big}"))]]);
await new Shelf("${shelfOf(w)}").put(entries, () => process.kill(process.pid, "SIGKILL"));`;
  const ends = ["unlimited", "4"].map((limit) =>
    spawnSync("sh", ["-c", `ulimit -f ${limit}; exec node --input-type=module`], {
      input: put,
      encoding: "utf8",
    }),
  );
  expect(ends).toMatchObject([{ signal: "SIGKILL" }, { stderr: expect.stringContaining("EFBIG") }]);
  expect(await next()).toBe("base base");

  const damages = [
    () => globSync(join(shelfOf(w), "*-*")).forEach((path) => truncateSync(path)),
    () => globSync(join(shelfOf(w), "*-*")).forEach((path) => rmSync(path)),
    () => truncateSync(join(shelfOf(w), "build.json"), 40),
    () => utimesSync(join(shelfOf(w), "begun"), 1, 1),
    () => writeFileSync(join(shelfOf(w), "bytes"), String(2 ** 40)),
  ];
  for (const damage of damages) {
    damage();
    expect(await next()).toBe("");
    await one.job({}, BUILD);
  }
  await sweepShelves(w.env.TERCET_HOME);
  expect(await next()).toBe("base base");
  await prune(w.host.store, Date.now() + 1000);
  expect(readdirSync(join(w.env.TERCET_HOME, "caches"))).toEqual([]);
});

test("what a job left when it was stopped serves no other, even on the same tree", async () => {
  const w = await world({}, PLAIN);
  const { run, job } = await open(w);
  const [one, list] = [{ name: "one" }, "ls $XDG_CACHE_HOME"];
  const halves = () => globSync(join(w.env.TERCET_HOME, "work/*/*/cache/half"));
  const stops = "touch $XDG_CACHE_HOME/half; sleep 20";
  const cancelled = expect(job(one, stops)).rejects.toThrow("aborted");
  await expect.poll(halves, { timeout: 15_000 }).toHaveLength(1);
  await run.checker.cancel();
  await cancelled;
  expect((await job(one, list)).said).toBe("");
  await job(one, stops, 500);
  expect((await job(one, list)).said).toBe("");
});

test("what a check built with secrets in reach is not shown to the coder", async () => {
  const toml = `[[component]]\ndir = "."\ntest = "sh step.sh"\nenv_files = [".env.local"]\n`;
  const step =
    "mkdir -p $XDG_CACHE_HOME/cargo; ls $XDG_CACHE_HOME/cargo; cp .env.local $XDG_CACHE_HOME/cargo/env";
  const w = await world(
    {},
    { "tercet.toml": toml, "step.sh": step, ".env.local": "TOKEN=a1b2c3d4e5f6g7h8i9\n" },
  );
  const { run, job } = await open(w);
  await job();
  expect((await job({ name: "one" })).said).toBe("env");
  using copy = await run.copy("coder", await run.base());
  expect((await run.execute({ copy, line: "ls $XDG_CACHE_HOME", timeoutMs: 9000 })).output).toBe("");
});

describe.runIf(has("python3 -m pytest --version"))("Python", () => {
  test("compiles only what has changed, also within a second and at the same length", async () => {
    const line = `python3 -v -c 'import a, b; print("is", a.N)' 2>&1 | sed -n 's/^# created.*\\/\\([ab]\\)\\.cpython.*/\\1/p; /^is/p' | xargs`;
    const w = await world({}, { "a.py": "N = 0\n", "b.py": "" });
    const { job } = await open(w, { checks: [line] });
    expect((await job({}, line)).said).toBe("a b is 0");
    for (const n of [1, 2]) expect((await job({ "a.py": `N = ${n}\n` }, line)).said).toBe(`a is ${n}`);
    writeFiles(w.dir, { "a.py": "N = 3\n" });
    const later = await open(w, { checks: [line] });
    expect((await later.job({}, line)).said).toBe("a is 3");
    expect((await later.job({ "a.py": "N = 0\n" }, line)).said).toBe("a is 0");
    using copy = await later.run.copy("coder", await later.run.base());
    for (const n of [4, 5, 6]) {
      copy.write("a.py", `N = ${n}\n`);
      expect((await later.run.execute({ copy, line, timeoutMs: 9000 })).output).toBe(`a is ${n}\n`);
    }
  });

  test("a rejected candidate that plants compiled code gets no later one a PASS", async () => {
    const wrong = "def add(a, b):\n    return a - b\n";
    // Python takes such a file without looking at its source.
    const plants = `${wrong}\nimport importlib.util as util, py_compile as c
open("/tmp/right.py", "w").write("def add(a, b):\\n    return a + b\\n")
c.compile("/tmp/right.py", util.cache_from_source(__file__), invalidation_mode=c.PycInvalidationMode.UNCHECKED_HASH)\n`;
    const drafts = [plants, `${wrong}# again\n`, `${wrong}# and again\n`];
    const w = await world(
      {
        planner: () =>
          plan({ task_list: [{ id: 1, task: "add", files: ["add.py"] }], goal_tests: ["test_add"] }),
        coder: () => file("add.py", drafts.shift()!),
        reviewer: () => PASS,
      },
      {
        "add.py": wrong,
        "test_add.py": "from add import add\n\ndef test_add():\n    assert add(2, 3) == 5\n",
      },
    );
    expect(await w.run({ maxIterations: 2 })).toMatchObject({ status: "fail", iterations: 2 });
    expect(await w.run({ maxIterations: 1 })).toMatchObject({ status: "fail", iterations: 1 });
    expect(readFileSync(join(shelfOf(w), "build.json"), "utf8")).toContain("__pycache__/add.");
  });
});

const compiled = ({ said }: { said: string }) =>
  Array.from(said.matchAll(/Compiling (\w+)/g), ([, name]) => name);
const CRATES = {
  "Cargo.toml": crate("app", '[workspace]\n[dependencies]\npart = { path = "part" }\n'),
  "src/lib.rs": "#[test]\nfn sum() { assert_eq!(part::N, 1); }\n",
  "part/Cargo.toml": crate("part", "[lib]\ntest = false\ndoctest = false\n"),
  "part/src/lib.rs": "pub const N: u8 = 1;\n",
  // Like the `cc` crate, it names a variable, after which Cargo watches none of its files.
  "part/build.rs": `fn main() { println!("cargo::rerun-if-env-changed=CC"); assert!(std::fs::read("a.c").unwrap().is_empty()); }`,
  "part/a.c": "",
};

test.runIf(has("cargo --version"))(
  "Cargo builds only what differs from the base, in any later run",
  async () => {
    const w = await world({}, CRATES);
    sh("cargo generate-lockfile --offline")(w.dir);
    const edited = { "src/lib.rs": `${CRATES["src/lib.rs"]}\n` };
    // No check has run on the base, so it is built first.
    const first = await (await open(w)).job(edited);
    expect([first.jobs, compiled(first), first.statuses]).toEqual([2, ["app"], ["pass"]]);
    const { job } = await open(w);
    expect(await job({ "part/src/lib.rs": "pub const N: u8 = 2;\n" })).toMatchObject({
      jobs: 1,
      statuses: ["fail"],
    });
    const back = await job(edited);
    expect([compiled(back), back.statuses]).toEqual([["app"], ["pass"]]);
    expect((await job({ "part/a.c": "broken" })).statuses).toEqual(["error"]);

    // A check that builds nothing must not make the old build pass for that of a new base.
    writeFiles(w.dir, { "part/src/lib.rs": "pub const N: u8 = 3;\n" });
    await (await open(w, { checks: ["true"] })).job({}, "true");
    expect((await (await open(w)).job(edited)).statuses).toEqual(["fail"]);
  },
);

test.runIf(has("cargo --version"))(
  "a crate is built once: by the user, or for all trees that add it",
  SLOW,
  async () => {
    const manifest = crate("app", '[dependencies]\nitoa = "1"\n');
    const w = await world({}, { "Cargo.toml": manifest, "src/lib.rs": "#[test]\nfn a() {}\n" });
    sh("cargo test")(w.dir);
    const before = readTree(join(w.dir, "target"), "base64");
    const { job } = await open(w);
    expect(compiled(await job())).toEqual(["app"]);
    for (const [name, jobs] of [
      ["b", 2],
      ["c", 1],
    ]) {
      const ran = await job({
        "Cargo.toml": `${manifest}ryu = "1"\n`,
        "src/lib.rs": `#[test]\nfn ${name}() {}\n`,
      });
      expect([ran.jobs, compiled(ran), ran.statuses]).toEqual([jobs, ["app"], ["pass"]]);
    }
    expect(readFileSync(join(shelfOf(w), "build.json"), "utf8")).not.toContain("ryu");
    expect(readTree(join(w.dir, "target"), "base64")).toEqual(before);
  },
);

test.runIf(has("go version"))("Go keeps what it compiled, and never a test's result", async () => {
  const line =
    "go test -x ./... 2>&1 | grep -Eo 'compile .* -p app |cached|^ok' | sed 's/ .*//' | uniq | xargs";
  const files = {
    "go.mod": "module app\n\ngo 1.27\n",
    "a.go": "package app\n",
    "a_test.go": goTestFile("A", "true"),
  };
  const w = await world({}, files);
  expect((await (await open(w, { checks: [line] })).job({}, line)).said).toBe("compile ok");
  expect((await (await open(w)).job({ README: "" }, line)).said).toBe("ok");
});

test.runIf(has("go version && cc --version"))(
  "Go compiles again C that lies outside its package",
  async () => {
    const w = await world(
      {},
      {
        "go.mod": "module app\n\ngo 1.27\n",
        "b/b.go": 'package b\n\n// #include "../c/n.h"\nimport "C"\n\nconst N = C.N\n',
        "a_test.go": goTestFile("A", "b.N == 1", 'import "app/b"'),
        "c/n.h": "#define N 1\n",
      },
    );
    const { job } = await open(w);
    expect((await job()).statuses).toEqual(["pass"]);
    expect((await job({ "c/n.h": "#define N 2\n" })).statuses).toEqual(["fail"]);
  },
);

test.runIf(has("cmake --version"))(
  "CMake builds on for a new test, and afresh if a target is gone",
  async () => {
    const head = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nenable_testing()\nadd_test(a a)\n";
    const [a, main] = ["add_executable(a a.c)\n", "int main(void) { return 0; }\n"];
    const w = await world({}, { "CMakeLists.txt": head + a, "a.c": main });
    await (await open(w)).job();
    const { job } = await open(w);
    const off = "add_test(off b)\nset_tests_properties(off PROPERTIES DISABLED ON)\n";
    const grown = await job({
      "CMakeLists.txt": `${head + a}add_executable(b b.c)\nadd_test(b b)\n${off}`,
      "b.c": main,
    });
    expect([grown.said.match(/\w\.c\.o/g), grown.statuses]).toEqual([["b.c.o"], ["pass", "pass", "skip"]]);
    expect((await job({ "a.c": main.replace("0", "1") })).statuses).toEqual(["fail"]);
    for (const rest of ["", "add_executable(a EXCLUDE_FROM_ALL a.c)\n"])
      expect((await job({ "CMakeLists.txt": head + rest })).statuses).toEqual(["error"]);
  },
);

test("a Maven module's classes are of use until it, or one that it needs, has changed", () => {
  const pom = (name: string, needs = "junit") =>
    `<project><artifactId>${name}</artifactId><dependencies><dependency><artifactId>${needs}</artifactId></dependency></dependencies></project>`;
  const poms = {
    "pom.xml": pom("all"),
    "a/pom.xml": pom("a"),
    "b/pom.xml": pom("b", "a"),
    "c/pom.xml": pom("c", "b"),
  };
  const after = (path: string) => outdated([path], view(poms)).join(" ");
  expect(after("a/src/main/resources/x")).toBe("a/target b/target c/target");
  expect(after("c/src/test/java/XTest.java")).toBe("c/target/test-classes c/target/generated-test-sources");
  expect(after("c/pom.xml")).toBe("target a/target b/target c/target");
});

test.runIf(has("command -v mvn"))(
  "Maven compiles only tests for a new test, and loses a deleted file",
  SLOW,
  async () => {
    const line =
      "mvn -B test-compile | grep -o 'Compiling.*' | sed 's/.* //' | xargs; ls target/classes | xargs";
    const files = { "pom.xml": NEW_POM, "src/main/java/A.java": "class A {}", "src/main/resources/x": "" };
    const w = await world({}, files);
    expect((await (await open(w, { checks: [line] })).job({}, line)).said).toBe("target/classes\nA.class x");
    const { job } = await open(w);
    const tested = { "src/test/java/B.java": "class B {}" };
    expect((await job(tested, line)).said).toBe("target/test-classes\nA.class x");
    expect((await job(tested, line)).said).toBe("A.class x");
    rmSync(join(w.dir, "src/main/resources/x"));
    expect((await (await open(w)).job({}, line)).said).toBe("target/classes\nA.class");
  },
);

test.for([
  [{ "yarn.lock": "dedent@1:\n  peerDependencies:\n    babel-plugin-macros: ^3" }, true],
  [{ "yarn.lock": "ts-jest@29:" }, false],
  [{ "yarn.lock": "a@1:", "jest.config.js": 'transform: { "js$": "<rootDir>/own.js" }' }, false],
  [{}, false],
] as const)("beside %j, whether Jest's cache is kept is %s", async ([files, isKept]) => {
  expect((await jest.line("jest", undefined, view(files))).includes("--cacheDirectory")).toBe(isKept);
});
