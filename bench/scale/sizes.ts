import { setTimeout as sleep } from "node:timers/promises";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { Store } from "../../services/store/store.ts";
import { eventsOf } from "../../state/events.ts";
import { call, file as block, plan, type Reply, type Request } from "../../test/support/model-server.ts";
import { type Files, writeFiles } from "../harness.ts";
import { timed } from "../timing.ts";
import { ADD, ADD_TEST, brief, commit, inTurn, type Lines, onStage, REPLIES, times } from "./stage.ts";

const OLD_TEST = 'require("node:test").test("holds", () => require("node:assert").ok(1));\n';

const run = (replies: object, files: Record<string, string>): Promise<string> =>
  onStage({ ...REPLIES, ...replies }, files, async ({ tercet }) =>
    brief(await tercet("run", "add must return the sum")),
  );

/** One input at a size and at ten times that. */
async function* tenfold(size: number, unit: string, measure: (size: number) => Promise<string>): Lines {
  for (const count of [size, 10 * size])
    yield [`${count.toLocaleString("en")} ${unit}`, await measure(count)];
}

const functions = (count: number, name: string | number, operator: string = "*"): string =>
  times(
    count,
    (line) => `exports.item${name}_${line} = (value) => {\n  return value ${operator} ${line + 3};\n};\n`,
  ).join("");

const modules = (count: number, operator?: string): Files =>
  Object.fromEntries(
    times(count, (index) => [`src/part${index % 100}/module${index}.js`, functions(20, index, operator)]),
  );

export const repository = (): Lines =>
  tenfold(5000, "files", (count) => {
    return onStage(REPLIES, modules(count), async ({ dir, mock, tercet }) => {
      commit(dir);
      const worktree = await timed(["git", "worktree", "add", "-q", "../worktree"], { cwd: dir, env: {} });
      const whole = await tercet("run", "add must return the sum", "--json");
      const { events } = JSON.parse((await tercet("show", JSON.parse(whole.stdout).runId, "--json")).stdout);
      const prepare = (eventsOf(events, "node_end")[0]?.ms ?? NaN) / 1000;
      const tokens = countTokens(mock.requests.map(({ text }) => text).join());
      return `${brief(whole)}; prepare ${prepare.toFixed(2)} s = ${(prepare / worktree.seconds).toFixed(1)}× git worktree add; prompts ${tokens} tokens`;
    });
  });

/** An agent's turns, and its user's commands, on a small change to a large repository. */
export const turns = (): Lines =>
  tenfold(2000, "files around a change", (count) =>
    onStage(REPLIES, { ...modules(count), "old.test.js": OLD_TEST }, ({ dir, tercet, hook }) => {
      commit(dir);
      return inTurn({
        "first prompt": () => hook("UserPromptSubmit"),
        "nothing to judge": () => hook("Stop"),
        "next prompt": () => hook("UserPromptSubmit"),
        "a change to judge": () => (
          writeFiles(dir, { "add.js": ADD, "add.test.js": ADD_TEST }),
          hook("Stop")
        ),
        "`check --no-model`": () => tercet("check", "--no-model"),
        "`init`": () => tercet("init"),
      });
    }),
  );

/** `check` of a large change that a test runs all of, and the commands that show its result. */
function checkOf(before: Files, after: Files): Promise<string> {
  const test = `require("node:test").test("adds", () => {
    for (const path of ${JSON.stringify(Object.keys(after))})
      Object.values(require("./" + path)).forEach((item, line) => require("node:assert").equal(item(2), line + 5));
  });\n`;
  return onStage(REPLIES, { ...before, "old.test.js": OLD_TEST }, ({ dir, tercet }) => {
    commit(dir);
    writeFiles(dir, { ...after, "all.test.js": test });
    let runId = "";
    return inTurn({
      async "`check --no-model`"() {
        const timing = await tercet("check", "--no-model", "--json");
        ({ runId } = JSON.parse(timing.stdout));
        return timing;
      },
      "`show`": () => tercet("show", runId),
      "`report`": () => tercet("report", runId, "--out", "../report.html"),
    });
  });
}

export async function* change(): Lines {
  yield* tenfold(30, "changed files", (count) => checkOf(modules(count), modules(count, "+")));
  yield* tenfold(300, "changed functions in one file", (count) =>
    checkOf({ "one.js": functions(count, "") }, { "one.js": functions(count, "", "+") }),
  );
}

export const file = (): Lines =>
  tenfold(500, "kB file, read and edited", (size) => {
    const filler = times(size * 25, (index) => `exports.value${index} = "${index}";`.padEnd(39)).join("\r\n");
    const coder = [
      call("read_file", { path: "add.js" }),
      call("edit_file", { path: "add.js", old_text: "a  - b", new_text: "" }),
      call("edit_file", { path: "add.js", old_text: "a - b", new_text: "a + b" }),
      "done",
    ];
    return run({ coder }, { "add.js": `${filler}\r\n${ADD.replace("+", "-")}` });
  });

export const stream = (): Lines =>
  tenfold(10_000, "chunks in one reply", (count) => {
    const chunk = (content: string, finish_reason?: string): string =>
      `data: ${JSON.stringify({ choices: [{ delta: { content }, finish_reason }] })}\n\n`;
    const body = chunk("word ").repeat(count) + chunk(`\n${REPLIES.coder()}`, "stop");
    const reply: Reply = {
      raw: (response) => response.writeHead(200, { "content-type": "text/event-stream" }).end(body),
    };
    return run({ coder: [reply] }, {});
  });

