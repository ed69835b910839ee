/** @module-tag slow */
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectToTellApart, JS, PY, type SlugJob } from "../support/slug.ts";
import { file, HAPPY, has, plan, ROOT, sh, world } from "../support/world.ts";

const scripts = (given: object, more = {}) => JSON.stringify({ scripts: given, ...more });
const SLUG = { path: "slug.js", code: JS, tests: { "test/new.test.js": JS.testers("../slug.js") } };
const RED_LINT = 'echo "old.js:1:1 error no-var" && exit 1';
const RED_TEST = 'require("node:test").test("old", () => require("node:assert").equal(1, 2));\n';
const PASSING = 'require("node:test").test("old", () => {});\n';

const JOBS: Record<string, SlugJob> = {
  "a red linter and a red suite hide no later suite": {
    ...SLUG,
    files: {
      "package.json": scripts({
        lint: RED_LINT,
        test: "npm run lint && node --test test/*.test.js && node --test e2e/*.test.js",
      }),
      "test/old.test.js": RED_TEST,
      "e2e/slug.test.js": JS.users("../slug.js"),
    },
  },
  "after a red linter, a script of no known runner judges the tests": {
    ...SLUG,
    files: {
      "package.json": scripts({ lint: RED_LINT, test: "npm run lint && node tools/suite.js" }),
      "tools/suite.js":
        'globalThis.same = require("assert").equal;\nglobalThis.slug = require("../slug.js").slug;\nrequire("../test.js");\n',
      "test.js": 'same(slug("Top 10"), "top-10");\n',
    },
    tests: { "test.js": 'same(slug("Top 10"), "top-10");\nsame(slug("Hi, you!"), "hi-you");\n' },
  },
  "a package in a subfolder runs its own script, with its ignored .env.test": {
    path: "packages/text/slug.js",
    code: JS,
    tests: { "test/new.test.js": JS.testers("../packages/text/slug.js") },
    files: {
      ".gitignore": ".env.test\n",
      "package.json": scripts({ test: "node --test test/*.test.js" }),
      "test/old.test.js": PASSING,
      "packages/text/package.json": scripts({ test: "node --test" }),
      "packages/text/.env.test": "SITE=example\n",
      "packages/text/slug.test.js": `process.loadEnvFile(".env.test");\n${JS.users("./slug.js")}`,
    },
  },
  "with no sandbox, a workspace's link leads to the changed copy": {
    path: "packages/text/index.js",
    code: JS,
    tests: { "packages/text/new.test.js": JS.testers("./index.js") },
    request: { sandbox: false },
    files: {
      ".gitignore": "node_modules\n",
      "package.json": scripts({ test: "npm test --workspaces" }, { workspaces: ["packages/*"] }),
      "packages/text/package.json": scripts({ test: "node --test" }, { name: "@site/text" }),
      "packages/web/package.json": scripts({ test: "node --test" }, { dependencies: { "@site/text": "*" } }),
      "packages/web/slug.test.js": JS.users("@site/text"),
    },
    setUp(dir) {
      mkdirSync(join(dir, "node_modules/@site"), { recursive: true });
      symlinkSync("../../packages/text", join(dir, "node_modules/@site/text"));
    },
  },
  "committed build output that a test loads is renewed first": {
    path: "src/slug.js",
    code: JS,
    tests: { "test/[id]/new.test.js": JS.testers("../../src/slug.js") },
    files: {
      "package.json": scripts({ build: "cp src/slug.js dist/", test: "node --test" }),
      "dist/slug.js": JS.old,
      "test/slug.test.js": JS.users("../dist/slug.js"),
    },
  },
  "Python beside JavaScript is tested too": {
    path: "backend/text.py",
    code: PY,
    tests: { "backend/test_new.py": PY.testers("text") },
    files: {
      "package.json": scripts({ test: "node --test" }),
      "old.test.js": PASSING,
      "backend/requirements.txt": "",
      "backend/test_text.py": PY.users("text"),
    },
  },
  "a red type check may move its old error, but not gain one": {
    ...SLUG,
    code: {
      old: `// TYPO old\n${JS.old}`,
      right: `${JS.right}// TYPO old\n`,
      wrong: `// TYPO old\n${JS.right}// TYPO new\n`,
    },
    files: {
      "package.json": scripts({ typecheck: "! grep -Hn TYPO slug.js", test: "node --test" }),
      "test/slug.test.js": JS.users("../slug.js"),
    },
  },
  "a test that the requirement names must turn green": {
    ...SLUG,
    request: { requirement: "test/slug.test.js fails on punctuation. Make it pass." },
    files: {
      "package.json": scripts({ test: "node --test" }),
      "test/slug.test.js": JS.users("../slug.js").replace("Top 10", "Top 10!"),
    },
  },
};

