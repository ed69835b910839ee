import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { file, GOOD, HAPPY, sendError, world } from "../support/world.ts";

describe("tasks", () => {
  const task = (id, depends_on: number[] = [], priority = "high") => ({
    id,
    task: `task${id}`,
    priority,
    files: [id === 1 ? "add.js" : `f${id}.txt`],
    depends_on,
  });
  const planOf = (...tasks) => JSON.stringify({ task_list: tasks });
  const pathIn = (text) => /task\d \((.*)\)/.exec(text)![1];

  test("go side by side unless one depends on another, each coder seeing its own", async () => {
    const coder = async ({ text }) => {
      // No coder answers until all three independent ones have asked.
      while (w.model.of("coder").length < 3) await sleep(10);
      return file(pathIn(text), GOOD);
    };
    const w = await world({ ...HAPPY, planner: [planOf(task(1), task(2), task(3), task(4, [2]))], coder });
    expect(await w.run()).toMatchObject({
      status: "pass",
      iterations: 1,
      files: ["add.js", "add.test.js", "f2.txt", "f3.txt", "f4.txt"],
    });
    expect(
      w.model
        .of("coder")
        .map(({ text }) => text.match(/task\d/g)!.join())
        .sort(),
    ).toEqual(["task1", "task2", "task3", "task4"]);
    expect(w.model.of("coder")[3].text).toContain("task4");
  });

  test("that clash are redone in order of priority, on the merged tree", async () => {
    const coder = ({ text }) => {
      const path = pathIn(text);
      const earlier = /^shared.txt\n```\n([^`]*)/m.exec(text)?.[1] ?? "";
      return file(path, GOOD) + (/f[23]/.test(path) ? file("shared.txt", `${earlier}${path}\n`) : "");
    };
    const w = await world({
      ...HAPPY,
      planner: [planOf(task(1), task(2, [], "low"), task(3), task(4))],
      coder,
    });
    expect((await w.run()).status).toBe("pass");
    expect(w.files()["shared.txt"]).toBe("f3.txt\nf2.txt\n");
  });

  test("in a cycle go back to the planner, unless the plan is small, and one coder takes it all", async () => {
    const w = await world({
      ...HAPPY,
      planner: [planOf(task(1, [2]), task(2, [1]), task(3), task(4)), planOf(task(1, [1]), task(2, [9]))],
      coder: () => file("add.js", GOOD) + file("f2.txt", "two\n"),
    });
    expect((await w.run()).status).toBe("pass");
    expect(w.model.of("planner")[1].text).toContain("cycle");
    expect(w.model.of("coder")).toHaveLength(1);
  });
});

