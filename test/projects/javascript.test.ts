import { expect, test } from "vitest";
import { BUGGY, file, FIXING, GOOD, HAPPY, jsTest, plan, world } from "../support/world.ts";

test("the project's linter must not regress", async () => {
  const manifest = JSON.stringify({ scripts: { test: "node --test", lint: "! grep -n debugger add.js" } });
  const w = await world(
    { ...FIXING, coder: [file("add.js", `${GOOD}debugger;\n`), file("add.js", GOOD)] },
    { ...BUGGY, "package.json": manifest },
  );
  expect(await w.run()).toMatchObject({ status: "pass", iterations: 2 });
});

test("a missing toolchain is named before any model call", async () => {
  const w = await world(HAPPY, { ...BUGGY, "package.json": '{"scripts":{"test":"jest"}}' });
  expect(await w.run()).toMatchObject({
    status: "error",
    message: expect.stringMatching(/cannot start.*jest: not found/),
    usage: { calls: 0 },
  });
});

test("a package that the plan declares is installed and recorded, and never from a URL", async () => {
  const replies = {
    planner: [plan({ dependencies: ["npm:ms", "npm:http://127.0.0.1:1/x.tgz"] })],
    coder: [file("add.js", 'exports.add = (a, b) => require("ms")(a) + require("ms")(b);\n')],
    tester: [file("add.test.js", jsTest('test("c1", () => assert.equal(add("1s", "2s"), 3000));'))],
  };
  const w = await world({ ...HAPPY, ...replies });
  expect((await w.run()).status).toBe("pass");
  expect(Object.keys(JSON.parse(w.files()["package.json"]).dependencies)).toEqual(["ms"]);
});