test.for(Object.keys(JOBS))("%s", async (name, { skip }) => {
  if (name.startsWith("Python") && !has("python3 --version")) skip("there is no python3");
  await expectToTellApart(JOBS[name]);
});

const fixing = (path: string, tests: Record<string, string>) => ({
  ...HAPPY,
  planner: () => plan({ task_list: [{ id: 1, task: "drop punctuation", priority: "high", files: [path] }] }),
  coder: () => file(path, JS.right),
  tester: () =>
    Object.entries(tests)
      .map(([name, text]) => file(name, text))
      .join("\n"),
});
const evidenceOf = async (w, { runId }) => (await w.events(runId, "evidence")).at(-1).evidence;

test("Jest runs a path that looks like a pattern, with no threshold and none of our flags in sight", async () => {
  const check = (name, body) =>
    `const { slug } = require("../../slug.js");\ntest("${name}", () => { ${body} });\n`;
  const jest = { collectCoverage: true, coverageThreshold: { global: { functions: 100 } } };
  const w = await world(
    fixing("slug.js", {
      "app/[id]/page.test.js": check("c1 drops", 'expect(slug("Hi, you!")).toBe("hi-you");'),
    }),
    {
      ".gitignore": "node_modules\ncoverage\n",
      "package.json": scripts({ test: "jest -i" }, { jest }),
      "slug.js": JS.old,
      "app/i/page.test.js": check(
        "sees its own arguments",
        'slug("a"); expect(process.argv.slice(2)).toEqual(["-i"]);',
      ),
      "setup.js": "globalThis.unused = () => {};\n",
      "setup.test.js": 'test("sets up", () => unused());\n',
    },
  );
  sh(
    `npm install --prefer-offline --ignore-scripts --no-audit --save-dev jest && npm pkg set 'jest.setupFilesAfterEnv[0]=./setup.js'`,
  )(w.dir);
  const result = await w.run();
  expect(result.status, result.message).toBe("pass");
  expect(await evidenceOf(w, result)).toMatchObject({
    passed: 3,
    oldFailures: [],
    witnesses: ["app/[id]/page.test.js::c1 drops"],
  });
});

test("in a workspace, a package's Vitest reads computed names and snapshots, and its linter runs once a tree", async () => {
  const rows = (list) =>
    `import { expect, test } from "vitest";\nimport { slug } from "../slug.js";\nfor (const row of [\n${list}]) test(JSON.stringify(row), () => expect(slug(row)).toMatchSnapshot());\n`;
  const snapshot = (text, slug) => `exports[\`"${text}" 1\`] = \`"${slug}"\`;\n`;
  const [path, stored] = ["packages/a/test/a.test.ts", "packages/a/test/__snapshots__/a.test.ts.snap"];
  const first = `// Vitest Snapshot v1\n\n${snapshot("Top 10", "top-10")}`;
  const w = await world(
    fixing("packages/a/slug.js", {
      [path]: rows('"Top 10",\n"Hi, you!",\n'),
      [stored]: first + snapshot("Hi, you!", "hi-you"),
    }),
    {
      ".gitignore": "node_modules\n",
      "package.json": scripts({ test: "pnpm -r run test" }),
      "pnpm-workspace.yaml": "packages: ['packages/*']\n",
      "packages/a/package.json": scripts({ lint: "true", test: "npm run lint && vitest run" }),
      "packages/a/slug.js": JS.old,
      [path]: rows('"Top 10",\n'),
      [stored]: first,
    },
  );
  symlinkSync(join(ROOT, "node_modules"), join(w.dir, "node_modules"));
  const result = await w.run();
  expect(result.status, result.message).toBe("pass");
  const { witnesses, checks } = await evidenceOf(w, result);
  expect(witnesses).toEqual([`${path}::"Hi, you!"`]);
  expect(checks.map(({ command, setup }) => [command, setup]).sort()).toEqual([
    ["true", undefined],
    ["vitest run", undefined],
  ]);
});
