import { globSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { runGraph } from "../../runtime/drive.ts";
import { graph } from "../../graphs/code.ts";
import {
  call,
  commitAll,
  fail,
  file,
  jsTest,
  PASS,
  plan,
  SLOW,
  world,
  writeFiles,
} from "../support/world.ts";

const calc = (body: string, double = "n * 2") =>
  `exports.add = (a, b) => ${body};\nexports.double = (n) => ${double};\n`;
const testOf = (name: string, check: string) =>
  jsTest(`test("${name}", () => assert.equal(${check}));`, "add, double", "./calc.js");
/** Its one slow test neither names nor loads calc.js. It reads what `watches` gives. Beside the new tests it is slower still, so as to outlast them on any machine. */
const project = (seconds: number, watches = "1") => ({
  ".gitignore": "node_modules\n",
  "calc.js": calc("a - b"),
  "calc.test.js": testOf("doubles", "double(2), 4"),
  "far.test.js": `const assert = require("node:assert");
require("node:test")("is far", async () => {
  await new Promise((done) => setTimeout(done, ${seconds * 1000} * (require("node:fs").existsSync("sum.test.js") ? 2 : 1)));
  assert.equal(${watches}, 1);
});\n`,
});
const REPLIES = {
  planner: () => plan({ criteria: ["adds"] }),
  coder: () => file("calc.js", calc("a + b")),
  tester: () => file("sum.test.js", testOf("c1 adds", "add(2, 3), 5")),
  reviewer: () => PASS,
};

type World = Awaited<ReturnType<typeof world>>;
/** The files of each job that ran to its end. A whole suite has none. */
async function jobsOf({ host }: World, runId: string | null) {
  const heads = (await host.store.blobs(runId!, "log/%")).map(
    ({ data }) => gunzipSync(data).toString().split("\n")[0],
  );
  return heads.map((head) => head.match(/\w+(?=\.test\.js)/g)?.join() ?? "whole");
}
const wholeRuns = async (w: World, runId: string | null) =>
  (await jobsOf(w, runId)).filter((job) => job === "whole").length;

test("a long suite runs beside the planner and the reviewer, never for a failed repair, and once in a later run", async () => {
  const w = await world(
    {
      ...REPLIES,
      coder: [calc("a * b"), calc("a + b", "n * 3"), calc("a + b"), calc("a + b", "Math.abs(n) * 2")].map(
        (text) => file("calc.js", text),
      ),
      tester: ({ text }) =>
        text.includes("# Add tests for")
          ? "None."
          : text.includes("magnitude")
            ? file("abs.test.js", testOf("c1 abs", "double(-2), 4"))
            : REPLIES.tester(),
    },
    project(6),
  );
  const events = [];
  const request = { requirement: "add must return the sum", dir: w.dir };
  const first = await runGraph(graph, request, { host: w.host, onEvent: (event) => events.push(event) });
  expect([first.status, first.iterations, await wholeRuns(w, first.runId)]).toEqual(["pass", 3, 2]);
  const at = (type: string, node: string) =>
    events.findLastIndex((it) => it.type === type && it.node === node);
  expect(at("node_end", "planner")).toBeLessThan(at("note", "baseline"));
  expect(w.model.of("coder")[2].text).toContain("calc.test.js::doubles is broken by the change");
  expect(w.model.of("reviewer").at(-1).text).toContain("The rest of the suite is being run");
  expect(first.message).toMatch(/^3 checks pass/);
  expect(events.filter(({ type }) => type === "progress")).toContainEqual(
    expect.objectContaining({ label: "node --test", total: 2, leftMs: expect.any(Number) }),
  );
  expect(await w.events(first.runId, "progress")).toEqual([]);

  const later = await w.run({ requirement: "double gives twice the magnitude" });
  expect([later.status, await wholeRuns(w, later.runId)]).toEqual(["pass", 1]);
});

test(
  "what only the whole suite shows outranks the review, and is tried first in the repair",
  SLOW,
  async () => {
    const hidden = 'require("./" + "clac".split("").reverse().join(""))["dou" + "ble"](0.5)';
    const w = await world(
      {
        ...REPLIES,
        coder: ["Math.round(n) * 2", "Math.ceil(n) * 2", "n * 2"].map((body) =>
          file("calc.js", calc("a + b", body)),
        ),
      },
      project(6, hidden),
    );
    const { status, iterations, runId } = await w.run();
    expect([status, iterations]).toEqual(["pass", 3]);
    const verdicts = await w.events(runId, "verdict");
    expect(verdicts.slice(0, 2).map(({ reasons }) => reasons[0].split(" is broken")[0])).toEqual(
      Array(2).fill("far.test.js::is far"),
    );
    expect(w.model.of("reviewer")).toHaveLength(2);
  },
);

test(
  "a review that fails ends the suite, and code that the suite rewrites goes to the reviewer again",
  SLOW,
  async () => {
    const formats = `((fs, path) => (/b \\+ a|a \\+ b/.test(fs.readFileSync(path)) && fs.writeFileSync(path, ${JSON.stringify(calc("(a + b)"))}), 1))(require("node:fs"), "clac".split("").reverse().join("") + ".js")`;
    const w = await world(
      {
        ...REPLIES,
        coder: ["b + a", "a + b"].map((sum) => file("calc.js", calc(sum))),
        reviewer: [fail("Keep the order."), PASS, PASS],
      },
      project(6, formats),
    );
    const { status, runId } = await w.run();
    // The baseline, the second tree, and what the suite made of that.
    expect([status, await wholeRuns(w, runId)]).toEqual(["pass", 3]);
    expect(w.model.of("reviewer").map(({ text }) => text.includes("(a + b)"))).toEqual([false, false, true]);
  },
);

test("a test that passes only within the suite is no regression", SLOW, async () => {
  const w = await world(REPLIES, {
    ...project(6),
    "package.json": '{"scripts":{"test":"node --test --test-concurrency=1"}}',
    "a.test.js":
      'require("node:test")("sets up", () => require("node:fs").writeFileSync("/tmp/ready", ""));\n',
    "calc.test.js": testOf("doubles", 'require("node:fs").existsSync("/tmp/ready") && double(2), 4'),
  });
  expect(await w.run()).toMatchObject({ status: "pass", iterations: 1 });
});

test("the planner is told what fails as soon as that is known", async () => {
  const files = { ...project(4), "old.test.js": testOf("adds already", "add(1, 1), 2") };
  const planner = [call("read_file", { path: "calc.js" }), plan({ goal_tests: ["adds already"] })];
  const w = await world({ ...REPLIES, planner }, files);
  expect((await w.run({ requirement: "make the failing tests pass" })).status).toBe("pass");
  expect(w.model.of("planner").map(({ text }) => text.includes("old.test.js::adds already"))).toEqual([
    false,
    true,
  ]);
  expect(w.model.of("tester")).toEqual([]);
});

test("a remembered baseline serves only the same tree, packages and settings", async () => {
  const w = await world({}, { ...project(1), "node_modules/lib/index.js": "1" });
  commitAll(w.dir);
  writeFiles(w.dir, { "NOTES.md": "A note.\n" });
  const isRecalled = async (...flags: string[]) =>
    (await w.cli("check", "--no-model", ...flags)).stderr.includes("from an earlier run");
  expect([await isRecalled(), await isRecalled()]).toEqual([false, true]);
  const memories = globSync(join(w.env.TERCET_HOME, "projects/*/memory/*"));
  for (const path of memories) truncateSync(path, 20);
  expect([memories.length, await isRecalled()]).toEqual([3, false]);
  writeFiles(w.dir, { "node_modules/lib/index.js": "2" });
  expect([await isRecalled(), await isRecalled("--env", "HOME")]).toEqual([false, false]);
});

test("a remembered pass that no longer holds is not blamed on the change", SLOW, async () => {
  const expires = Date.now() + 20_000;
  const w = await world(REPLIES, {
    ...project(1),
    "date.test.js": testOf("is in time", `Date.now() < ${expires}, true`),
  });
  expect((await w.run({ deliver: false })).message).toMatch(/^4 checks pass/);
  await new Promise((done) => setTimeout(done, expires - Date.now()));
  const { status, message } = await w.run();
  expect([status, message]).toEqual([
    "pass",
    expect.stringContaining("Failing before and still: date.test.js::is in time"),
  ]);
});

test("a test that waits for ever on code that does nothing is not waited for", SLOW, async () => {
  const waits =
    'test("c1 calls back", () => new Promise((done) => { const timer = setInterval(() => {}, 99); later(() => done(assert.ok(!clearInterval(timer)))); }));';
  const w = await world({
    ...REPLIES,
    coder: () => file("later.js", "exports.later = (call) => { setTimeout(call); };\n"),
    tester: () => file("later.test.js", jsTest(waits, "later", "./later.js")),
  });
  const { status, runId } = await w.run();
  const stored = (await w.host.store.blobs(runId!, "results/%")).map(({ data }) => data.toString());
  const [limit] = stored.flatMap((text) => /Stopped after (\d+) s/.exec(text)?.[1] ?? []);
  expect([status, Number(limit) < 60]).toEqual(["pass", true]);
});

test("a goal whose file did not load is met, beside a long suite", SLOW, async () => {
  const { "calc.js": _, ...files } = project(6);
  const w = await world({ ...REPLIES, planner: () => plan({ goal_tests: ["calc.test.js"] }) }, files);
  const { status, message } = await w.run({ maxIterations: 1 });
  expect(status, message).toBe("pass");
});

test("a suite that is cut short on both trees is no old failure", SLOW, async () => {
  const w = await world(REPLIES, project(20));
  const { status, message } = await w.run({ maxIterations: 1, checkTimeout: 3 });
  expect([status, message]).toEqual([
    "unverified",
    expect.stringContaining("did not finish. Raise --check-timeout"),
  ]);
});
