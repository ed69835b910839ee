import type { Language } from "../../language.ts";
import { checkIn } from "../../steps.ts";
import { cmakeTestSettings, commandFor, ctest, isCMakeFile, SOURCE } from "./cmake.ts";
import { components, isTestFile } from "./components.ts";
import { grammar } from "./grammar.ts";

/** C and C++. Their packages are the system's, so there is no installer. */
export const c: Language = {
  name: "c",
  role: (path) => (isTestFile(path) ? "test" : SOURCE.test(path) ? "source" : undefined),
  grammar: (path) => (SOURCE.test(path) ? grammar : undefined),
  testSettings: (path, text) => (isCMakeFile(path) ? cmakeTestSettings(text) : undefined),
  components,
  infer: async (path, component) =>
    ctest.takes(path) && component.has("CMakeLists.txt")
      ? checkIn(".", "ctest", commandFor(component))
      : undefined,
  guide: async () =>
    "C or C++: a program under tests/ that exits with 0 only if all is well, and a tests/CMakeLists.txt with its add_executable and add_test",
  runners: [ctest],
  toolchain: {
    identify: "${CC:-cc} --version | head -1; cmake --version | head -1",
    variables: /^(CMAKE_(PREFIX_PATH|GENERATOR|BUILD_TYPE|TOOLCHAIN_FILE)|CPATH|C(PLUS)?_INCLUDE_PATH)$/,
    folders: () => process.env.CMAKE_PREFIX_PATH?.split(":") ?? [],
    keeps: { cache: ["cmake", "measured"], goesByTime: true, staysPut: true },
    // CMake 4 refuses a project that allows older versions, until it is told this. Users tell it once, in their own build folder.
    env: () => ({ CMAKE_POLICY_VERSION_MINIMUM: process.env.CMAKE_POLICY_VERSION_MINIMUM ?? "3.5" }),
  },
};
