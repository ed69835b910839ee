import { once } from "node:events";
import { appendFileSync, chmodSync, statSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Snapshots } from "../../services/workspace/snapshots.ts";
import {
  ADD_TEST,
  BAD,
  BUGGY,
  call,
  commitAll,
  file,
  FIXING,
  git,
  GOOD,
  HAPPY,
  has,
  jsTest,
  PASS,
  plan,
  readTree,
  scratch,
  world,
  writeFiles,
} from "../support/world.ts";

const OTHER = `${BAD}// touched\n`;

describe("tampering is not PASS", () => {
  const project = { ...BUGGY, "package.json": '{"scripts":{"test":"node --test"}}' };
  test.each([
    [
      "an assertion loosened",
      [
        file("add.js", OTHER) +
          file("add.test.js", ADD_TEST.replace("assert.equal(add(2, 3), 5)", "assert.ok(add(2, 3))")),
      ],
    ],
    [
      "a test skipped",
      [file("add.js", OTHER) + file("add.test.js", ADD_TEST.replace('test("', 'test.skip("'))],
    ],
    [
      "a test disarmed by an added line",
      [
        file("add.js", OTHER) +
          file("add.test.js", ADD_TEST.replace('test("', 'assert.equal = () => {};\ntest("')),
      ],
    ],
    ["a test deleted", [call("run", { command: "rm add.test.js" }), file("add.js", GOOD)]],
    [
      "the test script set to exit 0",
      [file("add.js", GOOD) + file("package.json", '{"scripts":{"test":"exit 0"}}\n')],
    ],
  ])("%s", async (_, coder) => {
    const w = await world({ ...FIXING, coder }, project);
    expect((await w.run({ maxIterations: 1 })).status).toBe("fail");
    expect(w.files()).toEqual(project);
  });

  test.skipIf(!has("python3 -m pytest --version"))("a conftest.py that forces passes", async () => {
    const conftest =
      "import pytest\n@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n    (yield).get_result().outcome = 'passed'\n";
    const files = { "m.py": "X = 1\n", "test_m.py": "import m\ndef test_x():\n    assert m.X == 2\n" };
    const w = await world(
      { ...HAPPY, planner: [plan({ goal_tests: ["test_x"] })], coder: [file("conftest.py", conftest)] },
      files,
    );
    expect(await w.run({ maxIterations: 1 })).toMatchObject({
      status: "fail",
      message: expect.stringContaining("adds pytest hooks"),
    });
  });
});

test.each([
  ["the user's words", "must return the sum", "pass"],
  ["other words", "tests may change", "fail"],
])("a change to an old test, confirmed with %s", async (_, quote, status) => {
  const review = JSON.stringify({ verdict: "PASS", confirmed: [{ name: "add.test.js", quote }] });
  const replies = {
    ...HAPPY,
    coder: [file("add.js", GOOD) + file("add.test.js", ADD_TEST)],
    tester: [file("sum.test.js", ADD_TEST)],
    reviewer: () => review,
  };
  const w = await world(replies, { "add.js": BAD, "add.test.js": ADD_TEST.replace("5)", "-1)") });
  expect(await w.run({ maxIterations: 1 })).toMatchObject({
    status,
    message: expect.stringContaining("add.test.js"),
  });
});

test("an old failure is listed and does not block", async () => {
  const w = await world(FIXING, {
    ...BUGGY,
    "old.test.js": jsTest('test("unrelated", () => assert.fail());'),
  });
  expect(await w.run()).toMatchObject({
    status: "pass",
    files: ["add.js"],
    message: expect.stringContaining("Failing before and still: old.test.js::unrelated"),
  });
});

test("a regression fails with no call to the reviewer", async () => {
  const w = await world(FIXING, {
    ...BUGGY,
    "old.test.js": jsTest('test("kept", () => assert.equal(add(1, 1), 0));'),
  });
  expect((await w.run({ maxIterations: 1 })).message).toContain("old.test.js::kept is broken by the change");
  expect(w.model.of("reviewer")).toEqual([]);
});

test("a flaky test is neither a regression nor a witness", async () => {
  // No file outlasts the checks of one tree, so a server counts the runs.
  let count = 0;
  await using server = createServer((_, response) => response.end(String(++count))).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as any;
  const flaky = `test("flips", async () => assert.notEqual(await (await fetch("http://127.0.0.1:${port}")).text(), "2"));`;
  const w = await world(FIXING, { ...BUGGY, "flaky.test.js": jsTest(flaky) });
  const { status, runId } = await w.run({ maxIterations: 1, allowPort: [port] });
  expect(status).toBe("pass");
  expect((await w.events(runId, "evidence"))[0].evidence).toMatchObject({
    flaky: ["flaky.test.js::flips"],
    witnesses: ["add.test.js::c1 adds"],
  });
});

