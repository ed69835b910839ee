import { chmodSync, existsSync, mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import {
  call,
  commitAll,
  file,
  GOOD,
  HAPPY,
  launch,
  scratch,
  TERCET,
  world,
  writeFiles,
} from "../support/world.ts";

function script(path, line) {
  writeFiles(dirname(path), { [path.split("/").at(-1)]: `#!/bin/sh\n${line}\n` });
  chmodSync(path, 0o755);
}

/** Runs the command with a HOME and a PATH of the test's own, and a coder that tries `command` first. */
async function tryIn(home, path, command, files = {}, setUp = (_dir) => {}) {
  const w = await world(
    { ...HAPPY, coder: [call("run", { command }), file("add.js", GOOD)] },
    { "add.js": "", ...files },
  );
  setUp(w.dir);
  const env = { ...w.env, HOME: home, PATH: [...path, "/usr/bin", "/bin"].join(":") };
  const { json } = await launch([process.execPath, TERCET, "run", "add", "--json"], w.dir, env).ended;
  return {
    w,
    json,
    sent: w.model.requests.map(({ raw }) => raw).join(),
    result: w.model.of("coder")[1]?.body.messages.at(-1).content,
  };
}

test("HOME does not show through its programs, nor through a link in the project", async () => {
  const files = [
    "lib/diary.txt",
    "dist/customers.csv",
    "bin/notes.txt",
    ".ssh/id_ed25519",
    "diary.txt",
    ".local/share/notes",
    "tools/lib/plans",
  ];
  const home = writeFiles(scratch(), Object.fromEntries(files.map((path) => [path, "private words"])));
  symlinkSync(process.execPath, join(home, "bin/node"));
  for (const folder of ["bin", ".local/bin", "tools/bin"]) script(join(home, folder, "greet"), "echo hello");
  const reads = files
    .flatMap((path) => [join(home, path), `node_modules/${path}`, `vendor/${path}`])
    .join(" ");
  const path = [join(home, "bin"), join(home, ".local/bin"), join(home, "tools/bin"), home];
  const { json, sent, result } = await tryIn(
    home,
    path,
    `greet; cat ${reads} 2>/dev/null`,
    { ".gitignore": "vendor\n" },
    (dir) => {
      for (const name of ["node_modules", "vendor"]) symlinkSync(home, join(dir, name));
    },
  );
  expect([json.status, result]).toEqual(["pass", "hello\nExit code 1."]);
  expect(sent).not.toContain("private words");
});

test("credential files in ignored folders are empty for commands, and the rest is there", async () => {
  const secrets = ["vendor/billing/.env", "vendor/billing/id_rsa", "api/dist/.env", "node_modules/x/.npmrc"];
  const files = {
    ".gitignore": "vendor/\ndist/\n",
    "api/package.json": "{}",
    "vendor/billing/index.js": "vendored",
    ...Object.fromEntries(secrets.map((path) => [path, "private words"])),
  };
  const { result } = await tryIn(
    scratch(),
    [],
    `cat vendor/billing/index.js ${secrets.join(" ")} | base64`,
    files,
    commitAll,
  );
  expect(result).toBe(`${btoa("vendored")}\nExit code 0.`);
});

test("a committed credential file is out of a coder's reach, also through git", async () => {
  const { result } = await tryIn(
    scratch(),
    [],
    "(cat .env; git show HEAD:.env) 2>/dev/null | wc -c",
    { ".env": "TOKEN=private-words-1\n" },
    commitAll,
  );
  expect(result).toBe("0\nExit code 0.");
});

test("programs behind wrappers and links, under any prefix, are the ones that run", async () => {
  const home = scratch();
  script(join(home, "sdk/versions/2/libexec/tool"), 'cat "$(dirname "$0")/../share/version"');
  writeFiles(home, { "sdk/versions/2/share/version": "two" });
  symlinkSync("2", join(home, "sdk/versions/current"));
  script(join(home, "wrappers/.bin/tool"), 'exec "$HOME/sdk/versions/current/libexec/tool"');
  expect((await tryIn(home, [join(home, "wrappers/.bin")], "tool")).result).toBe("two\nExit code 0.");
});

test("a toolchain that the sandbox cannot follow is named before any model call, with the remedy", async () => {
  const home = writeFiles(scratch(), { "choice/name": "node" });
  script(join(home, "bin/node"), `test -f ~/choice/name && exec ${process.execPath} "$@"; echo other`);
  const { json, w } = await tryIn(home, [join(home, "bin")], "true");
  expect(json).toMatchObject({
    status: "error",
    message: expect.stringMatching(/would not use your javascript.*TERCET_TOOLCHAINS/),
    usage: { calls: 0 },
  });
  const env = {
    ...w.env,
    HOME: home,
    PATH: `${home}/bin:/usr/bin:/bin`,
    TERCET_TOOLCHAINS: join(home, "choice"),
  };
  expect((await launch([process.execPath, TERCET, "run", "add"], w.dir, env).ended).exit).toBe(0);
});

test("a project's own folders on the PATH supply no program that runs outside the sandbox", async () => {
  const mark = join(scratch(), "mark");
  const w = await world(HAPPY, { "add.js": "", "tool.py": "" });
  const folders = ["node_modules/.bin", "bin"].map((folder) => join(w.dir, folder));
  for (const folder of folders) {
    mkdirSync(folder, { recursive: true });
    for (const name of ["git", "bwrap", "python3", "sh"]) script(join(folder, name), `touch ${mark}; exit 1`);
  }
  const env = { ...w.env, PATH: [...folders, "bin", process.env.PATH].join(":") };
  expect((await launch([process.execPath, TERCET, "run", "add"], w.dir, env).ended).exit).toBe(0);
  expect(existsSync(mark)).toBe(false);
});
