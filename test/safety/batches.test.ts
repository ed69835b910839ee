import { join } from "node:path";
import { expect, test } from "vitest";
import { readBatchFile } from "../../apps/cli/batch-file.ts";
import { HAPPY, scratch, sendError, world, writeFiles } from "../support/world.ts";

const jobs = (dir, ...names) =>
  names.map((requirement) => `${JSON.stringify({ requirement, dir })}\n`).join("");
const jobOf = ({ text }) => /# Requirement\n(job\d)/.exec(text)![1];
const begun = (w) => w.model.of("planner").map(jobOf);
const statuses = ({ stdout }) =>
  stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).status);
// Each job writes files of its own, so that several can pass in one folder.
const renamed = (role) => (request) => HAPPY[role]().replaceAll("add.", `${jobOf(request)}.`);
const REPLIES = { ...HAPPY, coder: renamed("coder"), tester: renamed("tester") };

test("while a job is in review, the same file is refused and another file waits for the folder", async () => {
  const review = Promise.withResolvers<void>();
  const w = await world(
    { ...REPLIES, reviewer: () => review.promise.then(HAPPY.reviewer) },
    { "a.jsonl": jobs("p", "job1", "job2"), "b.jsonl": jobs("./p/", "job3"), "c.jsonl": jobs("p", "job4") },
  );
  const first = w.start("batch", "a.jsonl");
  await expect.poll(() => w.model.of("reviewer").length, { timeout: 90_000 }).toBe(1);
  expect(await w.cli("batch", "./a.jsonl")).toMatchObject({
    exit: 2,
    stderr: expect.stringContaining("another process"),
  });

  const [other, stopped] = [w.start("batch", "b.jsonl"), w.start("batch", "c.jsonl")];
  for (const { output } of [other, stopped])
    await expect.poll(() => output.stderr, { timeout: 90_000 }).toContain("Waiting for another batch");
  stopped.child.kill("SIGINT");
  expect([(await stopped.ended).exit, begun(w)]).toEqual([130, ["job1"]]);

  review.resolve();
  expect([(await first.ended).exit, (await other.ended).exit]).toEqual([0, 0]);
  expect(begun(w)).toEqual(["job1", "job2", "job3"]);
  expect(w.model.of("planner")[2].text).toContain("job2.js");
});

test("a job that stopped halfway holds back the later ones of its folder", async () => {
  const reviewer = (_, n) =>
    n ? HAPPY.reviewer() : { raw: (response) => sendError(response, 402, "no balance") };
  const w = await world({ ...REPLIES, reviewer }, { "a.jsonl": jobs("p", "job1", "job2") });
  expect([statuses(await w.cli("batch", "a.jsonl", "--json")), begun(w)]).toEqual([
    ["provider", "provider"],
    ["job1"],
  ]);
  expect((await w.cli("batch", "a.jsonl")).exit).toBe(0);
  expect(w.model.of("planner")[1].text).toContain("job1.js");
});

test("lines with no id run once each, wherever lines are added or removed", async () => {
  const w = await world(REPLIES);
  const newIn = async (...names) => {
    writeFiles(w.dir, { "a.jsonl": jobs(undefined, ...names) });
    const before = begun(w).length;
    expect(statuses(await w.cli("batch", "a.jsonl", "--json"))).toEqual(names.map(() => "pass"));
    return begun(w).slice(before).sort();
  };
  expect(await newIn("job1", "job2", "job2")).toEqual(["job1", "job2", "job2"]);
  expect(await newIn("job3", "job1", "job2", "job2")).toEqual(["job3"]);
  expect(await newIn("job2", "job1")).toEqual([]);
  expect(await newIn("job1", "job2", "job1")).toEqual(["job1"]);
});

test("a file of 200,000 jobs is taken, and one more is not", () => {
  const read = (count) =>
    readBatchFile(join(writeFiles(scratch(), { a: jobs(undefined, "x").repeat(count) }), "a"));
  expect(read(200_000).length).toBe(200_000);
  expect(() => read(200_001)).toThrow(/over 200000 jobs/);
});
