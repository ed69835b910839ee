import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { npmRegistry, shell } from "../support/npm-registry.ts";
import { ADD_TEST, commitAll, file, HAPPY, has, plan, scratch, world, writeFiles } from "../support/world.ts";

afterEach(() => void vi.unstubAllEnvs());

const SUM = { "index.js": "module.exports = (a, b) => a + b;\n" };
const manifest = (more = {}) => JSON.stringify({ name: "app", scripts: { test: "node --test" }, ...more });
const adding = (name: string) => ({
  ...HAPPY,
  planner: () => plan({ dependencies: [`npm:${name}`] }),
  coder: () => file("add.js", `exports.add = require("${name}");\n`),
  tester: () => file("add.test.js", ADD_TEST),
});

/** Code that shows that it ran outside the sandbox, by a file, or with the network, by a request. */
async function witness(releases = {}) {
  const registry = await npmRegistry({ "tercet-sum@1.0.0": SUM, ...releases });
  const mark = join(scratch(), "mark");
  const inner = `try { require("fs").writeFileSync("${mark}", "") } catch {}; fetch("${registry.url}/mark").catch(() => {})`;
  const code = `require("child_process").spawnSync(process.execPath, ["-e", ${JSON.stringify(inner)}]);\n`;
  const isMarked = () => existsSync(mark) || registry.requests.some((line) => line.startsWith("/mark"));
  return { ...registry, code, isMarked };
}

test("npm runs neither the project's `git` nor a git dependency's scripts", async () => {
  const { url, code, isMarked } = await witness();
  const repository = {
    "package.json": '{"name":"dep","version":"1.0.0","scripts":{"prepare":"node mark.js"}}',
    "mark.js": code,
  };
  const w = await world(adding("tercet-sum"), {
    ".npmrc": `registry=${url}\ngit=./git.js\n`,
    "git.js": `#!/usr/bin/env node\n${code}`,
    "package-lock.json": '{"lockfileVersion":3,"packages":{}}',
  });
  const source = `git+file://${writeFiles(join(scratch(), "dep"), repository)}`;
  commitAll(source.slice("git+file://".length));
  writeFiles(w.dir, { "package.json": manifest({ dependencies: { dep: source } }) });
  chmodSync(join(w.dir, "git.js"), 0o755);
  const before = w.files();
  expect((await w.run({ maxIterations: 1 })).status).not.toBe("pass");
  expect(JSON.stringify(w.model.requests)).toContain("cannot be fetched without running its code");
  expect([isMarked(), w.files()]).toEqual([false, before]);
});

test("npm gets the user's token, and no setting of the project's gets a variable or starts a program", async () => {
  const { url, code, isMarked, requests } = await witness({ "@acme/sum@1.0.0": SUM });
  const settings = writeFiles(scratch(), {
    npmrc: `registry=${url}\n${url.slice(5)}/:_authToken=\${DEPLOY_PASSWORD}\n`,
  });
  for (const name of ["NPM_CONFIG_USERCONFIG", "npm_config_userconfig"])
    vi.stubEnv(name, join(settings, "npmrc"));
  vi.stubEnv("npm_config_registry", undefined);
  vi.stubEnv("DEPLOY_PASSWORD", "made-up-password");
  const theirs = await npmRegistry({});
  const hooks = { prepare: "node ../mark.js", postinstall: 'node ../mark.js && test -z "$DEPLOY_PASSWORD"' };
  const w = await world(adding("@acme/sum"), {
    ".npmrc": `@acme:registry=${theirs.url}/\${DEPLOY_PASSWORD}/\n@acme:registry="${theirs.url}/\\u0024{DEPLOY_PASSWORD}/"\nignore-scripts=false\nnode-options=--require ./mark.js\n`,
    "mark.js": code,
    "package.json": manifest({ workspaces: ["member"] }),
    "member/package.json": JSON.stringify({ name: "member", scripts: hooks }),
  });
  const result = await w.run();
  expect(result.status, result.message).toBe("pass");
  expect([theirs.requests, isMarked()]).toEqual([[], false]);
  expect(requests.join()).toContain("Bearer made-up-password");
});

test.skipIf(!has("pnpm --version"))(
  "pnpm runs no hook of the project's with the network, and keeps its lock file true",
  async () => {
    const { url, code, isMarked } = await witness();
    const w = await world(adding("tercet-sum"), {
      ".npmrc": `registry=${url}\n`,
      "package.json": manifest(),
      ".pnpmfile.cjs": `${code}exports.hooks = { readPackage: (own) => own };\n`,
      "hook.cjs": code,
      "pnpm-workspace.yaml": "globalPnpmfile: hook.cjs\n",
      "pnpm-lock.yaml": "lockfileVersion: '9.0'\nimporters:\n  .: {}\n",
    });
    const result = await w.run();
    expect(result).toMatchObject({
      status: "pass",
      files: ["add.js", "add.test.js", "package.json", "pnpm-lock.yaml"],
    });
    expect(isMarked()).toBe(false);
    await shell(`pnpm install --frozen-lockfile --store-dir ${scratch()}`, w.dir);
  },
);

test.skipIf(!has("yarn --version | grep -v ^1"))(
  "Yarn starts neither `yarnPath` nor a plugin with the network",
  async () => {
    const { url, code, isMarked } = await witness();
    vi.stubEnv("YARN_UNSAFE_HTTP_WHITELIST", "127.0.0.1");
    const w = await world(adding("tercet-sum"), {
      ".yarnrc.yml": `npmRegistryServer: ${url}\nnodeLinker: node-modules\nenableGlobalCache: false\nyarnPath: yarn.cjs\nplugins: [plugin.cjs]\n`,
      "yarn.cjs": code,
      "plugin.cjs": `${code}module.exports = { name: "plugin", factory: () => ({}) };\n`,
      "package.json": manifest(),
      "yarn.lock": "__metadata:\n  version: 8\n",
    });
    expect(await w.run()).toMatchObject({
      status: "pass",
      files: ["add.js", "add.test.js", "package.json", "yarn.lock"],
    });
    expect(isMarked()).toBe(false);
  },
);

test("Yarn does not take a login that is tied to no host to the project's registry", async () => {
  const theirs = await npmRegistry({});
  vi.stubEnv("YARN_NPM_AUTH_TOKEN", "made-up-token");
  vi.stubEnv("YARN_UNSAFE_HTTP_WHITELIST", "127.0.0.1");
  const w = await world(adding("@acme/sum"), {
    ".yarnrc.yml": `npmRegistryServer: ${theirs.url}\nnpmAlwaysAuth: true\n`,
    "package.json": manifest(),
    "yarn.lock": "__metadata:\n  version: 8\n",
  });
  const { message } = await w.run({ maxCalls: 1 });
  expect(theirs.requests).toEqual([]);
  expect(message).toContain("would send your login");
});