describe("a batch", () => {
  const jobs = (...dirs) =>
    dirs.map((dir, id) => JSON.stringify({ id, requirement: `job${id}`, dir })).join("\n");
  const results = ({ stdout }) =>
    stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line))
      .sort((a, b) => a.line - b.line);

  test("reports a bad line, goes on, and the second time skips or resumes", async () => {
    let isDown = true;
    const reviewer = ({ text }) =>
      isDown && text.includes("job1")
        ? { raw: (response) => sendError(response, 402, "no balance") }
        : HAPPY.reviewer();
    const w = await world(
      { ...HAPPY, reviewer },
      {
        "jobs.jsonl": `\uFEFF${jobs("a", "b")}\n\n{"id":\n{"id":0,"requirement":"x"}\n`.replaceAll(
          "\n",
          "\r\n",
        ),
      },
    );
    const first = await w.cli("batch", "jobs.jsonl", "--json");
    expect(first.exit).toBe(1);
    expect(results(first)).toMatchObject([
      { id: 0, status: "pass" },
      { id: 1, status: "provider" },
      { status: "error", message: expect.stringContaining("Line 4") },
      { status: "error", message: expect.stringContaining("already used on line 1") },
    ]);
    isDown = false;
    expect(results(await w.cli("batch", "jobs.jsonl", "--json")).map(({ status }) => status)).toEqual([
      "pass",
      "pass",
      "error",
      "error",
    ]);
    expect(w.model.requests).toHaveLength(9);
  });

  test("builds each job of one folder on the one before", async () => {
    const renamed =
      (role) =>
      ({ text }) =>
        HAPPY[role]().replaceAll("add.", `${/# Requirement\n(job\d)/.exec(text)![1]}.`);
    const w = await world(
      { ...HAPPY, coder: renamed("coder"), tester: renamed("tester") },
      { "jobs.jsonl": jobs("p", "./p/") },
    );
    expect((await w.cli("batch", "jobs.jsonl")).exit).toBe(0);
    expect(w.model.of("planner")[1].text).toContain("job0.js");
    expect(Object.keys(w.files())).toHaveLength(5);
  });

  test("stops at its total cost, also when run again", async () => {
    const w = await world(
      HAPPY,
      { "jobs.jsonl": jobs("a", "b", "c") },
      { TERCET_PRICES: '{"deepseek-flash":{"input":0,"output":100000}}' },
    );
    const run = (limit) => w.cli("batch", "jobs.jsonl", "--json", "--concurrency", "1", "--max-cost", limit);
    expect(results(await run("5")).map(({ status }) => status)).toEqual(["pass", "budget", "budget"]);
    expect([(await run("5")).exit, w.model.requests.length]).toEqual([4, 4]);
    expect([(await run("99")).exit, w.model.requests.length]).toEqual([0, 12]);
  });

  test("keeps jobs that run side by side under its total cost", async () => {
    const greedy = ({ body }) => ({
      finish: "length",
      usage: { prompt_tokens: 1, completion_tokens: body.max_tokens },
    });
    const prices = { TERCET_PRICES: '{"deepseek-flash":{"input":0,"output":10}}' };
    const w = await world(greedy, { "jobs.jsonl": jobs("a", "b", "c") }, prices);
    expect((await w.cli("batch", "jobs.jsonl", "--max-cost", "1")).exit).toBe(4);
    expect(w.model.requests.reduce((sum, { body }) => sum + body.max_tokens, 0)).toBeLessThanOrEqual(100_000);
  });

  test("makes every job wait after a 429", async () => {
    const planner = (_, n) =>
      n ? HAPPY.planner() : { raw: (response) => sendError(response, 429, "slow", { "retry-after": "2" }) };
    const w = await world({ ...HAPPY, planner }, { "jobs.jsonl": jobs("a", "b", "c") });
    expect((await w.cli("batch", "jobs.jsonl", "--model-calls", "1")).exit).toBe(0);
    expect(w.model.requests[1].at - w.model.requests[0].at).toBeGreaterThanOrEqual(2000);
  });
});

test("in a large project, roles are led to the definitions that the requirement names, and can read them", async () => {
  const others = Array.from({ length: 30 }, (_, index) => [`user${index}.js`, "// It calls addUp.\n"]);
  const long = Array.from({ length: 900 }, (_, index) => `// line ${index + 1}: no Error here\n`).join("");
  const calls = [
    ["read_file", { path: "lib/sums.js", line: 901, count: 1 }],
    ["run", { command: "cat lib/sums.js" }],
  ];
  const w = await world(
    { ...HAPPY, coder: [{ calls }, file("add.js", GOOD)] },
    { ...Object.fromEntries(others), "lib/sums.js": `${long}function addUp() { return 1; }\n// after\n` },
  );
  await w.run({ requirement: "add, as addUp in lib/sums.js does" });
  expect(w.model.of("planner")[0].text).toContain("# Project files\nlib/sums.js: addUp:901\n");
  expect(w.model.of("coder")[0].text.match(/^lib\/sums.js \(.*/gm)).toEqual([
    "lib/sums.js (lines 1-20 of 903)",
    "lib/sums.js (lines 893-903 of 903)",
  ]);
  const { text } = w.model.of("coder")[1];
  expect(text).toContain("function addUp() { return 1; }\n[903 lines in all; go on with line=902]");
  expect(text).toMatch(/line 2: no Error here\n[^]*\n\[\d+ characters are left out here\]\n[^]*\/\/ after/);
});