export const tests = (): Lines =>
  tenfold(1000, "tests in the project", (count) =>
    run(
      {},
      {
        "old.test.js": `const { test } = require("node:test");\n${times(count, (index) => `test("case ${index}", () => {});`).join("\n")}`,
      },
    ),
  );

export const store = (): Lines =>
  tenfold(1000, "stored runs", (count) =>
    onStage(REPLIES, {}, async ({ env, tercet }) => {
      const { runId } = JSON.parse((await tercet("run", "add", "--dir", "a", "--json")).stdout);
      const opened = await Store.open({ home: env.TERCET_HOME });
      const [{ spec }, events] = [await opened.get(runId), await opened.events(runId)];
      for (const id of times(count, String)) {
        await opened.create(id, spec, null);
        for (const event of events) await opened.append(id, event);
      }
      await opened.db.close();
      const results: string[] = [];
      for (const line of [
        "runs",
        "runs --json",
        "costs",
        `show ${runId}`,
        "run add --dir b",
        "prune --days 0",
      ]) {
        results.push(
          `\`${line.replace(/ (add|\d|--days).*/, "")}\` ${(await tercet(...line.split(" "))).seconds.toFixed(2)} s`,
        );
      }
      return results.join(", ");
    }),
  );

export const csv = (): Lines =>
  tenfold(10, "MB of CSV", (size) => {
    const script = (report: string): string =>
      `\`\`\`python\nfrom data import tables, publish\npublish({"total": tables["sales"]["amount"].sum()}, "${report}")\n\`\`\``;
    const replies = {
      ...REPLIES,
      planner: () => plan({ interface: ["total: the sum"] }),
      analyst: () => script("Total: {total}"),
      tester: () => script(""),
    };
    const rows = times(
      size * 25_000,
      (index) =>
        `${1e7 + index},city${100 + (index % 900)},2026-03-${10 + (index % 19)},item${index % 9},${1000 + (index % 977)}.5`,
    );
    return onStage(
      replies,
      { "sales.csv": `id,city,day,item,amount\n${rows.join("\n")}\n` },
      async ({ tercet }) =>
        brief(await tercet("analyze", "Total?", "--data", "sales.csv", "--out", "report.md")),
    );
  });

export async function* loop(): Lines {
  const files = Object.fromEntries(
    times(40, (index) => [`note${index}.txt`, `line of note ${index}\n`.repeat(60)]),
  );
  const coder = [...Object.keys(files).map((path) => call("read_file", { path })), REPLIES.coder()];
  yield await onStage({ ...REPLIES, coder }, files, async ({ mock, tercet }): Promise<[string, string]> => {
    await tercet("run", "add");
    const sent = mock
      .of("coder")
      .map(({ body }) => JSON.stringify(body.tools) + JSON.stringify(body.messages).slice(0, -1));
    const reused = sent.filter((text, index) => sent[index + 1]?.startsWith(text));
    return [
      "A 40-step tool loop",
      `${((100 * countTokens(reused.join(""))) / countTokens(sent.join(""))).toFixed(1)}% of input is the previous request, unchanged`,
    ];
  });
}

export async function* tasks(): Lines {
  const slow = (reply: (request: Request) => string) => (request: Request) => sleep(2000, reply(request));
  const measure = (isChain: boolean): Promise<{ whole: number; coding: number }> => {
    const task_list = times(6, (id) => ({
      id,
      task: "write",
      priority: "high",
      files: [id ? `f${id}.js` : "add.js"],
      depends_on: isChain && id ? [id - 1] : [],
    }));
    const tests = task_list.map(({ id, files }) =>
      ADD_TEST.replace("add.js", files[0]!).replace("adds", `adds ${id}`),
    );
    const coder = slow(({ text }) => block(/write \((.*)\)/.exec(text)?.[1] ?? "", ADD));
    return onStage(
      {
        planner: slow(() => JSON.stringify({ task_list })),
        coder,
        tester: slow(() => block("add.test.js", tests.join(""))),
        reviewer: slow(REPLIES.reviewer),
      },
      {},
      async ({ mock, tercet }) => {
        const { seconds } = await tercet("run", "add");
        const asked = mock.of("coder").map(({ at }) => at);
        return { whole: seconds, coding: (Math.max(...asked) - Math.min(...asked)) / 1000 + 2 };
      },
    );
  };
  const [series, parallel] = [await measure(true), await measure(false)];
  for (const [key, name] of [
    ["coding", "the tasks"],
    ["whole", "the run, with plan and review"],
  ] as const) {
    yield [
      `Six tasks at 2 s a call: ${name}`,
      `${series[key].toFixed(1)} s in series, ${parallel[key].toFixed(1)} s side by side = ${(series[key] / parallel[key]).toFixed(1)}×`,
    ];
  }
}

export const batch = (): Lines =>
  tenfold(20, "jobs in a batch", (count) => {
    const jobs = times(count, (id) => JSON.stringify({ id, requirement: "add", dir: `job${id}` })).join("\n");
    return onStage(REPLIES, { "jobs.jsonl": jobs }, async ({ tercet }) => {
      const timing = await tercet("batch", "jobs.jsonl", "--json");
      return `${brief(timing)}; CPU a job: ${((1000 * timing.ownCpu) / count).toFixed(0)} ms own, ${((1000 * timing.cpu) / count).toFixed(0)} ms with git and tests; target 50 ms own`;
    });
  });
