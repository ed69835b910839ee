import { chmodSync, globSync, mkdirSync, readFileSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { refreshClone } from "../../services/workspace/clone.ts";
import { moveInto } from "../../services/workspace/mount-points.ts";
import { type Moves, relocate } from "../../services/workspace/relocate.ts";
import { expectToTellApart, JS, PY } from "../support/slug.ts";
import {
  ADD_TEST,
  asOnMac,
  BUGGY,
  call,
  commitAll,
  file,
  FIXING,
  GOOD,
  has,
  jsTest,
  readTree,
  scratch,
  sh,
  SLOW,
  world,
  writeFiles,
} from "../support/world.ts";

const canConfine = process.platform === "darwin" || has("bwrap --unshare-user --bind / / true");

/** The shape of what setuptools writes. */
const finder = (path) => `import importlib.util, sys
MAPPING = {"slugs": "${path}"}
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, MAPPING[name]) if name in MAPPING else None
def install():
    sys.meta_path.append(Finder)
`;

/** An environment with `slugs` installed by a finder, `words` by a path, and a command that uses both. */
function installEditable(dir: string, environment: string) {
  sh(`python3 -m venv --without-pip '${environment}'`)(dir);
  const [packages] = globSync("lib/*/site-packages", { cwd: environment });
  writeFiles(environment, {
    [`${packages}/__editable___slugs_finder.py`]: finder(join(dir, "code/slugs.py")),
    [`${packages}/__editable__.slugs.pth`]: "import __editable___slugs_finder as it; it.install()\n",
    [`${packages}/words.pth`]: `${dir}/more\n`,
    "bin/slug": `#!${environment}/bin/python3\nimport slugs, words\nprint(slugs.slug("Top 10"), slugs.__file__, words.__file__)\n`,
  });
  chmodSync(join(environment, "bin/slug"), 0o755);
}

const commandTest = (env) => `import os, shutil, subprocess, unittest


class Command(unittest.TestCase):
    def test_runs_the_copy(self):
        slug, *files = subprocess.check_output([shutil.which("slug")], env=${env}, text=True).split()
        self.assertEqual([slug, *map(os.path.relpath, files)], ["top-10", "code/slugs.py", "more/words.py"])
`;

describe.for([
  { name: "with no sandbox", flags: ["--no-sandbox"], env: {}, workspace: SLOW, python: {} },
  { name: "on macOS's path", flags: [], env: asOnMac(), workspace: {}, python: SLOW },
])("$name", ({ flags, env, workspace, python }) => {
  const it = test.runIf(flags.length || canConfine);
  const job = { path: "code/slugs.py", code: PY, tests: { "tests/test_new.py": PY.testers("slugs") } };

  it("an editable install in the project leads into the copy, and stays as it was", python, async () => {
    const writes = 'import sys\nopen(sys.prefix + "/left-by-a-test", "x").close()\n';
    let before;
    const { w } = await expectToTellApart({
      ...job,
      files: { "more/words.py": "", "tests/test_command.py": writes + commandTest("{}") },
      setUp(dir) {
        installEditable(dir, join(dir, ".venv"));
        before = readTree(join(dir, ".venv"));
      },
      cli: { flags, env },
    });
    expect(readTree(join(w.dir, ".venv"))).toEqual(before);
  });

  it("so does one in an environment outside it", SLOW, async () => {
    const environment = join(scratch(), "environment");
    await expectToTellApart({
      ...job,
      files: { "more/words.py": "", "tests/test_command.py": commandTest("None") },
      setUp: (dir) => installEditable(dir, environment),
      cli: { flags, env: { ...env, PATH: `${environment}/bin:${env.PATH ?? process.env.PATH}` } },
    });
  });

  it("a workspace's link leads into the copy from a member, even through a package", workspace, async () => {
    const writes = 'require("fs").writeFileSync(require.resolve("plugin") + ".cache", "", { flag: "wx" });\n';
    const { w } = await expectToTellApart({
      path: "packages/text/index.js",
      code: JS,
      tests: { "new.test.js": JS.testers("./index.js") },
      within: "packages/text",
      files: {
        ".gitignore": "node_modules\n",
        "package.json": '{"workspaces":["packages/*"]}',
        "packages/text/package.json": '{"name":"text","scripts":{"test":"node --test"}}',
        "packages/text/plugin.test.js": writes + JS.users("plugin"),
        "node_modules/plugin/index.js": 'module.exports = require("text");\n',
      },
      setUp(dir) {
        symlinkSync("../packages/text", join(dir, "node_modules/text"));
        commitAll(dir);
      },
      cli: { flags, env },
    });
    expect(Object.keys(readTree(join(w.dir, "node_modules/plugin")))).toEqual(["index.js"]);
  });
});

test.runIf(canConfine)(
  "on macOS's path, a coder sees the project's own path and no credential file",
  async () => {
    const coder = [call("run", { command: "pwd; cat .env vendor/.env vendor/a.js" }), file("add.js", GOOD)];
    const secret = "TOKEN=private-words-1\n";
    const files = {
      ...BUGGY,
      "add.test.js": `${ADD_TEST}test(__filename, () => assert.ok(require("fs").readFileSync(".env").length));\n`,
      ".gitignore": "vendor\n",
      ".env": secret,
      "vendor/.env": secret,
      "vendor/a.js": "vendored",
    };
    const w = await world({ ...FIXING, coder }, files, asOnMac());
    commitAll(w.dir);
    const { json } = await w.cli("run", "add", "--json");
    expect(json, json.message).toMatchObject({ status: "pass", files: ["add.js"] });
    expect(w.model.of("coder")[1].body.messages.at(-1).content).toBe(`${w.dir}\nvendored\nExit code 0.`);
  },
);

test.runIf(canConfine)("on macOS's path, what is denied names the flag that opens it", SLOW, async () => {
  const listens = jsTest(
    'test("listens", () => { throw new Error("listen EPERM: operation not permitted"); });',
  );
  const service = '[[component]]\ndir = "."\nservices = [{ start = "redis-server", port = 6380 }]\n';
  for (const [files, remedy] of [
    [{ "add.js": GOOD, "server.test.js": listens }, /--allow-port opens one port, --network/],
    [{ ...BUGGY, "tercet.toml": service }, /Pass --allow-port 6380/],
  ] as const) {
    const { json } = await (await world(FIXING, files, asOnMac())).cli("run", "add", "--json");
    expect(json).toMatchObject({
      message: expect.stringMatching(remedy),
      usage: { calls: expect.toBeOneOf([0, 1]) },
    });
  }
});

test("only a path that starts in a moved folder is changed", () => {
  const moves: Moves = [
    ["/app", "/copy$&"],
    ["/app/store", "/app/store"],
  ];
  const others = `./app "$PWD"/app http://host/app /apple /app.old /app/store/x`;
  expect(relocate(`#!/app/python PATH=/bin:/app ['/app/a'] file:///app ${others}`, moves)).toBe(
    `#!/copy$&/python PATH=/bin:/copy$& ['/copy$&/a'] file:///copy$& ${others}`,
  );
  expect(relocate("cc -I/app/a -L/app >/app/b;/app/c", [["/app", "/to"]])).toBe(
    "cc -I/to/a -L/to >/to/b;/to/c",
  );
});

test("a clone is put right after a command, and no link that the command left is followed", async () => {
  const folder = scratch();
  const [root, copy, clone, outside] = ["project", "copy", "clone", "outside"].map((name) =>
    join(folder, name),
  );
  const files = { "a/index.js": "a", "b/index.js": "b", ".bin/tool": `#!${root}/run`, "c/index.js": "c" };
  const source = writeFiles(join(root, "node_modules"), files);
  writeFiles(outside, { "index.js": "yours", "node_modules/kept": "yours" });
  symlinkSync("../../outside", join(source, "sibling"));
  symlinkSync(join(root, "own"), join(source, "a/own"));
  writeFiles(root, { own: "original" });
  writeFiles(copy, { own: "copied" });
  const refresh = () =>
    refreshClone({ source, clone, installed: { target: source, root, moves: [[root, copy]] } });
  await refresh();
  const first = readTree(clone);
  expect(first).toMatchObject({ ".bin/tool": `#!${copy}/run`, "a/own": "copied" });

  sh(
    `echo x > a/index.js; touch -t 200001010000 a/index.js; rm -r .bin c sibling; mv b d; ln -s '${outside}' b`,
  )(clone);
  writeFiles(clone, { "sibling/index.js": "planted" });
  await refresh();
  expect([readTree(clone), readlinkSync(join(clone, "sibling"))]).toEqual([first, outside]);

  mkdirSync(join(copy, "web"));
  {
    using _ = moveInto(copy, "web/node_modules", clone);
    rmSync(join(copy, "web"), { recursive: true });
    symlinkSync(outside, join(copy, "web"));
  }
  await refresh();
  expect(readTree(clone)).toEqual(first);
  for (const path of ["index.js", "node_modules/kept"])
    expect(readFileSync(join(outside, path), "utf8")).toBe("yours");
});
