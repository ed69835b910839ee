// Runs the main job with the installed command, and with a graph built on the installed library, against a mock.
import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { promisify } from "node:util";

const { REPLIES, REQUIREMENT } = await import(`${process.argv[2]}/examples/demo-replies.ts`);
const { PASS, startModelServer } = await import(`${process.argv[2]}/test/support/model-server.ts`);

for (const [dir, ...command] of [
  ["by-command", "node_modules/.bin/tercet"],
  ["by-library", "security-reviewer.js"],
]) {
  const mock = await startModelServer({ ...REPLIES, "security reviewer": () => PASS });
  const env = { PATH: process.env.PATH, TERCET_HOME: process.env.TERCET_HOME, DEEPSEEK_BASE_URL: mock.url };
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [...command, "run", REQUIREMENT, "--dir", dir, "--json"],
    { env },
  );
  mock.close();
  assert.equal(JSON.parse(stdout).status, "pass");
  assert.ok(existsSync(`${dir}/calc.mjs`));
  console.log(`packed install, ${dir}: pass`);
}

const cwd = resolve("by-command");
const keyless = {
  cwd,
  env: { PATH: process.env.PATH, TERCET_HOME: process.env.TERCET_HOME },
  encoding: "utf8",
};
execFileSync("../node_modules/.bin/tercet", ["hook", "install", "claude"], keyless);
const { hooks } = JSON.parse(readFileSync(`${cwd}/.claude/settings.json`, "utf8"));
const send = (event) =>
  execFileSync("sh", ["-c", hooks[event][0].hooks[0].command], {
    ...keyless,
    input: JSON.stringify({ session_id: "s", cwd, hook_event_name: event, prompt: "tidy up" }),
  });
send("UserPromptSubmit");
writeFileSync(`${cwd}/calc.mjs`, "console.log(0);\n");
assert.match(JSON.parse(send("Stop")).reason, /is broken by the change/);
assert.ok(existsSync("node_modules/tercet/skills/tercet/SKILL.md"));
console.log("packed install, hook and skill: pass");
