import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { syntaxOf, withInlineTests } from "../../project/files.ts";
import { cargoTest } from "../../project/languages/rust/cargo-test.ts";
import { rust } from "../../project/languages/rust/index.ts";
import { readLibtest } from "../../project/languages/rust/libtest.ts";
import { compilerElsewhere, crate, exported, view } from "../support/compiled.ts";
import { expectToTellApart } from "../support/slug.ts";
import { file, HAPPY, has, plan, scratch, sh, SLOW, world, writeFiles } from "../support/world.ts";

const testOf = (name: string, condition: string) => `#[test]\nfn ${name}() { assert!(${condition}); }\n`;

test("finds each workspace and each crate outside one, and the features that tests need if they build", async () => {
  const project = view(
    {
      "Cargo.toml": '[workspace]\nmembers = ["a"]\nexclude = ["side"]\n',
      "a/Cargo.toml": crate(
        "a",
        '[features]\nx = []\nnightly = []\n[[test]]\nname = "t"\nrequired-features = ["x"]\n',
      ),
      "side/Cargo.toml": crate("side"),
      "side/src/lib.rs": testOf("t", "true"),
      "fuzz/Cargo.toml": crate("fuzz", "[workspace]\n"),
    },
    async (line) => (line.includes("--all-features") ? undefined : ""),
  );
  const found = (await rust.components(project)).map(({ dir, checks }) => [
    dir,
    ...checks.map(({ command }) => command.replaceAll("'", "")),
  ]);
  expect(found).toEqual([
    [".", "cargo test --workspace --features a/x", "cargo test --workspace"],
    ["side", "cargo test --workspace"],
    ["fuzz"],
  ]);
});

test("a person's own line keeps its arguments, bar those that hide results", async () => {
  const command = "cargo +stable t -q --no-fail-fast --color always -p a -- --test-threads 1";
  expect(cargoTest.starts(command.split(" "))).toBe(true);
  const line = await cargoTest.line(command, undefined, view({}));
  expect(line.replaceAll("'", "").replace(/ +/g, " ")).toMatch(
    /&& cargo \+stable test --no-fail-fast -p a -- --test-threads 1$/,
  );
});

test("a child's output in a test's line, or a crash, hides no result", () => {
  const read = (text: string) => readLibtest(text).map(({ name, status }) => `${name} ${status}`);
  const noisy =
    "test a ... noise\nok\nmoretest b ... ok?\nFAILED\ntest c ... ignored, why\n\nfailures:\n\n---- b stdout ----\ntest inner ... ok\n\nfailures:\n    b\n\ntest result: FAILED.\n";
  expect(read(noisy)).toEqual(["a pass", "b fail", "c skip"]);
  expect(read("test a - should panic ... ok\ntest b ... \nstack overflow\n")).toEqual(["a pass", "b fail"]);
});

test("only an edit of Cargo.toml that bears on tests is a change of their settings", async () => {
  const settings = async (text: string) =>
    rust.testSettings("Cargo.toml", text, await syntaxOf("Cargo.toml", ""));
  const plain = await settings(crate("a"));
  expect(await settings(crate("b", '[dependencies]\nitoa = "1"\n[profile.dev]\nopt-level = 1\n'))).toEqual(
    plain,
  );
  for (const rest of ["[lib]\ndoctest = false\n", "[profile.test]\noverflow-checks = false\n"])
    expect(await settings(crate("a", rest))).not.toEqual(plain);
});

test("new inline tests move to the old code whole, and doc tests to their own items", async () => {
  const code = (body: string, doc = "", tests = "") =>
    `impl A {\n    pub fn new() {}\n}\nimpl B {\n    /// Makes one.\n${doc}    pub fn new() { ${body} }\n}\n${tests}`;
  const doc = "    /// ```\n    /// B::new();\n    /// ```\n";
  const tests = "#[cfg(all(test, unix))]\nmod tests {\n    #[test]\n    fn t() {}\n}\n";
  expect(await withInlineTests("lib.rs", code("old"), code("new", doc, tests))).toBe(code("old", doc, tests));
});

