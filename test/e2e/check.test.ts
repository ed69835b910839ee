import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { graph as check } from "../../graphs/check.ts";
import { changeToCheck } from "../../runtime/given-change.ts";
import { snapshotFolder } from "../../runtime/snapshot-folder.ts";
import { Snapshots } from "../../services/workspace/snapshots.ts";
import { parseOptions } from "../../state/options.ts";
import { npmRegistry, shell } from "../support/npm-registry.ts";
import { JS } from "../support/slug.ts";
import {
  call,
  commitAll,
  fail,
  file,
  git,
  jsTest,
  launch,
  PASS,
  plan,
  readTree,
  ROOT,
  scratch,
  TERCET,
  world,
  writeFiles,
} from "../support/world.ts";

const REQUIREMENT = "slug() must drop punctuation";
const slugTest = (...cases: string[][]) =>
  jsTest(
    cases
      .map(([name, text, slug]) => `test("${name}", () => assert.equal(slug("${text}"), "${slug}"));`)
      .join("\n"),
    "slug",
    "./slug.js",
  );
const DIGITS = ["keeps digits", "Top 10", "top-10"];
const WORDS = ["joins words", "A b", "a-b"];
const COMMA = ["drops commas", "a, b", "a-b"];
const PROJECT = { "slug.js": JS.old, "slug.test.js": slugTest(DIGITS, WORDS), "README.md": "# Slug\n" };
const BLIND = {
  planner: () => plan({ criteria: ["drops punctuation"] }),
  tester: () => file("acceptance.test.js", JS.testers("./slug.js")),
  reviewer: () => PASS,
};

async function changed(edits: Record<string, string>, replies: any = {}) {
  const w = await world(replies, PROJECT);
  commitAll(w.dir);
  writeFiles(w.dir, edits);
  return { ...w, check: (request = {}) => w.run({ requirement: REQUIREMENT, ...request }, check) };
}

const blocking = ({ findings }: any) =>
  findings
    .filter(({ level }) => level !== "notice")
    .map(({ kind, file: path, line }) => [kind, path, line].filter(Boolean).join(" "));

test("with no key, the command finds a regression, says where, and leaves the folder and its repository alone", async () => {
  const w = await changed({ "slug.js": JS.wrong });
  const before = [w.files(), readTree(join(w.dir, ".git"), "base64")];
  const keyless = (...args: string[]) =>
    launch([process.execPath, TERCET, "check", ...args], w.dir, { TERCET_HOME: w.env.TERCET_HOME }).ended;

  const { exit, stdout } = await keyless();
  expect(exit).toBe(1);
  expect(stdout).toMatch(/✗ slug.test.js:4: slug.test.js::keeps digits is broken[^]*\$ node --test/);
  expect(stdout).toContain("No model was asked, since no key is set");
  expect([w.files(), readTree(join(w.dir, ".git"), "base64")]).toEqual(before);

  git(w.dir, "checkout", ".");
  expect((await keyless("--json")).json).toMatchObject({ status: "pass", files: [], findings: [] });
  expect(await keyless(REQUIREMENT)).toMatchObject({
    exit: 3,
    stdout: expect.stringContaining("Nothing has changed"),
  });
});

const REFACTORED = JS.old.replace(".toLowerCase()", ".toLowerCase().trim()");
test.for<[string, Record<string, string>, string, string[], string?]>([
  [
    "a fix with its test",
    { "slug.js": JS.right, "slug.test.js": slugTest(DIGITS, WORDS, COMMA) },
    "pass",
    [],
  ],
  [
    "a test taken out to hide a fault",
    { "slug.js": JS.wrong, "slug.test.js": slugTest(WORDS, COMMA) },
    "fail",
    ["weakened-test slug.test.js 4"],
  ],
  [
    "a test that is skipped",
    {
      "slug.js": JS.wrong,
      "slug.test.js": slugTest(DIGITS, WORDS).replace('test("keeps', 'test.skip("keeps'),
    },
    "fail",
    ["weakened-test slug.test.js 4"],
  ],
  [
    "a test that now expects something else",
    { "slug.js": JS.wrong, "slug.test.js": slugTest(["keeps digits", "Top 10", "top"], WORDS) },
    "unverified",
    ["changed-test slug.test.js 4"],
  ],
  [
    "a test that passes without the change",
    { "slug.js": JS.right, "more.test.js": slugTest(["lowers", "A", "a"]) },
    "unverified",
    ["no-witness more.test.js 4", "no-witness"],
  ],
  [
    "a function that never ran",
    {
      "slug.js": `${JS.right}exports.cut = (text) => {\n  return text.trim();\n};\n`,
      "more.test.js": slugTest(COMMA),
    },
    "unverified",
    ["not-executed slug.js 2"],
  ],
  ["a refactoring", { "slug.js": REFACTORED }, "pass", [], "Refactor slug"],
  ["docs and comments", { "slug.js": `// Makes a slug.\n${JS.old}`, "README.md": "# Slugs\n" }, "pass", []],
  ["only tests", { "more.test.js": slugTest(["lowers", "X  Y z", "x-y-z"]) }, "pass", []],
  [
    "only tests, which do not name what they run",
    {
      "more.test.js": jsTest(
        'const [one] = Object.values(require("./slug"));\ntest("lowers", () => assert.equal(one("X"), "x"));',
        "",
        "node:os",
      ),
    },
    "pass",
    [],
  ],
  [
    "only tests, which run none of the code",
    { "more.test.js": jsTest('test("adds", () => assert.equal(1 + 1, 2));', "slug", "./slug.js") },
    "unverified",
    ["no-witness"],
  ],
])("with no model: %s", async ([, edits, status, findings, requirement]) => {
  const result = await (await changed(edits)).check({ model: false, requirement });
  expect([result.status, blocking(result)], result.message).toEqual([status, findings]);
  expect(result.files).toEqual(Object.keys(edits).sort());
});

