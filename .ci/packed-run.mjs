// Runs the main job with the installed command, and with a graph built on the installed library, against a mock.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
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
