import { expect, test } from "vitest";
import { bin, startPostgres } from "../support/postgres.ts";
import { expectToTellApart, JS } from "../support/slug.ts";
import {
  ADD_TEST,
  BUGGY,
  call,
  commitAll,
  file,
  FIXING,
  git,
  GOOD,
  has,
  jsTest,
  launch,
  readTree,
  TERCET,
  world,
} from "../support/world.ts";

const shell = (line) => `require("node:child_process").execSync(${JSON.stringify(line)}).toString().trim()`;
const needing = (expression, value) =>
  jsTest(`test("needs", () => assert.equal(${expression}, "${value}"));`);
const config = (lines) => `[[component]]\ndir = "."\n${lines}\n`;

test("a test that lacks a variable says so, and --env or tercet.toml gives it, even one that git ignores", async () => {
  const files = { ...BUGGY, "mode.test.js": needing("process.env.APP_MODE", "test") };
  const w = await world(FIXING, files, { APP_MODE: "test" });
  expect((await w.cli("run", "add", "--json")).json).toMatchObject({
    status: "unverified",
    message: expect.stringContaining(
      "mode.test.js could not run here: it reads APP_MODE. Pass --env APP_MODE",
    ),
  });
  expect((await w.cli("run", "add", "--env", "APP_MODE", "--json")).json.message).toMatch(/^2 checks pass/);
  const configured = await world(FIXING, {
    ...files,
    "tercet.toml": config('env = { APP_MODE = "test" }'),
    ".gitignore": "tercet.toml\n",
  });
  expect((await configured.run()).message).toMatch(/^2 checks pass/);
});

test("an env file is named when it is missed, and once listed reaches the checks and no model or log", async () => {
  const prints = jsTest(
    'test("token", () => { process.loadEnvFile(".env.local"); console.log(process.env.TOKEN); assert.ok(process.env.TOKEN); });',
  );
  const files = {
    ...BUGGY,
    ".env.local": "TOKEN=made-up-value-42\nDEEPSEEK_API_KEY=mine\n",
    "token.test.js": prints,
  };
  expect((await (await world(FIXING, files)).run()).message).toMatch(
    /could not run here: it needs \.env\.local.*env_files/,
  );

  const coder = [call("run", { command: "cat .env.local; echo $TOKEN | base64" }), file("add.js", GOOD)];
  const w = await world(
    { ...FIXING, coder },
    {
      ...files,
      "tercet.toml": config(
        'env_files = [".env.local"]\nchecks = ["echo $TOKEN; test $TOKEN && ! grep mine .env.local"]',
      ),
    },
  );
  const { runId, message } = await w.run();
  expect(message).toMatch(/^3 checks pass/);
  const seen = w.model.requests.map(({ raw }) => raw).join() + (await w.cli("show", runId!, "--logs")).stdout;
  expect(seen).not.toMatch(new RegExp(`made-up-value|${btoa("made-up-value-4")}`));
});

test("a suite of which nothing can run stops the run before any code is written, with the remedy", async () => {
  const refused = jsTest(
    'test("stores", async () => void (await require("events").once(require("net").connect(5432), "connect")));',
  );
  expect(await (await world(FIXING, { "add.js": GOOD, "db.test.js": refused })).run()).toMatchObject({
    status: "error",
    message: expect.stringMatching(/cannot start.*ECONNREFUSED.*`services` in tercet.toml.*--allow-port/),
    usage: { calls: expect.toBeOneOf([0, 1]) },
  });
});

test.skipIf(!bin || !has("command -v redis-server"))(
  "PostgreSQL and Redis start inside the sandbox",
  async () => {
    const start = `${bin}/initdb -D /tmp/db -A trust --no-sync && ${bin}/postgres -D /tmp/db -k /tmp -F`;
    const w = await world(FIXING, {
      ...BUGGY,
      "db.test.js": needing(
        `${shell("psql $DATABASE_URL -Atc 'select 6 * 7'")} + ${shell("redis-cli ping")}`,
        "42PONG",
      ),
      "tercet.toml": config(
        `env = { DATABASE_URL = "postgres://localhost/postgres" }\nservices = [{ start = "${start}", port = 5432 }, { start = "redis-server --save ''", port = 6379 }]`,
      ),
    });
    expect((await w.run()).message).toMatch(/^2 checks pass, and so does the review. Delivered/);
  },
);

