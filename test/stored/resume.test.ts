import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { projectKey } from "../../services/workspace/snapshots.ts";
import { BAD, file, GOOD, HAPPY, launch, readTree, scratch, TERCET, world } from "../support/world.ts";

// The archive was written by release 0.1.0 and must never be made again. It has a store, and a folder for each run.
const ARCHIVE = join(import.meta.dirname, "format-1.tar.gz");

/** Unpacks the archive, and points one run at its folder's new place. */
async function storedRun(name, replies = HAPPY) {
  const folder = scratch();
  execFileSync("tar", ["--no-same-owner", "-xzf", ARCHIVE, "-C", folder]);
  const [home, dir] = [join(folder, "store"), join(folder, name)];
  using db = new DatabaseSync(join(home, "tercet.db"));
  const { id, dir: old } = db.prepare("SELECT id, dir FROM runs WHERE dir LIKE ?").get(`%/${name}`) as any;
  db.prepare("UPDATE runs SET dir = ?1, spec = json_set(spec, '$.dir', ?1) WHERE id = ?2").run(dir, id);
  renameSync(join(home, "projects", projectKey(old)), join(home, "projects", projectKey(dir)));
  return { id, dir, w: await world(replies, {}, { TERCET_HOME: home }) };
}

const builder = ({ text }) => file(/task\d \((.*)\)/.exec(text)?.[1] ?? "add.js", GOOD);

// No test loads the files of the large plan.
const reviewer = () =>
  JSON.stringify({ verdict: "PASS", confirmed: [2, 3, 4].map((id) => ({ name: `f${id}.js` })) });

test.each([
  ["approval", ["--answer", "yes"], ["coder", "reviewer", "tester"]],
  ["candidates", [], ["coder", "reviewer"]],
  ["builders", [], ["coder", "coder", "reviewer"]],
  ["mend", [], ["reviewer", "tester"]],
  ["reviewer", [], ["reviewer"]],
  ["repair", [], ["coder", "reviewer"]],
])("a run that 0.1.0 stopped at %s resumes, and buys no call twice", async (name, flags, calls) => {
  const { id, dir, w } = await storedRun(name, { ...HAPPY, coder: builder, reviewer });
  expect((await w.cli("resume", id, ...flags, "--json")).json).toMatchObject({ status: "pass" });
  expect(w.model.requests.map(({ role }) => role).sort()).toEqual(calls);
  expect(readTree(dir)["add.js"]).toBe(GOOD);
});

test("a text that 0.1.0 left at its review is finished", async () => {
  const { id, dir, w } = await storedRun("text");
  expect((await w.cli("resume", id)).exit).toBe(0);
  expect([readTree(dir), w.model.requests.length]).toEqual([{ "note.md": "Hello there.\n" }, 1]);
});

test("a run that 0.1.0 finished can be listed, shown, reported, verified, replayed and undone", async () => {
  const { id, dir, w } = await storedRun("passed");
  expect((await w.cli("runs", "--json")).json).toHaveLength(9);
  expect((await w.cli("show", id)).stdout).toMatch(/2 pass, 0 fail[^]*PASS/);
  expect((await w.cli("diff", id)).stdout).toContain(`+${GOOD}`);
  await w.cli("report", id, "--out", "r.html");
  expect(w.files()["r.html"]).toContain("add.test.js::c1 adds");
  for (const command of ["verify", "replay", "undo"]) expect((await w.cli(command, id)).exit).toBe(0);
  expect([readTree(dir)["add.js"], w.model.requests]).toEqual([BAD, []]);
});

test.each([
  ["where it was", ""],
  ["below a new line", '{"requirement":"add again","dir":"other"}\n'],
])("a batch job that 0.1.0 finished is done, %s", async (_, added) => {
  const { id, dir, w } = await storedRun("batch/job");
  // A job's name is a hash of paths, so it is made again for the new place, in the way that gives the stored one.
  const digest = (...parts) => createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 24);
  const nameIn = (folder) =>
    digest(digest(`${folder}/jobs.jsonl`), "line-1", "add must return the sum", `${folder}/job`, [], "code");
  const folder = dirname(dir);
  const sql = "UPDATE runs SET job = ? WHERE job = ? RETURNING id";
  expect(await w.host.store.db.query(sql, [nameIn(folder), nameIn("/tmp/stored/batch")])).toEqual([{ id }]);

  const path = join(folder, "jobs.jsonl");
  writeFileSync(path, added + readFileSync(path, "utf8"));
  for (let time = 0; time < 2; time++) {
    const { exit, stdout } = await launch([process.execPath, TERCET, "batch", path, "--json"], folder, w.env)
      .ended;
    expect([exit, stdout.includes(id), w.model.of("planner").length]).toEqual([0, true, added ? 1 : 0]);
  }
});
