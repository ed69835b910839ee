import { chmodSync, existsSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { moveChange } from "../../runtime/history.ts";
import { recheck } from "../../runtime/recheck.ts";
import { makeBranch, parentFor } from "../../services/workspace/branch.ts";
import { Snapshots } from "../../services/workspace/snapshots.ts";
import { commitAll, git, GOOD, HAPPY, launch, scratch, TERCET, world, writeFiles } from "../support/world.ts";

test("--branch commits the tested change alone, from a subfolder, with no identity and no hook", async () => {
  const w = await world(HAPPY, { "top.txt": "top\n", "app/notes.txt": "old\n" });
  commitAll(w.dir);
  git(w.dir, "config", "user.useConfigOnly", "true");
  writeFiles(w.dir, { "app/notes.txt": "staged\n", "top.txt": "edited\n", "app/draft.js": "unfinished(\n" });
  git(w.dir, "add", "app/notes.txt");
  for (const hook of ["pre-commit", "reference-transaction", "post-index-change"]) {
    writeFiles(w.dir, { [`.git/hooks/${hook}`]: `#!/bin/sh\ntouch ${w.folder}/hooked\n` });
    chmodSync(join(w.dir, ".git/hooks", hook), 0o755);
  }
  const state = () => [w.files(), w.read(".git/index"), w.read(".git/HEAD")];
  const [before, head] = [state(), git(w.dir, "rev-parse", "HEAD")];
  const cli = (...args: string[]) =>
    launch([process.execPath, TERCET, ...args, "--json"], w.dir, { ...w.env, HOME: scratch() }).ended;

  const { runId } = (
    await cli("run", "add must return the sum", "--dir=app", "--branch=t/add", "--max-calls=1")
  ).json;
  const { json } = await cli("resume", runId, "--max-calls=9");
  expect(json.message).toContain(
    "new branch t/add. Your uncommitted work in draft.js, notes.txt was left out",
  );
  expect([json.status, state(), existsSync(join(w.folder, "hooked"))]).toEqual(["pass", before, false]);
  expect(git(w.dir, "rev-parse", "t/add^")).toBe(head);
  expect(git(w.dir, "show", "--name-only", "--format=%an: %B", "t/add")).toBe(
    `Tercet: add must return the sum\n\nTercet-Run: ${runId} (pass)\n\n\napp/add.js\napp/add.test.js\n`,
  );
  expect(git(w.dir, "show", "t/add:app/add.js")).toBe(GOOD);
  const elsewhere = "change is on the branch t/add";
  expect((await w.run({ dir: join(w.dir, "app"), from: runId })).message).toContain(elsewhere);
  await expect(recheck(w.host, runId)).rejects.toThrow(elsewhere);

  const move = (direction: "apply" | "undo") => moveChange(w.host.store, runId, direction);
  await move("undo");
  expect(git(w.dir, "branch", "--list", "t/*")).toBe("");
  await move("apply");
  await move("apply");
  git(w.dir, "worktree", "add", "../other", "t/add");
  await expect(move("undo")).rejects.toThrow(/checked out|worktree/);
  git(join(w.folder, "other"), "commit", "--allow-empty", "-m", "mine");
  for (const direction of ["undo", "apply"] as const)
    await expect(move(direction)).rejects.toThrow("holds other work");
  expect(w.files()).toEqual(before[0]);
});

test("a branch that cannot be made is refused before any call", async () => {
  const w = await world(HAPPY, { "a.txt": "a\n" });
  const refusal = async (branch: string) => (await w.run({ branch })).message;
  expect(await refusal("new")).toContain("needs a git repository");
  git(w.dir, "init");
  expect(await refusal("new")).toContain("has no commit");
  commitAll(w.dir);
  git(w.dir, "branch", "old/one");
  for (const name of ["old", "old/one", "old/one/more"])
    expect(await refusal(name)).toContain("branch old/one already");
  for (const name of ["a b", "-f", "HEAD", "@", "@{-1}", "a..b"])
    expect(await refusal(name)).toContain("cannot be");
  expect([w.model.requests, await w.host.store.list()]).toEqual([[], []]);
});

test("files enter the commit as git add would store them, and a submodule's are refused", async () => {
  const [dir, module] = [scratch(), writeFiles(scratch(), { "m.txt": "m\n" })];
  writeFiles(dir, {
    ".gitattributes": "*.enc filter=rot\n",
    "dos.txt": "a\r\n",
    "gone.txt": "x\n",
    "run.sh": "",
  });
  for (const folder of [dir, module]) commitAll(folder);
  git(dir, "submodule", "add", module, "lib");
  git(dir, "commit", "-m", "module");
  const settings = {
    "filter.rot.clean": "tr a-z n-za-m",
    "core.autocrlf": "input",
    "user.name": "Ann",
    "user.email": "a@b.test",
  };
  for (const pair of Object.entries(settings)) git(dir, "config", ...pair);
  const snapshots = new Snapshots(scratch(), dir);
  const spec: any = {
    dir,
    branch: "new",
    requirement: "x",
    parent: await parentFor(snapshots, dir, "new", "tercet.toml"),
  };

  writeFiles(dir, { "key.enc": "plain\n", "dos.txt": "a\r\nb\r\n", "新 a.txt": "a\r\n" });
  rmSync(join(dir, "gone.txt"));
  chmodSync(join(dir, "run.sh"), 0o755);
  symlinkSync("dos.txt", join(dir, "link.enc"));
  await makeBranch(snapshots, spec, await snapshots.capture(dir), "id");
  git(dir, "add", "-A");
  expect(git(dir, "show", "-s", "--format=%T%n%an", "new")).toBe(`${git(dir, "write-tree")}Ann\n`);
  expect(git(dir, "show", "new:key.enc")).toBe("cynva\n");

  writeFiles(dir, { "lib/m.txt": "changed\n" });
  await expect(makeBranch(snapshots, spec, await snapshots.capture(dir), "id")).rejects.toThrow(
    "in a submodule",
  );
});
