import type { RunnerSample, SyntaxSample } from "./sample.ts";

export const runners: Record<string, RunnerSample> = {
  ctest: {
    needs: "ctest --version && cc --version",
    files: {
      "CMakeLists.txt": `cmake_minimum_required(VERSION 3.20)
project(add C)
option(ADD_BUILD_TESTS "Build the tests" OFF)
add_library(add add.c)
if(ADD_BUILD_TESTS)
  enable_testing()
  file(GLOB tests tests/*.c)
  foreach(path \${tests})
    get_filename_component(name \${path} NAME_WE)
    add_executable(\${name} \${path})
    target_link_libraries(\${name} add)
    add_test(NAME \${name} COMMAND \${name})
  endforeach()
endif()
`,
      "add.c": "int add(int a, int b) { return a - b; }\n",
    },
    target: "add.c",
    path: (name) => `tests/${name}.c`,
    source: (_, a, b) => `int add(int, int);\nint main(void) { return add(${a}, ${b}) != ${a + b}; }\n`,
  },
};

export const syntax: SyntaxSample = {
  source: {
    path: "src/cart.cpp",
    text: `#include "cart.h"\n// int fake() { 中 }\nstruct Cart {\n  int total() const { return 2; }\n};\nconst char *name(\n  int item) { return "x"; }\n`,
    definitions: ["Cart", "name"],
    imports: ["cart.h"],
  },
  hollow: { mark: "__builtin_trap", count: 2 },
  test: {
    path: "src/cart_test.cc",
    text: "void helper(int a, int b) {}\nTEST(Cart, Total) { EXPECT_EQ(1, 1); }\nTEST_F(Shop, Price) {}\n",
    tests: ["Total", "Price"],
  },
};
