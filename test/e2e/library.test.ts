import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join, normalize } from "node:path";
import { END, START, StateGraph } from "@langchain/langgraph";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { graph as withTool } from "../../examples/custom-tool.ts";
import { graph as secure } from "../../examples/security-reviewer.ts";
import { graph as outer } from "../../examples/subgraph.ts";
import {
  analyze,
  basic,
  code,
  codeGraph,
  defineNode,
  Input,
  install,
  runGraph,
  State,
  streamGraph,
  write,
} from "../../index.ts";
import { Plan } from "../../state/plan.ts";
import { call, fail, file, GOOD, HAPPY, PASS, ROOT, scratch, world, writeFiles } from "../support/world.ts";

const read = (path: string) => readFileSync(join(ROOT, path), "utf8");

test("a user's reviewer has its own model, can veto, and is budgeted, resumed and reported", async () => {
  const replies = {
    ...HAPPY,
    coder: (_, n) => file("add.js", `${GOOD}//${n}\n`),
    "security reviewer": [fail("uses eval"), PASS],
  };
  const w = await world(replies, {}, { TERCET_SECURITY_MODEL: "deepseek-v4-pro" });
  const { runId, status } = await w.run({ maxCalls: 4 }, secure);
  expect(status).toBe("budget");
  expect(await w.resume(runId, { limits: { maxCalls: 20 } }, secure)).toMatchObject({
    status: "pass",
    iterations: 2,
  });
  expect(w.model.of("coder")[1].text).toContain("uses eval");
  expect(w.model.of("security reviewer")[0].body.model).toBe("deepseek-v4-pro");
  await w.cli("report", runId!, "--out", "r.html");
  expect(w.files()["r.html"]).toContain("security (deepseek-v4-pro)");
});

test("the coder can be given a tool", async () => {
  const w = await world({ ...HAPPY, coder: [call("glossary", { term: "Tally" }), file("add.js", GOOD)] });
  expect((await w.run({}, withTool)).status).toBe("pass");
  expect(w.model.of("coder")[1].text).toContain("The sum of two numbers.");
});