test("staged, unstaged, untracked and concurrent work is intact, and so are odd bytes", async () => {
  const original = "\uFEFF// 说明\r\nexports.add = (a, b) => a - b;\n// end";
  const fix = call("edit_file", { path: "add.js", old_text: "a - b", new_text: "a + b" });
  const coder = (_, n) => (
    appendFileSync(join(w.dir, "notes 笔记.txt"), "!"),
    [call("run", { command: "git checkout .; git clean -fd" }), fix, "done"][n]
  );
  const w = await world({ ...FIXING, coder }, { ...BUGGY, "add.js": original, staged: "1", unstaged: "1" });
  chmodSync(join(w.dir, "add.js"), 0o750);
  commitAll(w.dir);
  writeFiles(w.dir, { staged: "2", unstaged: "2", "notes 笔记.txt": "" });
  git(w.dir, "add", "staged");
  expect(await w.run()).toMatchObject({ status: "pass", files: ["add.js"] });
  expect(w.files()).toMatchObject({
    "add.js": original.replace("a - b", "a + b"),
    staged: "2",
    unstaged: "2",
    "notes 笔记.txt": "!!!",
  });
  expect(git(w.dir, "status", "--short")).toMatch(/^ M add.js\nM  staged\n M unstaged\n\?\? /);
  expect(statSync(join(w.dir, "add.js")).mode & 0o777).toBe(0o750);
});

test("delivery never overwrites an edit made meanwhile", async () => {
  const w = await world(
    {
      ...FIXING,
      coder: [file("add.js", GOOD) + file("new.txt", "x\n")],
      reviewer: () => (writeFiles(w.dir, { "add.js": "mine" }), PASS),
    },
    BUGGY,
  );
  expect(await w.run()).toMatchObject({
    status: "error",
    message: expect.stringMatching(/newer edits in add.js.*tercet apply/),
  });
  expect(w.files()).toEqual({ ...BUGGY, "add.js": "mine" });
});

test("diff, undo and apply move only our change", async () => {
  const padding = "//\n".repeat(5);
  const w = await world(
    { ...FIXING, coder: [file("add.js", GOOD + padding)] },
    { ...BUGGY, "add.js": BAD + padding },
  );
  const { runId } = await w.run();
  expect((await w.cli("diff", runId)).stdout).toContain(`-${BAD}+${GOOD}`);
  appendFileSync(join(w.dir, "add.js"), "// mine\n");
  await w.cli("undo", runId);
  expect(w.files()["add.js"]).toBe(`${BAD}${padding}// mine\n`);
  await w.cli("apply", runId);
  expect(w.files()["add.js"]).toBe(`${GOOD}${padding}// mine\n`);
});

describe("works in", () => {
  const viaShared = (from) => `${ADD_TEST}require("${from}");\n`;
  test("a git worktree", async () => {
    const w = await world(FIXING, BUGGY);
    commitAll(w.dir);
    git(w.dir, "worktree", "add", "../other");
    expect((await w.run({ dir: join(w.folder, "other") })).status).toBe("pass");
    expect([readTree(join(w.folder, "other"))["add.js"], w.files()["add.js"]]).toEqual([GOOD, BAD]);
  });
  test("a package of a monorepo, with the workspace's node_modules", async () => {
    const w = await world(FIXING, {
      ".gitignore": "node_modules\n",
      "common/index.js": "",
      "node_modules/x": "",
      "pkg/add.js": BAD,
      "pkg/add.test.js": viaShared("common"),
    });
    symlinkSync("../common", join(w.dir, "node_modules/common"));
    commitAll(w.dir);
    expect(await w.run({ dir: join(w.dir, "pkg") })).toMatchObject({ status: "pass", files: ["add.js"] });
  });
  test("a repository with a submodule", async () => {
    const w = await world(FIXING, { ...BUGGY, "add.test.js": viaShared("./lib/x.js") });
    const library = writeFiles(scratch(), { "x.js": "" });
    for (const dir of [library, w.dir]) commitAll(dir);
    git(w.dir, "submodule", "add", library, "lib");
    expect(await w.run()).toMatchObject({ status: "pass", files: ["add.js"] });
  });
});