test.skipIf(!bin)("--allow-port reaches a PostgreSQL that already runs", async () => {
  const { url, port } = await startPostgres();
  const w = await world(FIXING, {
    ...BUGGY,
    "db.test.js": needing(shell(`psql ${url} -Atc 'select 6 * 7'`), "42"),
  });
  expect((await w.cli("run", "add", "--allow-port", String(port), "--json")).json.message).toMatch(
    /^2 checks pass/,
  );
});

test.each([true, false])("tests that call git get a throw-away repository (sandbox: %s)", async (sandbox) => {
  const line =
    "git describe --tags; git ls-files add.js; git tag made-by-a-test; git config remote.origin.url; true";
  const w = await world(FIXING, { ...BUGGY, "git.test.js": needing(shell(line), "v1\\nadd.js") });
  commitAll(w.dir);
  git(w.dir, "tag", "v1");
  git(w.dir, "remote", "add", "origin", "https://example.com/x");
  expect((await w.run({ sandbox })).message).toMatch(/^2 checks pass/);
  expect(git(w.dir, "tag")).toBe("v1\n");
});

test("tercet.toml names a component's own test line, and a change to it needs a waiver", async () => {
  const { w } = await expectToTellApart({
    files: {
      "web/checks/slug.js": JS.users("../slug.js"),
      "tercet.toml":
        '[[component]]\ndir = "web"\nsetup = "cp checks/slug.js checks/made.js"\ntest = "node --test checks/made.js"\n',
    },
    path: "web/slug.js",
    code: JS,
    tests: { "web/new.test.js": JS.testers("./slug.js") },
  });
  expect(Object.keys(w.files())).not.toContain("web/checks/made.js");
  const loosened = await world(
    { ...FIXING, coder: [file("add.js", GOOD) + file("tercet.toml", config('test = "true"'))] },
    BUGGY,
  );
  expect((await loosened.run({ maxIterations: 1 })).message).toContain("changes how the project is checked");
});

test("init tries what it finds, says which line would mend it, and writes a file that changes nothing", async () => {
  const files = {
    "add.js": GOOD,
    "add.test.js": ADD_TEST,
    "api/package.json": '{"scripts":{"test":"node --test"}}',
    "api/mode.spec.test.js": needing("process.env.APP_MODE", "test").replace("./add", "../add"),
    "pg.test.js": 'require(process.env.APP_MODE ? "./add.js" : "pg");',
  };
  const w = await world(FIXING, files);
  const first = await launch([process.execPath, TERCET, "init"], w.dir, { TERCET_HOME: w.env.TERCET_HOME })
    .ended;
  expect(first.exit).toBe(2);
  expect(first.stdout).toMatch(
    /✗ api: node --test: 0 pass, 1 fail[^]*reads APP_MODE.*`env` in tercet.toml[^]*Wrote [^]*DEEPSEEK_API_KEY is not set/,
  );
  expect(first.stdout).toMatch(/pg.test.js: .*Cannot find module 'pg'.*Install it/);
  const written = readTree(w.dir)["tercet.toml"];
  expect(written).toContain('dir = "api"\n# test = "node --test"');

  const { exit, json } = await launch(
    [process.execPath, TERCET, "init", "--json", "--env", "APP_MODE"],
    w.dir,
    { ...w.env, APP_MODE: "test" },
  ).ended;
  expect([exit, json.written, json.checks.map(({ dir, failed }) => [dir, failed]).sort()]).toEqual([
    0,
    false,
    [
      [".", 0],
      ["api", 0],
    ],
  ]);
  expect([w.read("tercet.toml"), (await w.cli("runs", "--json")).json, w.model.requests]).toEqual([
    written,
    [],
    [],
  ]);
});
