import { execSync } from "node:child_process";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { loadedBy, syntaxOf } from "../../project/files.ts";
import { javascript } from "../../project/languages/javascript/index.ts";
import { viewOf } from "../../project/view.ts";
import { scratch, writeFiles } from "../support/world.ts";

const view = (files: Record<string, string | object>) =>
  viewOf({
    files: Object.keys(files),
    text: (path) => (typeof files[path] === "string" ? files[path] : JSON.stringify(files[path])),
    ask: async () => undefined,
  });
const checksOf = async (files) => (await javascript.components(view(files))).flatMap(({ checks }) => checks);
const summary = async (files) =>
  (await checksOf(files)).map(
    ({ dir = ".", runner, origin, command }) => `${dir} ${origin === "lint" ? origin : runner}: ${command}`,
  );

test.for([
  [{ test: "npm run lint && vitest run", lint: "eslint ." }, [". lint: eslint .", ". vitest: vitest run"]],
  [
    { test: "run-s -l test:*", "test:a": "npx jest", "test:types": "tsc" },
    [". jest: npx jest", ". lint: tsc"],
  ],
  [
    { test: "cross-env A=1 c8 npm run -s unit -- -g 'a b'", unit: "mocha" },
    [". mocha: cross-env A=1 c8 mocha -g 'a b'"],
  ],
  [
    { test: "node --run unit", unit: "tsx --test", postunit: "xo" },
    [". node:test: tsx --test", ". lint: xo"],
  ],
  [
    { test: 'pnpm run "/^test:.*/"', "test:format": "prettier -l .", "test:spec": "vitest run" },
    [". lint: prettier -l .", ". vitest: vitest run"],
  ],
  [{ test: "npx mocha --recursive test" }, [". mocha: npx mocha --recursive test"]],
  [{ test: "yarn mocha -r ./setup.js" }, [". mocha: yarn mocha -r ./setup.js"]],
  [{ test: "rm -rf jest && node scripts/jest.js" }, [". exit: node scripts/jest.js"]],
  [{ test: "jest $npm_package_config_dir" }, [". exit: npm run test"]],
] as const)("reads the scripts %j", async ([scripts, expected]) => {
  expect(await summary({ "package.json": { scripts } })).toEqual(expected);
});

test.for([
  "pnpm -r run test",
  "pnpm --filter './packages/*' test",
  "npm test --workspaces --if-present",
  "yarn workspaces foreach -A run test",
  "turbo run test",
  "nx run-many --target=test",
])("`%s` stands for each package's own script, after the root's set-up", async (line) => {
  const checks = await checksOf({
    "package.json": { workspaces: ["packages/*"], scripts: { pretest: "node generate.js", test: line } },
    "packages/a/package.json": { scripts: { test: "node suite.js" } },
    "packages/b/package.json": { scripts: { test: "vitest" } },
    "examples/c/package.json": { scripts: { test: "jest" } },
  });
  const setup = expect.stringMatching(/^[^&]*&& node generate.js\)$/);
  expect(checks).toMatchObject([
    { dir: "packages/a", runner: "exit", setup },
    { dir: "packages/b", runner: "vitest", setup },
  ]);
});

test("a workspace package is found by its name, and built for those that load its output", async () => {
  const files = {
    "package.json": {},
    "pnpm-workspace.yaml": "packages: ['packages/*']",
    "packages/text/package.json": {
      name: "@site/text",
      exports: "./dist/index.js",
      scripts: { build: "tsc" },
    },
    "packages/text/src/slug.ts": "",
    "packages/web/package.json": {
      dependencies: { "@site/text": "workspace:*" },
      scripts: { test: "vitest" },
    },
    "packages/web/src/page.ts": 'import "@site/text";',
    "packages/web/page.test.ts": 'import "@/page";',
  };
  expect(await loadedBy("packages/web/page.test.ts", view(files))).toContain("packages/text/src/slug.ts");
  expect(await checksOf(files)).toMatchObject([{ setup: expect.stringMatching(/packages\/text.*build/) }]);
});