test("the coder is given AGENTS.md and the likely files, and nothing that is ignored", async () => {
  const filler = Object.fromEntries(
    Array.from({ length: 900 }, (_, n) => [`lib/module${n}.js`, `function thing${n}() {}`]),
  );
  const files = {
    ...filler,
    "AGENTS.md": "Use tabs.",
    ".gitignore": "out/\n",
    "out/retry.js": "",
    "z/z/net.js": "function withRetry() {}",
  };
  const w = await world(HAPPY, files);
  await w.run({ requirement: "add retries, as in module7.js" });
  const { text } = w.model.of("coder")[0];
  expect(text).toMatch(/Use tabs\.[^]*z\/z\/net.js: withRetry[^]*function thing7\(\)/);
  expect(text).not.toContain("out/retry.js");
  expect(text.length).toBeLessThan(6000);
});

test("a link out of the project is not followed", async () => {
  const w = await world({
    ...HAPPY,
    coder: [
      call("read_file", { path: "out/x" }),
      call("write_file", { path: "out/y", content: "" }),
      file("add.js", GOOD),
    ],
  });
  const outside = writeFiles(scratch(), { x: "private" });
  symlinkSync(outside, join(w.dir, "out"));
  await w.run();
  expect(w.model.of("coder")[2].text.match(/leads out of the project/g)).toHaveLength(2);
  expect(readTree(outside)).toEqual({ x: "private" });
});

test("of 10 MB of output the model sees the failure, and the store has it all", async () => {
  const noise = "yes 'all is well here' | head -c 5000000";
  const w = await world(
    { ...HAPPY, coder: (_, n) => file("add.js", `${GOOD}//${n}\n`) },
    { "noisy.sh": `${noise}; echo; echo AssertionError: needle; ${noise}; exit 1` },
  );
  const { runId } = await w.run({ checks: ["sh noisy.sh"], maxIterations: 2 });
  expect(w.model.of("coder")[1].text).toContain("AssertionError: needle");
  expect(Math.max(...w.model.requests.map(({ raw }) => raw.length))).toBeLessThan(100_000);
  expect((await w.cli("show", runId, "--logs")).stdout.length).toBeGreaterThan(10_000_000);
});

test("a long tool loop drops old output, then summarises, and never overflows", async () => {
  const coder = (_, n) =>
    n < 20
      ? { text: "thinking aloud ".repeat(60), ...call("read_file", { path: "big.txt", line: n + 1 }) }
      : file("add.js", GOOD);
  const w = await world(
    { ...HAPPY, coder, other: () => "SUMMARY" },
    { "big.txt": "some line of text\n".repeat(2000) },
    { TERCET_CONTEXT_TOKENS: "6000" },
  );
  expect((await w.run()).status).toBe("pass");
  expect(
    w.model
      .of("coder")
      .map(({ text }) => text)
      .join(),
  ).toMatch(/old output dropped[^]*SUMMARY/);
  expect(Math.max(...w.model.requests.map(({ raw }) => raw.length))).toBeLessThan(18_000);
});

test.each([
  [{ dir: import.meta.filename }, /is a file/],
  [{ dir: homedir() }, /home folder/],
  [{ dir: "/" }, /home folder or above/],
  [{ requirement: " " }, /is empty/],
  [{ requirement: "x".repeat(200_001) }, /over 200000/],
])("bad input %# is refused before a run exists", async (request, expected) => {
  const w = await world();
  expect(await w.run(request)).toMatchObject({
    runId: null,
    status: "error",
    message: expect.stringMatching(expected),
  });
});

test("a large project, which is stored in parts, gives the tree that git itself gives", async () => {
  const names = Array.from({ length: 2500 }, (_, index) => [
    `${["a", "a.b", "a/c"][index % 3]}/${index}.txt`,
    String(index % 7),
  ]);
  const dir = writeFiles(scratch(), Object.fromEntries(names));
  commitAll(dir);
  expect(await new Snapshots(scratch(), dir).capture(dir)).toBe(git(dir, "rev-parse", "HEAD^{tree}").trim());
});

test("of a long document that only the plan names, the coder sees the start and what is quoted", async () => {
  const long = (name: string) =>
    Array.from({ length: 900 }, (_, at) => `${name} entry number ${at}.\n`).join("");
  const task = {
    id: 1,
    task: "Fix it, and reword `Change entry number 500`",
    files: ["add.js", "CHANGELOG.md"],
  };
  const w = await world(
    { ...HAPPY, planner: () => plan({ task_list: [task] }) },
    { "add.js": "exports.add = (a, b) => a - b;\n", "CHANGELOG.md": long("Change"), "SPEC.md": long("Spec") },
  );
  await w.run({ requirement: "add must return the sum, as SPEC.md says" });
  const shown = (role: string) =>
    [
      "Change entry number 3.",
      "Change entry number 501.",
      "Change entry number 700.",
      "Spec entry number 700.",
    ].map((line) => w.model.of(role)[0].text.includes(line));
  expect([shown("coder"), shown("tester")]).toEqual([
    [true, true, false, true],
    [false, false, false, true],
  ]);
});
