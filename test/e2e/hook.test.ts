import { chmodSync, lstatSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  ADD_TEST,
  BAD,
  file,
  GOOD,
  jsTest,
  launch,
  PASS,
  plan,
  scratch,
  TERCET,
  world,
  writeFiles,
} from "../support/world.ts";

const tercet = (dir: string, ...args: string[]) => launch([process.execPath, TERCET, ...args], dir, {}).ended;

/** Installs the hook, and calls it as a client does: the command from the settings, in a shell. */
async function session(dir: string, env: object, ...flags: string[]) {
  await tercet(dir, "hook", "install", "codex", ...flags);
  const { hooks } = JSON.parse(readFileSync(join(dir, ".codex/hooks.json"), "utf8"));
  const begin = (event: string, fields: object, prefix = "") => {
    const call = launch(["sh", "-c", prefix + hooks[event][0].hooks[0].command], dir, {
      ...env,
      CLAUDE_PROJECT_DIR: "",
    });
    call.child.stdin.end(JSON.stringify({ session_id: "../s", cwd: dir, hook_event_name: event, ...fields }));
    return call;
  };
  const send = async (event: string, fields: object) => {
    const { exit, stdout, stderr } = await begin(event, fields).ended;
    expect([exit, stderr]).toEqual([0, ""]);
    return stdout && JSON.parse(stdout);
  };
  return {
    begin,
    prompt: (prompt: string, fields = {}) => send("UserPromptSubmit", { prompt, ...fields }),
    stop: (reply: string | null = null, fields = {}) =>
      send("Stop", { last_assistant_message: reply, ...fields }),
  };
}

test("install keeps the user's settings as they were saved, can be repeated, and is undone", async () => {
  const mine = { type: "command", command: "node mine.ts hook run" };
  const settings = {
    permissions: { allow: ["Bash(ls)"] },
    hooks: { Stop: [{ hooks: [mine] }], Other: [] },
    名: 1,
  };
  const saved = `${JSON.stringify(settings, null, "\t")}\n`.replaceAll("\n", "\r\n");
  const dir = writeFiles(scratch(), { "dotfiles.json": `\uFEFF${saved}`, ".claude/keep": "" });
  const path = join(dir, ".claude/settings.json");
  symlinkSync("../dotfiles.json", path);
  chmodSync(path, 0o640);
  const hook = async (...args: string[]) => (await tercet(dir, "hook", ...args, "--json")).json.changed;

  expect([await hook("install", "claude"), await hook("install", "claude")]).toEqual([true, false]);
  await hook("install", "claude", "--no-model", "--check", "echo 'a b'");
  const ours = { command: expect.stringMatching(/hook run .*--no-model.*echo.* \|\| exit 1$/) };
  expect(JSON.parse(readFileSync(path, "utf8"))).toMatchObject({
    hooks: { Stop: [{ hooks: [mine] }, { hooks: [ours] }], UserPromptSubmit: [{ hooks: [ours] }] },
  });
  await hook("uninstall", "claude");
  expect([readFileSync(path, "utf8"), lstatSync(path).isSymbolicLink(), statSync(path).mode & 0o777]).toEqual(
    [saved, true, 0o640],
  );

  const forAll = [process.execPath, TERCET, "hook", "install", "codex", "--dir", dir];
  const { stdout } = await launch(forAll, dir, { HOME: dir, CODEX_HOME: join(dir, "moved") }).ended;
  expect(stdout).toMatch(/moved\/hooks.json[^]*--max-cost[^]*by its path/);
});

test("a settings file that is broken is refused and left as it is, and an empty one is taken", async () => {
  for (const text of ['{ "a": 1, // mine\n }', '{ "hooks": { "Stop": {} } }', "[]", " \n"]) {
    const dir = writeFiles(scratch(), { ".codex/hooks.json": text });
    const { exit, stderr } = await tercet(dir, "hook", "install", "codex");
    const isKept = readFileSync(join(dir, ".codex/hooks.json"), "utf8") === text;
    expect([exit, isKept, stderr.includes("is left as it is")]).toEqual(
      text.trim() ? [2, true, true] : [0, false, false],
    );
  }
});