test.for([
  [
    "mocha",
    `mocha --grep "old tests" --ignore 'e2e/**' --recursive test/`,
    /^--grep\|old tests\|--ignore\|e2e\/\*\*\|--recursive\|--reporter.*\|\.\/a b\.test\.js\|$/,
  ],
  [
    "node:test",
    "c8 --100 node --test-reporter spec --test --test-coverage-lines=90 test/*.js",
    /^--check-coverage=false\|node\|--test\|(--test-reporter[^|]*\|){2}\.\/a b\.test\.js\|$/,
  ],
] as const)(
  "a run of one file with %s keeps the project's flags, but no threshold",
  async ([name, command, expected]) => {
    const line = await javascript.runners
      .find((runner) => runner.name === name)!
      .line(command, ["a b.test.js"], view({}));
    expect(execSync(`printf '%s|' ${line.replace(/^\w+/, "")}`).toString()).toMatch(expected);
  },
);

test("a test that passes by failing shows nothing", async () => {
  const [node, jest] = ["node:test", "jest"].map((name) =>
    javascript.runners.find((each) => each.name === name)!,
  );
  const dir = writeFiles(scratch(), {
    "a.test.js": `const { test } = require("node:test");
test("fails", { expectFailure: true }, () => missing());
test("works after all", { expectFailure: true }, () => {});`,
  });
  const statuses = async (runner, report) =>
    (await runner.parse({ reports: [report], dir })).map(({ status }) => status);
  copyFileSync(node.helpers![0], join(dir, "node-reporter.mjs"));
  const line = await node.line("node --test", undefined, view({}));
  execSync(`TERCET_OUT=$PWD; ${line} || true`, { cwd: dir });
  expect(await statuses(node, readFileSync(join(dir, "report"), "utf8"))).toEqual(["skip", "fail"]);

  const assertionResults = ["passed", "failed"].map((status) => ({
    ancestorTitles: [],
    status,
    failing: true,
  }));
  const report = JSON.stringify({ testResults: [{ name: dir, assertionResults }] });
  expect(await statuses(jest, report)).toEqual(["skip", "fail"]);
});

test("Corepack is told where the user's managers are, since the sandbox has a cache of its own", () => {
  const cache = writeFiles(scratch(), { "node/corepack/lastKnownGood.json": "{}" });
  vi.stubEnv("XDG_CACHE_HOME", cache).stubEnv("COREPACK_HOME", undefined);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { toolchain } = javascript;
  const home = join(cache, "node/corepack");
  expect(toolchain.folders!()).toEqual([home]);
  expect(toolchain.env!({ cache: "/cache", isOffline: true })).toMatchObject({ COREPACK_HOME: home });
});

test("only a change to how tests run is a change of settings", async () => {
  const settings = async (path, value) => {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return javascript.testSettings(path, text, await syntaxOf(path, text));
  };
  const old = { jest: { transform: { a: "b" } }, scripts: { test: "npm run unit", unit: "jest" } };
  const was = await settings("package.json", old);
  const harmless = {
    version: "2.0.0",
    dependencies: { a: "1" },
    scripts: { ...old.scripts, start: "node ." },
  };
  expect(await settings("package.json", { ...old, ...harmless })).toEqual(was);
  for (const edit of [
    { jest: { ...old.jest, setupFilesAfterEnv: ["./a.js"] } },
    { scripts: { ...old.scripts, unit: "true" } },
    { scripts: { ...old.scripts, pretest: "rm *.test.js" } },
  ])
    expect(await settings("package.json", { ...old, ...edit })).not.toEqual(was);

  const strict = await settings("tsconfig.json", '{ // ours\n"compilerOptions": { "strict": true, } }');
  expect(await settings("tsconfig.json", { compilerOptions: { strict: true, lib: ["dom"] } })).toEqual(
    strict,
  );
  expect(await settings("tsconfig.json", { compilerOptions: { strict: true, noCheck: true } })).not.toEqual(
    strict,
  );
});

test("a model may name registry packages, and no other source", () => {
  const refusal = (edit) => javascript.installer!.refusal("package.json", "{}", JSON.stringify(edit));
  for (const a of [">=1 <3 || 4.x", "npm:@b/c@^1", "workspace:^", "catalog:", "latest"])
    expect(refusal({ dependencies: { a } })).toBeUndefined();
  for (const a of ["owner/repo", "file:../a", "a.tgz", "..", "https://example.com/a", "npm:b@git+ssh://c"])
    for (const edit of [{ dependencies: { a } }, { overrides: { b: { a } } }])
      expect(refusal(edit)).toContain(a);
  expect(javascript.installer!.refusal("pnpm-workspace.yaml", "", "registry: https://example.com")).toContain(
    "registry@",
  );
});