test("the code graph works as a subgraph, under runGraph and under plain invoke", async () => {
  const w = await world({ ...HAPPY, announcer: () => '{"headline":"Adds"}' });
  const { runId } = await w.run({ approve: true }, outer);
  expect(await w.resume(runId, { answer: "yes" }, outer)).toMatchObject({
    status: "pass",
    usage: { calls: 5 },
  });

  for (const [name, value] of Object.entries(w.env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const state = await outer.invoke({ requirement: "add", dir: join(w.folder, "second") });
  expect((await w.host.store.get(state.runId)).result).toMatchObject({ status: "pass", usage: { calls: 5 } });
  expect((await w.cli("verify", state.runId)).exit).toBe(0);
});

test("a node's own field reaches a later node, which is given nothing else", async () => {
  const fields = { score: z.number() };
  let seen;
  const graph = new StateGraph({ state: State, input: Input })
    .addNode(...defineNode({ name: "first", reads: [], fields, run: () => ({ score: 7 }) }))
    .addNode(
      ...defineNode({ name: "second", reads: ["score"], fields, run: (state) => ((seen = state), {}) }),
    )
    .addEdge(START, "first")
    .addEdge("first", "second")
    .addEdge("second", END)
    .compile();
  await (await world()).run({}, graph);
  expect(seen).toEqual({ score: 7 });
});

test("reading a field that was not declared is a compile error", () => {
  const source = `import { defineNode } from "${ROOT}/runtime/define-node.ts";\ndefineNode({ name: "n", reads: ["base"], run: (state) => ({ feedback: state.base + state.candidate }) });`;
  const dir = writeFiles(scratch(), {
    "node.mts": source,
    "tsconfig.json": JSON.stringify({ extends: join(ROOT, "tsconfig.json"), include: ["node.mts"] }),
  });
  symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"));
  const errors = spawnSync(join(ROOT, "node_modules/.bin/tsc"), { cwd: dir, encoding: "utf8" }).stdout.match(
    /error .*/g,
  );
  expect(errors).toEqual([expect.stringContaining("Property 'candidate' does not exist")]);
});

test("a script stands in for the model, and a run can be streamed", async () => {
  const w = await world();
  const script = Object.fromEntries(Object.entries(HAPPY).map(([role, reply]) => [role, [reply()]]));
  expect(
    (await runGraph(code, { requirement: "add", dir: w.dir, deliver: false }, { host: w.host, script }))
      .status,
  ).toBe("pass");
  const types: string[] = [];
  for await (const event of streamGraph(code, { requirement: "add", dir: w.dir }, { host: w.host, script }))
    types.push(event.type);
  expect(types.join()).toMatch(/^start,.*plan.*evidence.*review.*end$/);
  const stopped = { host: w.host, script, signal: AbortSignal.abort() };
  const events = await Array.fromAsync(streamGraph(code, { requirement: "add", dir: scratch() }, stopped));
  expect(events.at(-1)).toMatchObject({ result: { status: "interrupted" } });
  expect(w.model.requests).toEqual([]);
});

test("the guide holds the security reviewer as it is, in at most 30 lines", () => {
  expect(read("docs/extending.md")).toContain(read("examples/security-reviewer.ts"));
  expect(read("examples/security-reviewer.ts").split("\n").length).toBeLessThanOrEqual(30);
});

test("the README's picture is the compiled graph (npm test -- -u redraws it)", async () => {
  const picture = (await code.getGraphAsync())
    .drawMermaid({ withStyles: false })
    .replace("graph TD", "graph LR")
    .replaceAll("&nbsp;", "")
    // The loop of the three roles is drawn thick.
    .replace(/(?<=coder|verifier|reviewer) -->/g, " ==>")
    .replace(/-\. (PASS|FAIL) \.->/g, "== $1 ==>")
    .concat(
      "\tclassDef role fill:#0969da,color:#fff,font-weight:bold;\n\tclass planner,coder,reviewer role;",
    );
  await expect(read("README.md").replace(/(?<=```mermaid\n)[^`]*/, `${picture}\n`)).toMatchFileSnapshot(
    join(ROOT, "README.md"),
  );
});

test("imports go one way, and no node imports another", () => {
  const layers = ["state", "services", "project", "verify", "runtime", "agent", "nodes", "graphs", "apps"];
  const paths = layers.flatMap((layer) =>
    readdirSync(join(ROOT, layer), { recursive: true, encoding: "utf8" }).map((path) => join(layer, path)),
  );
  const rank = (path: string) => layers.indexOf(path.split("/")[0]);
  const wrong = paths
    .filter((path) => path.endsWith(".ts"))
    .flatMap((from) =>
      Array.from(read(from).matchAll(/(?:from |import\()"(\.[^"]+)"/g), ([, to]) => [
        from,
        normalize(join(dirname(from), to)),
      ]),
    )
    .filter(
      ([from, to]) => rank(to) > rank(from) || (from.startsWith("nodes/") && /^nodes\/[^/]+$/.test(to)),
    );
  // A graph file that is run as a script has to reach the command line.
  expect(wrong).toEqual([["graphs/script.ts", "apps/cli/program.ts"]]);
});

test("a swapped-in coder builds the tasks of a large plan too", async () => {
  const task_list = [1, 2, 3, 4].map((id) => ({
    id,
    task: `task${id}`,
    priority: "high",
    files: [id === 1 ? "add.js" : `f${id}.txt`],
  }));
  const coder = ({ text, body }) =>
    body.messages.length === 2
      ? call("glossary", { term: "tally" })
      : file(/task\d \((.*)\)/.exec(text)![1], GOOD);
  const w = await world({ ...HAPPY, planner: [JSON.stringify({ task_list })], coder });
  expect((await w.run({}, withTool)).status).toBe("pass");
  expect(w.model.of("coder").filter(({ text }) => text.includes("The sum of two numbers."))).toHaveLength(4);
});

test("a coder that gives no draft has changed nothing, and is asked again", async () => {
  const graph = codeGraph({ coder: defineNode({ name: "coder", reads: [], run: () => ({}) }) }).compile();
  expect(await (await world()).run({}, graph)).toMatchObject({
    status: "fail",
    iterations: 3,
    message: expect.stringContaining("No file was changed"),
  });
});

test("a new plan does not renew the limit on disputes", async () => {
  const state = { base: "tree", plan: Plan.parse(JSON.parse(HAPPY.planner())), suite: { disputes: 2 } };
  let update;
  const graph = new StateGraph({ state: State, input: Input })
    .addNode("install", async (_, config) => ((update = await install[1](state as any, config)), {}))
    .addEdge(START, "install")
    .compile();
  await (await world()).run({}, graph);
  expect(update.suite.disputes).toBe(2);
});

test.each([
  ["src/slug.ts", "Make it quick", /JavaScript/],
  ["walk.py", "Walk the tree node by node, in Python", /Python/],
])(
  "the tester's language is that of the plan's file %s, and no file is made up",
  async (path, requirement, guide) => {
    const w = await world({
      ...HAPPY,
      planner: [JSON.stringify({ task_list: [{ id: 1, task: "do it", priority: "high", files: [path] }] })],
    });
    await w.run({ requirement, maxCalls: 3 });
    expect(/# Runner\n(.*)/.exec(w.model.of("tester")[0].text)![1]).toMatch(guide);
    expect(w.model.requests.map(({ text }) => text).join()).not.toMatch(/app\.(py|js)/);
  },
);

test("every conditional edge of every graph has a label", async () => {
  for (const graph of [code, basic, write, analyze]) {
    const edges = (await graph.getGraphAsync()).edges.filter(({ conditional }) => conditional);
    expect(edges.filter(({ data }) => !/^[A-Z_]+$/.test(data ?? ""))).toEqual([]);
    expect(edges.map(({ data, target }) => `${data} ${target}`)).toEqual(
      expect.arrayContaining(["PASS deliver", "FAIL coder"]),
    );
  }
});