test("a check that was killed is not passed over in silence", async () => {
  const w = await world({}, { "add.js": GOOD });
  const agent = await session(w.dir, { TERCET_HOME: w.env.TERCET_HOME }, "--check", "sleep 60");
  await agent.prompt("break it");
  writeFiles(w.dir, { "add.js": BAD });
  const { child, ended } = agent.begin("Stop", {}, "exec ");
  await expect.poll(() => w.host.store.list(), { timeout: 60_000 }).toHaveLength(1);
  child.kill("SIGKILL");
  await ended;
  expect([await agent.prompt("next"), await agent.prompt("and next")]).toEqual([
    { systemMessage: expect.stringMatching(/cut short.*tercet check/) },
    "",
  ]);
});

test("with no key and no git, the hook is silent on no change, and sends the agent back three times at most", async () => {
  const w = await world({}, { "add.js": GOOD, "add.test.js": ADD_TEST });
  const agent = await session(w.dir, { TERCET_HOME: w.env.TERCET_HOME });
  expect([await agent.stop(), await agent.prompt("what does add do?")]).toEqual(["", ""]);
  writeFiles(w.dir, { "add.js": GOOD, ".claude/settings.local.json": "{}" });
  expect([await agent.stop(), await w.host.store.list()]).toEqual(["", []]);

  // The user's turn goes on when a background task wakes the agent.
  for (const round of [1, 2, 3]) {
    writeFiles(w.dir, { "add.js": `${BAD}// ${round}\n` });
    if (round === 1) await agent.prompt("<task-notification>done</task-notification>");
    // Twice at once, as when the hook is installed both here and for all projects.
    const [answer, ...others] = (await Promise.all([agent.stop(), round === 1 && agent.stop()])).filter(
      Boolean,
    );
    expect(others).toEqual([]);
    expect(answer).toEqual({
      decision: "block",
      reason: expect.stringMatching(/c1 adds is broken[^]*\$ node --test/),
    });
    await agent.prompt(answer.reason);
  }
  writeFiles(w.dir, { "add.js": BAD });
  expect(await agent.stop()).toEqual({ systemMessage: expect.stringContaining("FAIL, after 3 repairs") });
  expect(await agent.stop()).toBe("");
  expect((await agent.prompt("x", { cwd: "/" })).systemMessage).toMatch(/cannot check.*Start the agent in/);
  expect(await agent.stop(null, { cwd: "/" })).toBe("");
});

test("the turn's change is tested against what the user asked for, and its repair is checked", async () => {
  const w = await world(
    {
      planner: () => plan({ criteria: ["adds"] }),
      tester: () => file("blind.test.js", jsTest('test("c1 sums", () => assert.equal(add(1, 2), 3));')),
      reviewer: () => PASS,
    },
    { "package.json": "{}" },
  );
  const agent = await session(w.dir, w.env);
  await agent.prompt("how would you add two numbers?");
  await agent.stop("With add(a, b) in add.js.");
  writeFiles(w.dir, { "users-own.js": "exports.untested = () => 1;\n" });
  await agent.prompt("yes, do that");
  await agent.prompt("make add subtract", { agent_id: "child" });
  writeFiles(w.dir, { "add.js": BAD });
  expect((await agent.stop()).reason).toMatch(/c1 sums fails[^]*tercet apply/);
  expect(w.model.of("planner")[0].text).toMatch(/yes, do that[^]*add two numbers[^]*add\(a, b\) in add.js/);
  expect(w.model.of("planner")[0].text).not.toContain("make add subtract");
  writeFiles(w.dir, { "add.js": GOOD });
  expect(await agent.stop()).toEqual({ systemMessage: expect.stringMatching(/^Tercet: PASS/) });

  await agent.prompt("now break it");
  writeFiles(w.dir, { "add.js": "exports.add = (;\n" });
  expect((await agent.stop()).decision).toBe("block");
  expect((await agent.stop()).systemMessage).toContain("still FAIL");
});
