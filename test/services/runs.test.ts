import { expect, test } from "vitest";
import { readsIn } from "../../agent/bare.ts";
import { readFile } from "../../agent/tools/read-file.ts";
import { BUGGY, call, file, FIXING, GOOD, HAPPY, world } from "../support/world.ts";
import { deltas, refuse } from "./service.ts";

/** It looks like a secret, and must not be masked. */
const SIGNED = "postgres://app:k8Tq2LmZx9Vw@db.invalid/app";

test("a model with no tools reads a file by name, sends whole files, and resumes from its record", async () => {
  const notes = Array.from({ length: 300 }, (_, n) => `note ${n}\n`).join("");
  const coder = ["READ notes.txt\nREAD add.js", file("add.js", GOOD)];
  let isDown = true;
  const w = await world(
    ({ role, body }) => {
      if (body.tools) return refuse("bare does not support tools");
      if (role !== "coder") return FIXING[role]();
      return body.messages.length > 2 && isDown ? refuse("down") : coder[body.messages.length / 2 - 1];
    },
    { ...BUGGY, "notes.txt": notes },
    { DEEPSEEK_MODEL: "bare" },
  );
  const { runId } = await w.run();
  isDown = false;
  expect((await w.resume(runId)).status).toBe("pass");
  expect(w.model.requests.filter(({ body }) => body.tools)).toHaveLength(1);
  const { messages } = w.model.of("coder").at(-1)!.body;
  expect(messages.map(({ role }) => role)).toEqual(["system", "user", "assistant", "user"]);
  expect(messages[0].content).toContain("You have no tools");
  expect(messages[3].content).toMatch(/^notes.txt\n```[^]*note 299[^]*a - b/);
});

test("a server that takes tools and gives calls back as text gets whole files asked of it", async () => {
  const coder = ({ body }) => (body.tools ? '<tool_call>{"name":"write_file"}</tool_call>' : HAPPY.coder());
  const w = await world({ ...HAPPY, coder });
  expect((await w.run()).status).toBe("pass");
  expect(w.model.of("coder")[2].text).toContain("You have no tools");
});

test.each([
  ["READ a.js", ["a.js"]],
  ["I need these.\n- READ `a b.js`\n**READ: c.py line=601**", ["a b.js", "c.py"]],
  ["```\nREAD a.js\n```", ["a.js"]],
  [file("notes.txt", "Before you begin,\nREAD this\n"), []],
  ["READ a.js\nIt is fine.\nPASS", []],
])("%j asks to see %j", (text, paths) => {
  expect(readsIn(text, [readFile]).map(({ id }) => id)).toEqual(paths);
});

test("a strict service gets PASS with candidates, and its signed state back", async () => {
  const extra_content = { google: { thought_signature: SIGNED } };
  const write = {
    id: "a",
    extra_content,
    function: { name: "write_file", arguments: JSON.stringify({ path: "add.js", content: GOOD }) },
  };
  const w = await world(
    ({ role, body }) => {
      if ("temperature" in body) return refuse("`temperature` is deprecated for this model.");
      if (role !== "coder") return HAPPY[role]();
      if (body.messages.length === 2) return deltas({ tool_calls: [write] });
      const signature = body.messages[2].tool_calls[0].extra_content?.google.thought_signature;
      return signature === SIGNED ? "done" : refuse("Function call is missing a thought_signature");
    },
    {},
    { DEEPSEEK_MODEL: "strict" },
  );
  expect(await w.run({ candidates: 2 })).toMatchObject({ status: "pass" });
  expect(w.model.requests.filter(({ body }) => "temperature" in body)).toHaveLength(1);
});

test("doctor says of each model whether its tool loop works", async () => {
  const w = await world(
    ({ body }) => {
      if (body.model === "bare") return body.tools ? refuse("bare does not support tools") : "OK";
      if (body.model === "idle") return "OK";
      return body.messages.length > 2 ? refuse("The second step is never right") : call("read_file", {});
    },
    {},
    { DEEPSEEK_MODEL: "bare", TERCET_PLANNER_MODEL: "idle", TERCET_CODER_MODEL: "broken" },
  );
  const { exit, stdout } = await w.cli("doctor");
  expect(exit).toBe(2);
  expect(stdout).toMatch(
    /✓ +model +bare .*no tool calling\n- +model +idle .*did not call.*\n✗ +model .*second step is never right/,
  );
});