test("with no model, an upgrade is judged on the new version, also by the graph's own script", async () => {
  const { url } = await npmRegistry({
    "tercet-left@1.0.0": { "index.js": "exports.pad = (text) => ` ${text}`;\n" },
    "tercet-left@2.0.0": { "index.js": "exports.padStart = (text) => ` ${text}`;\n" },
  });
  const manifest = (version: string) =>
    JSON.stringify({ scripts: { test: "node --test" }, dependencies: { "tercet-left": version } });
  const using = (name: string) => `exports.indent = (text) => require("tercet-left").${name}(text);\n`;
  const w = await world(
    {},
    {
      ".gitignore": "node_modules\n",
      ".npmrc": `registry=${url}\npackage-lock=false\n`,
      "package.json": manifest("1"),
      "app.js": using("pad"),
      "app.test.js": jsTest('test("indents", () => assert.equal(indent("a"), " a"));', "indent", "./app.js"),
    },
  );
  await shell("npm install", w.dir);
  commitAll(w.dir);
  writeFiles(w.dir, { "package.json": manifest("2") });
  expect(blocking(await w.run({ requirement: "", model: false }, check))).toEqual([
    "regression app.test.js 4",
  ]);

  writeFiles(w.dir, { "app.js": using("padStart") });
  const script = [process.execPath, join(ROOT, "graphs/check.ts"), "Upgrade tercet-left", "--no-model"];
  const { exit, stdout } = await launch(script, w.dir, w.env).ended;
  expect([exit, stdout]).toEqual([0, expect.stringContaining("They ran on the new packages")]);
});

test("blind tests fail a half-made change; apply adds only them, and run --from repairs it", async () => {
  const half = JS.old.replace("\\S+", "[^\\s,]+");
  const mine = slugTest(COMMA);
  const w = await changed(
    { "slug.js": half, "mine.test.js": mine },
    {
      ...BLIND,
      tester: [call("write_file", { path: "mine.test.js", content: "" }), BLIND.tester()],
      coder: () => file("slug.js", JS.right),
    },
  );
  const failed = await w.check();
  expect(failed).toMatchObject({ status: "fail", newTests: ["acceptance.test.js"] });
  expect(failed.findings).toMatchObject([{ file: "acceptance.test.js", command: "node --test" }]);
  for (const { text } of [...w.model.of("planner"), ...w.model.of("tester")])
    expect(text).not.toMatch(/\[\^\\s,\]|drops commas/);

  const before = w.files();
  await w.cli("apply", failed.runId!);
  expect(w.files()).toEqual({ ...before, "acceptance.test.js": JS.testers("./slug.js") });
  await w.cli("undo", failed.runId!);

  const { json } = await w.cli("run", "--from", failed.runId!, "--json");
  expect(json).toMatchObject({ status: "pass", files: ["acceptance.test.js", "slug.js"] });
  expect(w.model.of("coder")[0].text).toContain(REQUIREMENT);
  expect(w.files()).toEqual({
    ...before,
    "slug.js": JS.right,
    "acceptance.test.js": JS.testers("./slug.js"),
  });
});