describe.skipIf(!has("cargo --version"))("with cargo on this machine", () => {
  test(
    "members' tests of one name are told apart, in tests/ subfolders and behind a feature",
    SLOW,
    async () => {
      compilerElsewhere();
      const slug = (kept: string) =>
        `pub fn slug(s: &str) -> String {\n    s.to_lowercase().replace(|c: char| c != ' ' && !(${kept}), "").replace(' ', "-")\n}\n`;
      const plain = "[lib]\ntest = false\ndoctest = false\n";
      const { w, wrong } = await expectToTellApart({
        files: {
          "Cargo.toml": '[workspace]\nresolver = "3"\nmembers = ["text", "web"]\n',
          "text/Cargo.toml": crate(
            "text",
            `${plain}[features]\nx = []\n[[test]]\nname = "it"\nrequired-features = ["x"]\n`,
          ),
          "text/tests/it/main.rs": "mod slug;\n",
          "text/tests/it/slug.rs": testOf("works", 'text::slug("Top 10") == "top-10"'),
          "web/Cargo.toml": crate("web"),
          "web/tests/it/main.rs": "mod slug;\n",
          "web/tests/it/slug.rs": testOf("works", "true"),
        },
        path: "text/src/lib.rs",
        code: { old: slug("true"), right: slug("c.is_alphanumeric()"), wrong: slug("c.is_alphabetic()") },
        tests: { "text/tests/c1.rs": testOf("c1", 'text::slug("Hi, you!") == "hi-you"') },
      });
      const [{ evidence }] = await w.events(wrong.runId, "evidence");
      expect(evidence.failures.map(({ id }) => id)).toEqual([
        "text/tests/it/main.rs::slug::works (--all-features)",
      ]);
      expect(existsSync(join(w.dir, "Cargo.lock"))).toBe(false);
    },
  );

  const add = (body: string, doc = "", more = "") =>
    `${doc}pub fn add(a: i32, b: i32) -> i32 { ${body} }\n\n#[cfg(test)]\nmod tests {\n    use super::*;\n\n    #[test]\n    fn adds() {\n        assert_eq!(add(1, 0), 1);\n${more}    }\n}\n`;

  test("an assertion in the source and a doc test are witnesses", async () => {
    const fixed = add(
      "a + b",
      "/// ```\n/// assert_eq!(app::add(2, 2), 4);\n/// ```\n",
      "        assert_eq!(add(1, 2), 3);\n",
    );
    const w = await world(
      { ...HAPPY, coder: [file("src/lib.rs", fixed)], tester: () => "" },
      { "Cargo.toml": crate("app"), "src/lib.rs": add("a - b") },
    );
    const { status, message, runId } = await w.run();
    expect(status, message).toBe("pass");
    const [{ evidence }] = await w.events(runId, "evidence");
    expect(evidence.witnesses).toEqual(["src/lib.rs::tests::adds", "app::src/lib.rs - add"]);
  });

  test("a suite that does not compile stops the run, unless its tests only call what is yet to be written", async () => {
    const w = await world(HAPPY, { "Cargo.toml": crate("app"), "src/lib.rs": add("missing(a, b)") });
    const stopped = await w.run();
    expect([stopped.message, w.model.of("coder").length]).toEqual([
      expect.stringContaining("cannot find function `missing`"),
      0,
    ]);
    expect((await w.cli("show", stopped.runId!, "--logs")).stdout).toContain(
      "cannot find function `missing`",
    );
    writeFiles(w.dir, { "src/lib.rs": add("a + b", "", "        assert!(missing());\n") });
    await w.run({ maxIterations: 1 });
    expect(w.model.of("coder")).not.toEqual([]);
  });

  test(
    "a fresh clone gets its crates, and a feature that needs another crate updates Cargo.lock",
    SLOW,
    async () => {
      // Only with `alloc` does tinyvec need another crate.
      const manifest = (features: string) =>
        crate(
          "app",
          `[lib]\ndoctest = false\n[dependencies]\ntinyvec = { version = "=1.8.0", features = [${features}] }\n`,
        );
      const lib = (kind: string) => `pub fn empty() -> usize { tinyvec::${kind}::<[u8; 1]>::new().len() }\n`;
      const w = await world(
        {
          ...HAPPY,
          coder: [file("Cargo.toml", manifest('"alloc"')) + file("src/lib.rs", lib("TinyVec"))],
          tester: [file("tests/c1.rs", testOf("c1", "app::empty() == 0"))],
        },
        { "Cargo.toml": manifest(""), "src/lib.rs": lib("ArrayVec").replace("len", "capacity") },
      );
      sh("cargo generate-lockfile")(w.dir);
      exported({ CARGO_HOME: scratch() });
      const result = await w.run();
      expect(result.status, result.message).toBe("pass");
      expect(w.read("Cargo.lock")).toContain("tinyvec_macros");
    },
  );

  /** A folder of crates, as `cargo vendor` makes: `left` in two versions, of which the second has lost a function. */
  const vendored = (folder: string) =>
    Object.fromEntries(
      Object.entries({ "1.0.0": "pub fn pad() {}\n", "2.0.0": "" }).flatMap(([version, lib]) => [
        [`${folder}/left-${version}/Cargo.toml`, crate("left").replace("0.1.0", version)],
        [`${folder}/left-${version}/src/lib.rs`, lib],
        [`${folder}/left-${version}/.cargo-checksum.json`, '{"files":{}}'],
      ]),
    );
  const replaced = '[source.crates-io]\nreplace-with = "ours"\n[source.ours]\ndirectory = "vendor"\n';

  test.for(["the project", "the user"])(
    "with the source that %s replaces, an upgrade is tested on the new version",
    async (who) => {
      const settings = { ".cargo/config.toml": replaced, ...vendored("vendor") };
      const manifest = (version: string) => crate("app", `[dependencies]\nleft = "${version}"\n`);
      const home = writeFiles(
        scratch(),
        who === "the user"
          ? { ...settings, ".cargo/config.toml": `${replaced}[registry]\ntoken = "users-token"\n` }
          : {},
      );
      exported({ CARGO_HOME: join(home, ".cargo") });
      const sees = `std::fs::read_to_string("${home}/.cargo/config.toml").unwrap_or_default().contains("users-token")`;
      const w = await world(
        { ...HAPPY, planner: () => plan(), coder: () => file("Cargo.toml", manifest("2")), tester: () => "" },
        {
          "Cargo.toml": manifest("1"),
          "tests/it.rs": testOf("pads", `{ left::pad(); !${sees} }`),
          ...(who === "the project" && settings),
        },
      );
      const { runId } = await w.run({ maxIterations: 1 });
      const [{ evidence }] = await w.events(runId, "evidence");
      expect(evidence.failures).toContainEqual(
        expect.objectContaining({ id: "tests/it.rs::pads", kind: "regression" }),
      );
      expect(JSON.stringify(evidence.failures)).toContain("cannot find function `pad`");
    },
  );
});

test.skipIf(!has("cargo --version"))(
  "one blanking settles every function that tests reach directly",
  async () => {
    const names = ["a", "b", "c", "d"];
    const lib = (value: number) =>
      names.map((name) => `pub fn ${name}() -> i32 {\n    ${value}\n}\n`).join("");
    const tests = names
      .slice(0, 3)
      .map((name) => testOf(`c1_${name}`, `app::${name}() == 2`))
      .join("");
    const w = await world(
      { ...HAPPY, coder: () => file("src/lib.rs", lib(2)), tester: [file("tests/two.rs", tests)] },
      { "Cargo.toml": crate("app", "[lib]\ntest = false\ndoctest = false\n"), "src/lib.rs": lib(1) },
    );
    const { status, message, runId } = await w.run();
    expect([status, message.match(/lib\.rs::\w/g)]).toEqual(["unverified", ["lib.rs::d"]]);
    const logs = (await w.cli("show", runId!, "--logs")).stdout;
    // The old tree, the new one, the old with the new tests, all four blanked, and the last alone.
    expect(new Set(logs.match(/(?<=^\$ cargo test.*# on tree )\w+/gm)).size).toBe(5);
  },
);
