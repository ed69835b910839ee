import { expect, test } from "vitest";
import { cmakeTestSettings } from "../../project/languages/c/cmake.ts";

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
