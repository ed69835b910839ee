import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { BAD, ROOT, sh } from "../../support/world.ts";
import type { RunnerSample, SyntaxSample } from "./sample.ts";

const project = (script, header = "") => ({
  files: { "package.json": JSON.stringify({ scripts: { test: script } }), "add.js": BAD },
  target: "add.js",
  path: (name) => `${name}.test.js`,
  source: (name, a, b) =>
    `${header}const { add } = require("./add.js");\nit("${name}", () => require("assert").equal(add(${a}, ${b}), ${a + b}));\n`,
});
const install = (name) => sh(`npm install --prefer-offline --ignore-scripts --no-audit --save-dev ${name}`);

export const runners: Record<string, RunnerSample> = {
  "node:test": project("node --test", 'const { it } = require("node:test");\n'),
  vitest: {
    ...project("vitest run --globals"),
    setUp: (dir) => symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules")),
  },
  jest: { ...project("jest"), setUp: install("jest") },
  mocha: { ...project("mocha '*.test.js'"), setUp: install("mocha") },
  ava: {
    ...project("npx ava"),
    source: (name, a, b) =>
      `const { add } = require("./add.js");\nconst test = require("ava");\n(test.default ?? test)("${name}", (t) => t.is(add(${a}, ${b}), ${a + b}));\n`,
    setUp: install("ava"),
    isSlow: true,
  },
};

export const syntax: SyntaxSample = {
  source: {
    path: "shop.ts",
    text: `import { a } from "./a.ts";\nexport * from "b";\n// function fake() { 中 }\nexport function price<T>(\n  item: { id: T },\n): { n: 1 } { return { n: 1 }; }\nconst tax = (n: number) => n * 2;\nexport class Cart { total() { return 2; } }\n`,
    definitions: ["price", "tax", "Cart"],
    imports: ["./a.ts", "b"],
  },
  hollow: { mark: "{}", count: 3 },
  test: {
    path: "shop.test.js",
    text: '// it("old", …)\ndescribe("cart", () => { it.skip(`total`, () => expect(1).toBe(1)); });\ntest("price", () => {});\n',
    tests: ["total", "price"],
  },
};
