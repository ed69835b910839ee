import { existsSync, realpathSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { npmRegistry, shell } from "../support/npm-registry.ts";
import {
  ADD_TEST,
  file,
  HAPPY,
  has,
  jsTest,
  plan,
  scratch,
  sh,
  SLOW,
  world,
  writeFiles,
} from "../support/world.ts";

afterEach(() => void vi.unstubAllEnvs());

const SUM = "module.exports = (a, b) => a + b;\n";
const RELEASES = {
  "tercet-left@1.0.0": { "index.js": "exports.pad = (text) => ` ${text}`;\n" },
  "tercet-left@2.0.0": { "index.js": "exports.padStart = (text) => ` ${text}`;\n" },
  "tercet-sum@1.0.0": { "index.js": SUM },
  "tercet-native@1.0.0": {
    "package.json": JSON.stringify({
      scripts: { install: 'test -f "$npm_config_nodedir/bin/node" && cp source.js index.js' },
    }),
    "source.js": SUM,
  },
  "tercet-download@1.0.0": { "package.json": '{"scripts":{"install":"exit 1"}}' },
};
/** From version 12, npm runs no others. */
const allowScripts = { "tercet-native": true, "tercet-download": true };
const manifest = (dependencies: object) =>
  `${JSON.stringify({ name: "app", scripts: { test: "node --test" }, dependencies, allowScripts }, null, 2)}\n`;
const LEFT = { "tercet-left": "^1.0.0" };
const APP = {
  ".gitignore": "node_modules\n.pnp.*\n.yarn\n",
  "package.json": manifest(LEFT),
  "pad.test.js": jsTest('test("pads", () => assert.equal(pad("a"), " a"));', "pad", "tercet-left"),
};
const using = (name: string) => file("add.js", `exports.add = require("${name}");\n`);
const planning = (name: string) => ({
  ...HAPPY,
  planner: () => plan({ dependencies: [`npm:${name}`] }),
  coder: () => using(name),
});

test("checks run on the versions that the delivered manifest names, and the user's stay", async () => {
  const { url } = await npmRegistry(RELEASES);
  const edit = (dependencies) =>
    `${using("tercet-native")}\n${file("package.json", manifest({ ...dependencies, "tercet-native": "1" }))}`;
  const w = await world(
    { ...HAPPY, coder: [edit({ "tercet-left": "^2.0.0" }), edit(LEFT)] },
    { ...APP, ".npmrc": `registry=${url}\n` },
  );
  await shell("npm install", w.dir);
  const result = await w.run();
  expect(result, result.message).toMatchObject({ status: "pass", iterations: 2 });
  const [upgraded] = await w.events(result.runId, "evidence");
  expect(upgraded.evidence.failures).toMatchObject([{ id: "pad.test.js::pads", kind: "regression" }]);
  expect(w.read("package-lock.json")).toContain("node_modules/tercet-native");
  expect(existsSync(join(w.dir, "node_modules/tercet-native"))).toBe(false);
});

test("a package that cannot be built is named before any code is written", async () => {
  const { url } = await npmRegistry(RELEASES);
  const w = await world(planning("tercet-download"), {
    "package.json": JSON.stringify({ allowScripts }),
    ".npmrc": `registry=${url}\n`,
  });
  await w.run({ maxIterations: 1 });
  const [first] = w.model.requests.filter(({ role }) => role === "coder");
  expect(first.text).toContain("tercet-download does not build offline");
});

test("an import that the manifest lacks is added to it, also with no sandbox", async () => {
  const { url } = await npmRegistry(RELEASES);
  const w = await world(
    { ...HAPPY, coder: [using("tercet-sum"), file("package.json", manifest({ "tercet-sum": "1" }))] },
    {
      ".gitignore": "node_modules\n",
      ".npmrc": `registry=${url}\n`,
      "package.json": manifest({}),
      "node_modules/tercet-sum/package.json": '{"version":"0.1.0"}',
      "node_modules/tercet-sum/index.js": "module.exports = () => 0;\n",
    },
  );
  const result = await w.run({ sandbox: false });
  expect(result, result.message).toMatchObject({ status: "pass", iterations: 2 });
  const [first] = await w.events(result.runId, "evidence");
  expect(first.evidence.failures[0].message).toContain("imports tercet-sum, which no manifest declares");
});

test("a fresh clone on Yarn 1 gets its packages, and a planned one in its own lock file", SLOW, async () => {
  const { url } = await npmRegistry(RELEASES);
  const lock = `# yarn lockfile v1\n\ntercet-left@^1.0.0:\n  version "1.0.0"\n  resolved "${url}/tercet-left/-/tercet-left-1.0.0.tgz"\n`;
  const w = await world(planning("tercet-native"), {
    ...APP,
    "package.json": APP["package.json"].replace("allowScripts", "unused"),
    ".yarnrc": `registry "${url}"\n`,
    "yarn.lock": lock,
  });
  const result = await w.run();
  expect(result, result.message).toMatchObject({
    status: "pass",
    files: ["add.js", "add.test.js", "package.json", "yarn.lock"],
  });
  expect(w.read("yarn.lock")).toMatch(/yarn lockfile v1[^]*\ntercet-native@/);
  const [{ evidence }] = await w.events(result.runId, "evidence");
  expect(evidence).toMatchObject({ passed: 2, oldFailures: [] });
});

test.skipIf(!has("yarn --version | grep -v ^1"))(
  "Yarn's Plug'n'Play runs the tests, with a planned package",
  SLOW,
  async () => {
    const { url } = await npmRegistry(RELEASES);
    vi.stubEnv("YARN_UNSAFE_HTTP_WHITELIST", "127.0.0.1");
    const w = await world(planning("tercet-native"), {
      ...APP,
      ".yarnrc.yml": `npmRegistryServer: ${url}\n`,
      "yarn.lock": "",
    });
    await shell("yarn install", w.dir);
    const map = w.read(".pnp.cjs");
    const result = await w.run();
    expect(result, result.message).toMatchObject({
      status: "pass",
      files: ["add.js", "add.test.js", "package.json", "yarn.lock"],
    });
    const [{ evidence }] = await w.events(result.runId, "evidence");
    expect([evidence.passed, w.read(".pnp.cjs") === map]).toEqual([2, true]);
    await shell("yarn install --immutable --mode=skip-build", w.dir);
  },
);

test.skipIf(!has("pnpm --version"))(
  "a pnpm in a folder named .bin installs for a workspace's package, and runs in its script",
  SLOW,
  async () => {
    const { url } = await npmRegistry(RELEASES);
    const bin = writeFiles(join(scratch(), "node_modules/.bin"), { ".keep": "" });
    const real = realpathSync(sh("command -v pnpm")(".").trim());
    symlinkSync(real, join(bin, "pnpm"));
    const others = process.env
      .PATH!.split(delimiter)
      .filter((folder) => !existsSync(join(folder, "pnpm")) || existsSync(join(folder, "node")));
    vi.stubEnv("PATH", [bin, ...others].join(delimiter));
    const w = await world(
      {
        ...HAPPY,
        planner: () =>
          plan({
            dependencies: ["npm:tercet-native"],
            task_list: [{ id: 1, task: "add", priority: "high", files: ["a/add.js"] }],
          }),
        coder: () => file("a/add.js", 'exports.add = require("tercet-native");\n'),
        tester: () => file("a/add.test.js", ADD_TEST),
      },
      {
        ".npmrc": `registry=${url}\n`,
        "package.json": '{"scripts":{"test":"pnpm -r run test"}}',
        "pnpm-workspace.yaml": "# ours\npackages: [a]\nallowBuilds:\n  tercet-native: true\n",
        "pnpm-lock.yaml": "lockfileVersion: '9.0'\nimporters:\n  .: {}\n",
        "a/package.json": '{"scripts":{"test":"pnpm exec node --test"}}',
      },
    );
    expect(await w.run()).toMatchObject({
      status: "pass",
      files: ["a/add.js", "a/add.test.js", "a/package.json", "pnpm-lock.yaml"],
    });
  },
);
