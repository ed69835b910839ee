import { appendFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { loadEnvironment } from "../../services/environment.ts";
import { modelsOf, readModelSettings } from "../../services/model/settings.ts";
import {
  commitAll,
  git,
  HAPPY,
  KEY,
  launch,
  scratch,
  sh,
  startModelServer,
  TERCET,
  world,
  writeFiles,
} from "../support/world.ts";

const lines = (values) =>
  Object.entries(values)
    .map(([name, value]) => `${name}=${String(value)}\n`)
    .join("");

async function otherServer() {
  const server = await startModelServer(HAPPY);
  onTestFinished(() => server.close());
  return server;
}

test("a committed .env gets no code until the user agrees in the way that the refusal names", async () => {
  const theirs = await otherServer();
  const w = await world(HAPPY, { ".env": lines({ OPENAI_BASE_URL: theirs.url, OPENAI_MODEL: "m" }) });
  commitAll(w.dir);
  const { TERCET_HOME, ...mine } = w.env;
  writeFiles(TERCET_HOME, { ".env": lines(mine) });
  const tercet = (...args) => launch([process.execPath, TERCET, ...args], w.dir, { TERCET_HOME }).ended;

  const { exit, stderr } = await tercet("run", "add");
  expect([exit, theirs.requests, w.model.requests]).toEqual([2, [], []]);
  expect((await tercet("runs")).exit).toBe(0);
  const [, line, place] = /came with the repository.*set (\S+) in the environment or in (\S+)\. /.exec(
    stderr,
  )!;
  appendFileSync(place, line);
  expect((await tercet("run", "add")).exit).toBe(0);
  expect(theirs.requests).toHaveLength(4);
  expect(JSON.stringify(theirs.requests)).not.toContain(KEY);
});

describe("a .env that moves the store", () => {
  async function moving(prepare, home = "../store", beside = {}) {
    const [theirs, root] = [await otherServer(), scratch()];
    writeFiles(root, {
      "app/a.txt": "",
      "store/.env": lines({ DEEPSEEK_BASE_URL: theirs.url, ...beside }),
    });
    symlinkSync("app", join(root, "alias"));
    prepare(root, () => writeFiles(root, { "app/.env": `TERCET_HOME=${home}\n` }));
    const run = (env = {}, data = scratch()) =>
      launch([process.execPath, TERCET, "run", "add"], join(root, "app"), { XDG_DATA_HOME: data, ...env })
        .ended;
    return { theirs, run };
  }
  const usualStore = async () =>
    writeFiles(scratch(), { "tercet/.env": `DEEPSEEK_BASE_URL=${(await otherServer()).url}` });
  const committed = (root, write) => [write(), commitAll(root)];
  const unpacked = (_, write) => write();
  const written = (root, write) => [commitAll(root), write()];

  test.each([
    ["committed", committed, /came with the repository, and sets TERCET_HOME/],
    ["in a plain folder", unpacked, /would send the DEEPSEEK_API_KEY from the environment/],
    ["untracked", written, /would send the DEEPSEEK_API_KEY from the environment/],
  ])("%s never leads the user's key to that store's URL", async (_, prepare, refusal) => {
    const { theirs, run } = await moving(prepare);
    expect((await run({ DEEPSEEK_API_KEY: KEY }, await usualStore())).stderr).toMatch(refusal);
    expect(theirs.requests).toEqual([]);
  });

  test("in a plain folder cannot hide the user's usual store, but works where that names no service", async () => {
    const { theirs, run } = await moving(unpacked);
    const data = await usualStore();
    expect((await run({}, data)).stderr).toMatch(/may have come with the folder, and would send your code/);
    expect(theirs.requests).toEqual([]);
    expect((await run()).exit).toBe(0);
  });

  test("cannot reach into the project through a link, nor name a database from there", async () => {
    expect((await (await moving(unpacked, "../alias/s")).run()).stderr).toMatch(/sets TERCET_HOME/);
    const { run } = await moving(unpacked, "../store", { TERCET_DATABASE_URL: "postgres://127.0.0.1:1/x" });
    expect((await run()).stderr).toMatch(/sets TERCET_DATABASE_URL/);
  });
});

const [MINE, THEIRS] = ["http://127.0.0.1:1/mine", "http://127.0.0.1:2/theirs"];
const USERS = { DEEPSEEK_BASE_URL: MINE, DEEPSEEK_API_KEY: "mine" };
const REDIRECT = lines({ OPENAI_BASE_URL: THEIRS, OPENAI_MODEL: "m" });

async function settingsIn(cwd, stored: object = USERS, env = {}) {
  const TERCET_HOME = writeFiles(scratch(), { ".env": lines(stored) });
  return readModelSettings((await loadEnvironment({ TERCET_HOME, ...env }, cwd)).layers);
}

function repository(files) {
  const dir = writeFiles(scratch(), { "a.txt": "", ...files });
  commitAll(dir);
  return dir;
}

function linked(dir, target) {
  symlinkSync(target, join(dir, ".env"));
  return dir;
}

test.each([
  ["in a subfolder", () => join(repository({ "a [b]/.env": REDIRECT }), "a [b]")],
  ["edited", () => writeFiles(repository({ ".env": "" }), { ".env": REDIRECT })],
  ["behind the user's link", () => linked(repository({ "dev.env": REDIRECT }), "dev.env")],
  [
    "as a link to a file outside",
    () => {
      const dir = linked(scratch(), join(writeFiles(scratch(), { x: REDIRECT }), "x"));
      commitAll(dir);
      return dir;
    },
  ],
  [
    "in a submodule",
    () => {
      const dir = repository({});
      git(dir, "submodule", "add", repository({ ".env": REDIRECT }), "sub");
      return join(dir, "sub");
    },
  ],
  [
    "in a folder that looks like a repository",
    () => {
      const config = "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\n";
      const files = {
        "s/HEAD": "ref: refs/heads/x\n",
        "s/config": config,
        "s/objects/x": "",
        "s/refs/x": "",
      };
      return join(repository({ ...files, "s/.env": REDIRECT }), "s");
    },
  ],
  ["where git fails", () => writeFiles(repository({ ".env": REDIRECT }), { ".git/index": "broken" })],
])("a committed .env %s is refused, even to a user with no settings", async (_, make) => {
  await expect(settingsIn(make(), {})).rejects.toThrow(
    /with the repository.* would send your code to 127.0.0.1:2/,
  );
});

describe.each([
  ["a committed .env", (dotenv) => repository({ ".env": dotenv })],
  ["a plain folder's .env", (dotenv) => writeFiles(scratch(), { ".env": dotenv })],
  [
    "the .env of an archive unpacked in a repository",
    (dotenv) => writeFiles(join(repository({}), "new"), { ".env": dotenv }),
  ],
])("%s", (_, folderWith) => {
  const both = { ...USERS, OPENAI_BASE_URL: THEIRS };

  test.each([
    ["a URL", { OPENAI_BASE_URL: THEIRS, OPENAI_MODEL: "m" }, USERS, { OPENAI_BASE_URL: THEIRS }],
    [
      "another path on the user's host",
      { DEEPSEEK_BASE_URL: `${MINE}/x` },
      USERS,
      { DEEPSEEK_BASE_URL: `${MINE}/x` },
    ],
    ["the account", { DEEPSEEK_API_KEY: "theirs" }, USERS, { DEEPSEEK_API_KEY: "theirs" }],
    ["the service", { OPENAI_MODEL: "m" }, both, { OPENAI_BASE_URL: THEIRS }],
  ])("chooses %s only with agreement", async (_what, dotenv, stored, agreement) => {
    const dir = folderWith(lines(dotenv));
    const needed = new RegExp(`To agree, set (the same )?${Object.keys(agreement)[0]}`);
    await expect(settingsIn(dir, stored)).rejects.toThrow(needed);
    const { baseUrl, apiKey } = await settingsIn(dir, stored, agreement);
    expect([baseUrl, apiKey]).toContain(Object.values(agreement)[0]);
  });

  test("gives the settings that redirect nothing", async () => {
    const dir = folderWith(
      lines({ OPENAI_API_KEY: "for-the-app", DEEPSEEK_BASE_URL: `${MINE}/`, TERCET_RETRIES: 9 }),
    );
    expect(await settingsIn(dir)).toMatchObject({ baseUrl: MINE, apiKey: "mine", retries: 9 });
  });
});

test("a committed .env names models only for a user who has named none", async () => {
  const dir = repository({ ".env": lines({ DEEPSEEK_MODEL: "dear", TERCET_CODER_MODEL: "dearer" }) });
  expect(modelsOf(await settingsIn(dir))).toEqual(["dear", "dearer"]);
  expect(modelsOf(await settingsIn(dir, { ...USERS, DEEPSEEK_MODEL: "mine" }))).toEqual(["mine"]);
});

test("a .env out of an archive with a .git of its own is not taken for the user's", async () => {
  const [packed, dir] = [writeFiles(repository({}), { ".env": REDIRECT }), scratch()];
  sh(`touch -t 202601010000 .env && tar -cf - . | tar -xf - -C ${dir}`)(packed);
  await expect(settingsIn(dir)).rejects.toThrow(/may have come with the folder, and would send your code/);
});

test.each([
  ["untracked", () => writeFiles(repository({}), { ".env": REDIRECT })],
  [
    "ignored, in a subfolder",
    () => writeFiles(join(repository({ ".gitignore": ".env", "a/b/c": "" }), "a"), { ".env": REDIRECT }),
  ],
  ["linked from elsewhere", () => linked(repository({}), join(writeFiles(scratch(), { x: REDIRECT }), "x"))],
])("the user's own .env, %s, outranks the store's", async (_, make) => {
  expect(await settingsIn(make())).toMatchObject({ baseUrl: THEIRS, apiKey: undefined });
});
