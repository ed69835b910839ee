import { chmodSync, existsSync, readdirSync, readFileSync, renameSync, statSync, watch } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { moveChange } from "../../runtime/history.ts";
import {
  ADD_TEST,
  BUGGY,
  call,
  file,
  FIXING,
  GOOD,
  HAPPY,
  jsTest,
  PASS,
  world,
  writeFiles,
} from "../support/world.ts";

describe("if the folder moves on", () => {
  const project = {
    "src/pick.js": "exports.pick = (a) => a;\n",
    "old.test.js": jsTest('test("picks", () => {});', "pick", "./src/pick.js"),
  };
  const code = 'const { pick } = require("./src/pick.js");\nexports.add = (a, b) => pick(a) + b;\n';
  const renamed = { "src/pick.js": "exports.choose = (a) => a;\n" };
  const editing = async (edit) => {
    const reviewer = () => (edit(w.dir), PASS);
    const w = await world({ ...HAPPY, coder: [file("add.js", code)], reviewer }, project);
    return w;
  };

  test("so that the change fails, nothing is written", async () => {
    const w = await editing((dir) => writeFiles(dir, renamed));
    expect(await w.run()).toMatchObject({
      status: "error",
      message: expect.stringMatching(/src\/pick.js changed meanwhile.*c1 adds.*tercet apply/),
    });
    expect(w.files()).toEqual({ ...project, ...renamed });
  });

  test("in ways that do no harm, it is PASS", async () => {
    const edits = { "notes.txt": "mine", "old.test.js": project["old.test.js"].replace("picks", "other") };
    const w = await editing((dir) => writeFiles(dir, edits));
    expect((await w.run()).status).toBe("pass");
    expect(w.files()).toEqual({ ...project, ...edits, "add.js": code, "add.test.js": ADD_TEST });
  });

  test("before a queued job is delivered, the same holds", async () => {
    const w = await editing((dir) => writeFiles(dir, renamed));
    const { runId } = await w.run({ deliver: false });
    const deliver = () => moveChange(w.host.store, runId!, "apply", false);
    await expect(deliver()).rejects.toThrow(/changed meanwhile/);
    writeFiles(w.dir, { "src/pick.js": `${project["src/pick.js"]}// mine\n` });
    expect(await deliver()).toEqual(["add.js", "add.test.js"]);
  });

  test("before an apply, the checks run again and a failure is exit 1", async () => {
    const w = await editing((dir) => writeFiles(dir, renamed));
    const { runId } = await w.run({ deliver: false });
    expect(await w.cli("apply", runId!)).toMatchObject({
      exit: 1,
      stdout: expect.stringMatching(/^Applied.*\nFAIL: The folder had changed.*c1 adds.*tercet undo/),
    });
    expect(w.files()).toMatchObject({ ...renamed, "add.js": code });
  });

  test("to another name, the old one is not made again", async () => {
    const w = await editing((dir) => renameSync(dir, `${dir}-new`));
    const { runId, status, message } = await w.run();
    expect([status, message]).toEqual(["error", expect.stringContaining("is gone")]);
    await expect(moveChange(w.host.store, runId!, "apply")).rejects.toThrow(/is gone/);
    expect(existsSync(w.dir)).toBe(false);
  });
});

test.each([
  ["staged", /^\.tercet-/],
  ["written", /^f\d+\.txt$/],
])(
  "resume finishes a delivery whose processes were all killed as the first file was %s",
  async (_, first) => {
    const many = Object.fromEntries(Array.from({ length: 400 }, (_, n) => [`f${n}.txt`, `${n}\n`]));
    const reply = Object.entries({ "add.js": GOOD, ...many }).map(([path, text]) => file(path, text));
    const w = await world({ ...FIXING, coder: [reply.join("")] }, BUGGY);
    const { child, output, ended } = w.start("run", "add");
    const watcher = watch(w.dir, (_event, name) => {
      if (!first.test(name ?? "")) return;
      watcher.close();
      const helpers =
        readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, "utf8").match(/\d+/g) ?? [];
      for (const pid of [child.pid, ...helpers]) process.kill(Number(pid), "SIGKILL");
    });
    expect((await ended).exit).toBeNull();

    expect((await w.resume(/^Run (\S+):/.exec(output.stderr)![1])).status).toBe("pass");
    expect(w.files()).toEqual({ ...BUGGY, "add.js": GOOD, ...many });
    expect(readdirSync(w.dir)).toHaveLength(402);
  },
);

test("a move keeps a file's mode, and undo gives back that of each file and folder", async () => {
  const modes = { "old/private.txt": 0o600, old: 0o700, "run.sh": 0o744, "a.txt": 0o640, "link.txt": 0o600 };
  const files = { "old/private.txt": "1", "run.sh": "2", "a.txt": "3", "link.txt": "4" };
  const command = "rm -r old; chmod -x run.sh; mv a.txt b.txt; ln -sf b.txt link.txt # keep: link.txt";
  const w = await world(
    { ...FIXING, coder: [call("run", { command }), file("add.js", GOOD)] },
    { ...BUGGY, ...files },
  );
  const modeOf = (path) => statSync(join(w.dir, path)).mode & 0o777;
  for (const [path, mode] of Object.entries(modes)) chmodSync(join(w.dir, path), mode);
  const { runId, files: changed } = await w.run({ requirement: "Fix add, delete old/ and rename a.txt" });
  expect(changed).toEqual(expect.arrayContaining(Object.keys(files)));
  expect(modeOf("b.txt")).toBe(0o640);
  await w.cli("undo", runId!);
  expect(Object.fromEntries(Object.keys(modes).map((path) => [path, modeOf(path)]))).toEqual(modes);
});
