import { expect, test } from "vitest";
import { cmakeTestSettings, ctest } from "../../project/languages/c/cmake.ts";
import { components, isTestFile } from "../../project/languages/c/components.ts";
import { viewOf } from "../../project/view.ts";

test("a CMake file may gain sources and tests, but not disarm one", () => {
  const before = "add_library(a a.c)\nadd_test(NAME a\n  COMMAND a) # the first\n";
  const was = cmakeTestSettings(before);
  const grown = cmakeTestSettings("add_library(a a.c b.c)\nADD_TEST(NAME a COMMAND a)\nadd_test(b b)\n");
  expect(grown).toMatchObject(was);
  expect(cmakeTestSettings(before.replace("add_test", "#add_test"))).not.toMatchObject(was);
  expect(cmakeTestSettings(`${before}set_tests_properties(a PROPERTIES WILL_FAIL ON)`)).not.toMatchObject(
    was,
  );
});

test("a test file is known by its name, and an English word is none", () => {
  const tests = ["xmltest.cpp", "a/test_io.c", "ParserTest.cc", "format-test.cc", "unittests.c"];
  const others = ["latest.c", "get_fastest.cpp", "testament.c", "test.h"];
  expect([...tests, ...others].filter(isTestFile)).toEqual(tests);
});

test.for([
  [{}, "1.0", ["meson"]],
  [{}, undefined, []],
  [{ "t/meson.build": "", "configure.ac": "", "t/Makefile.am": "TESTS = a" }, "1.0", ["autoreconf"]],
  [{ "CMakeLists.txt": "enable_testing()" }, "1.0", ["cmake"]],
] as const)(
  "beside %j, with programs of version %s, the tests run by %j",
  async ([more, version, programs]) => {
    const files = { "meson.build": "subdir('t')", "t/meson.build": "  test('a', exe)", ...more };
    const view = viewOf({ files: Object.keys(files), text: (path) => files[path], ask: async () => version });
    expect((await components(view)).map(({ checks }) => checks[0].command.split(" ")[0])).toEqual(programs);
  },
);

test.for([
  ["builds", "", ["-DBUILD_TESTS=ON", "-DUTILS=ON"]],
  ["does not build", undefined, ["-DBUILD_TESTS=ON"]],
] as const)(
  "an optional part with tests of its own, which %s, sets the switches",
  async ([, answer, switches]) => {
    const options = ["BUILD_TESTS", "UTILS", "GUI", "VALGRIND", "SMALL"].map(
      (name) => `option(${name} "A (b)" OFF)`,
    );
    const files = {
      "CMakeLists.txt": `${options.join("\n")}\nenable_testing()
if (UTILS)\n  if(NOT WIN32)\n  endif()\n  add_library(utils u.c)\nendif()
if(GUI)\n  add_library(gui g.c)\nendif()
if(SMALL)\nelse()\n  add_library(big b.c)\n  add_test(big big)\nendif()`,
      "tests/CMakeLists.txt": "if(UTILS)\n  if(VALGRIND)\n    add_test(u valgrind u)\n  endif()\nendif()",
    };
    const view = viewOf({ files: Object.keys(files), text: (path) => files[path], ask: async () => answer });
    const [{ checks }] = await components(view);
    expect(checks[0].command.match(/-D\S+/g)).toEqual(switches);
  },
);

test("a test that crashes without a word is reported with its signal", async () => {
  const failed = (why, output) =>
    `<testsuite><testcase name="a"><failure message="${why}"/><system-out>${output}</system-out></testcase></testsuite>`;
  const reports = [failed("SEGFAULT", ""), failed("Failed", "1 != 2")];
  const results = await ctest.parse({ reports } as any);
  expect(results.map(({ message }) => message)).toEqual(["SEGFAULT", "1 != 2"]);
});
