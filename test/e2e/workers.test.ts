import { join } from "node:path";
import { expect, test } from "vitest";
import { SharedCeiling } from "../../apps/queue/shared-ceiling.ts";
import { Store } from "../../services/store/store.ts";
import { TercetError } from "../../state/errors.ts";
import { bin, startPostgres } from "../support/postgres.ts";
import {
  BAD,
  file,
  GOOD,
  HAPPY,
  launch,
  readTree,
  scratch,
  TERCET,
  SLOW,
  world,
  writeFiles,
} from "../support/world.ts";

test(
  "three workers, one killed, and a database restart: each job has one result, and no call is bought twice",
  SLOW,
  async ({ skip }) => {
    if (!bin) skip("PostgreSQL's initdb is not installed");
    const postgres = await startPostgres();
    let release;
    const released = new Promise((done) => (release = done));
    // Reviews hang until the faults are over, so that each fault meets jobs half done.
    const reviewer = () => released.then(HAPPY.reviewer);
    const ids = "abcdefgh".split("");
    const jobs = ids.map((id) => JSON.stringify({ id, requirement: "add", dir: id })).join("\n");
    const w = await world({ ...HAPPY, coder: () => file("add.js", GOOD), reviewer }, { "jobs.jsonl": jobs });
    for (const id of ids) writeFiles(join(w.dir, id), { "add.js": BAD });

    const tercet = (env, cwd, ...args) =>
      launch([process.execPath, TERCET, ...args], cwd, {
        ...env,
        TERCET_HOME: scratch(),
        TERCET_DATABASE_URL: postgres.url,
      });
    const workers = [0, 1, 2].map((n) =>
      tercet({ ...w.env, DEEPSEEK_API_KEY: `worker-${n}` }, scratch(), "worker", "--concurrency", "2"),
    );
    const batch = tercet({}, w.dir, "batch", "jobs.jsonl", "--json");
    await expect.poll(() => w.model.of("reviewer").length, { timeout: 90_000 }).toBe(6);
    workers[0].child.kill("SIGKILL");
    postgres.restart();
    release();

    const { exit, stdout } = await batch.ended;
    const results = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(results.map(({ id, status, usage }) => `${id} ${status} ${usage.calls}`).sort()).toEqual(
      ids.map((id) => `${id} pass 4`),
    );
    expect(exit).toBe(0);
    expect(["planner", "coder", "tester", "reviewer"].map((role) => w.model.of(role).length)).toEqual([
      8, 8, 8, 10,
    ]);
    for (const id of ids) expect(readTree(join(w.dir, id))["add.js"]).toBe(GOOD);

    expect((await tercet({}, w.dir, "runs", "--json").ended).json).toHaveLength(8);
    for (const { runId } of results) {
      const { events } = (await tercet({}, w.dir, "show", runId, "--json").ended).json;
      expect(events.filter(({ type }) => type === "end")).toHaveLength(1);
    }
    await tercet({}, w.dir, "report", results[0].runId, "--out", "r.html").ended;
    expect(w.files()["r.html"]).toContain("a + b");
    for (const { child } of workers) child.kill("SIGTERM");
    expect(await Promise.all(workers.map(async ({ ended }) => (await ended).exit))).toEqual([null, 0, 0]);
  },
);

test("workers together stay under a batch's ceiling, and do not wait for a dead one", async ({ skip }) => {
  if (!bin) skip("PostgreSQL's initdb is not installed");
  const { url: databaseUrl } = await startPostgres();
  const refusal = new TercetError("budget", "Spent", "");
  const [dying, ...living] = await Array.fromAsync([0, 1, 2], async () => {
    const store = await Store.open({ home: scratch(), databaseUrl });
    return { store, ceiling: new SharedCeiling(store, "b", 3500, refusal) };
  });
  const quote = { promptUsd: 100, tokenUsd: 1, tokens: 900 };
  await dying.ceiling.reserve(quote);
  await dying.store.db.close();

  const costs = await Promise.all(
    [...living, ...living, ...living].map(async ({ ceiling }) => {
      const hold = await ceiling.reserve(quote).catch((error) => {
        expect(error).toBe(refusal);
        return undefined;
      });
      hold?.settle(100 + hold.tokens);
      return hold ? 100 + hold.tokens : 0;
    }),
  );
  expect(costs.toSorted((a, b) => a - b)).toEqual([0, 0, 0, 500, 1000, 1000]);
  await expect.poll(() => living[0].store.spendInBatch("b", 0)).toBe(2500);
  for (const { store } of living) await store.db.close();
});