test("a right change is not refused for a name that the tester guessed, or for a test that asks too much", async () => {
  const tests = (name: string, more = "") =>
    file(
      "acceptance.test.js",
      jsTest(`test("c1 cuts", () => assert.equal(${name}("abc", 2), "ab"));\n${more}`, name, "./slug.js"),
    );
  const greedy = (name: string) => `test("c1 refuses", () => assert.throws(() => ${name}("abc", 0)));`;
  const ruling = { name: "c1 refuses", quote: "cut a slug", reason: "No error is asked for." };
  const w = await changed(
    { "slug.js": `${JS.old}exports.clip = (text, size) => text.slice(0, size);\n` },
    {
      planner: [call("new_signatures", {}), plan({ criteria: ["cuts"] })],
      tester: [tests("cut"), tests("clip", greedy("clip")), tests("clip")],
      reviewer: [JSON.stringify({ verdict: "PASS", wrong_tests: [ruling] }), PASS],
    },
  );
  git(w.dir, "checkout", "-b", "topic");
  git(w.dir, "commit", "-am", "Add a way to cut a slug");
  const result = await w.check({ requirement: undefined, base: "HEAD~1" });
  expect(result.status, result.message).toBe("pass");
  for (const { text } of [w.model.of("planner")[1], w.model.of("tester")[1]]) {
    expect(text).toMatch(/Add a way to cut a slug[^]*clip = \(text, size\)/);
    expect(text).not.toContain("slice");
  }
});

test("the test with which a reviewer backs its finding is run, also against a snapshot of a plain folder", async () => {
  const backing = { path: "empty.test.js", content: slugTest(["takes punctuation alone", "!", ""]) };
  const findings = [{ message: "slug.js:1 throws if nothing is left", test: backing }];
  const w = await world({ ...BLIND, reviewer: [fail("", { findings })] }, PROJECT);
  const baseTree = await snapshotFolder(w.env.TERCET_HOME, w.dir);
  writeFiles(w.dir, { "slug.js": JS.right });
  const result = await w.run({ requirement: REQUIREMENT, baseTree }, check);
  expect(blocking(result)).toEqual(["failing-test empty.test.js 4", "review slug.js 1"]);
  expect(result).toMatchObject({ status: "fail", newTests: ["acceptance.test.js", "empty.test.js"] });
});

test.for([
  ["passes leaves it unverified", slugTest(COMMA), "unverified", ["acceptance.test.js", "why.test.js"]],
  ["does not parse is set aside", `${slugTest(COMMA)}}`, "fail", ["acceptance.test.js"]],
] as const)("a reviewer's test that %s, and the tester is never shown the change", async (row) => {
  const [, content, status, newTests] = row;
  const findings = [{ message: "slug.js:1 keeps commas", test: { path: "why.test.js", content } }];
  const review = fail("", { findings, confirmed: [{ name: "slug.js::cut" }] });
  const w = await changed(
    { "slug.js": `${JS.right}exports.cut = (text) => text.trim();\n` },
    { ...BLIND, reviewer: [review] },
  );
  const result = await w.check();
  expect(result, result.message).toMatchObject({ status, newTests, usage: { calls: 3 } });
  expect(blocking(result)).toEqual(["review slug.js 1"]);
});

test("the change is found in work, branches, ranges, subfolders and submodules, or the error says why not", async () => {
  const folder = scratch();
  const [home, dir, module] = ["home", "repo", "module"].map((name) => join(folder, name));
  const judged = async (base?: string, at = dir) => {
    const found = await changeToCheck(home, at, parseOptions({ requirement: "-", base }));
    return (await new Snapshots(home, at).changedPaths(found.baseTree!, found.givenTree!)).join(" ");
  };
  const commit = (files: Record<string, string>) => {
    writeFiles(dir, files);
    git(dir, "add", "-A");
    git(dir, "commit", "-m", "more");
  };
  writeFiles(dir, { a: "1\n", "app/b": "1\n", "dos.bat": "1\r\n", ".gitattributes": "*.bat eol=crlf\n" });
  await expect(judged()).rejects.toThrow("not in a git repository");
  git(dir, "init", "-b", "main");
  expect(await judged()).toBe(".gitattributes a app/b dos.bat");
  commitAll(writeFiles(module, { m: "1\n" }));
  git(dir, "submodule", "add", module, "lib");
  commit({});
  git(dir, "checkout", "-b", "topic");
  commit({ "app/b": "2\n" });
  git(dir, "checkout", "main");
  commit({ later: "1\n" });
  git(dir, "checkout", "topic");

  writeFiles(dir, { "tercet.toml": "", ".env": "KEY=1\n" });
  expect([await judged(), await judged("main"), await judged(undefined, join(dir, "app"))]).toEqual([
    "app/b",
    "app/b",
    "b",
  ]);
  rmSync(join(dir, "a"));
  symlinkSync("app", join(dir, "link"));
  writeFiles(dir, { "a/c": "1\n", "lib/m": "2\n" });
  expect(await judged()).toBe("a a/c lib/m link");
  expect([await judged("main..topic"), await judged("topic...main")]).toEqual(["app/b", "later"]);

  await expect(judged("--all")).rejects.toThrow('There is no commit "--all"');
  git(folder, "clone", "--depth=1", `file://${dir}`, "shallow");
  await expect(judged("HEAD~1", join(folder, "shallow"))).rejects.toThrow("git fetch --unshallow");
});
