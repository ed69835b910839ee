// actionlint reads only workflows, so the action's steps are put into one, beside a job that uses the action.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { parse, stringify } from "yaml";

const { inputs, runs } = parse(readFileSync("action.yml", "utf8"));
const job = (steps) => ({ "runs-on": "ubuntu-24.04", steps });
const typed = Object.keys(inputs).map((name) => [name, { type: "string" }]);
const workflow = {
  on: { workflow_call: { inputs: Object.fromEntries(typed) } },
  jobs: { steps: job(runs.steps), whole: job([{ uses: "./" }]) },
};
execFileSync("actionlint", { stdio: "inherit" });
execFileSync("actionlint", ["-stdin-filename", ".github/workflows/ci.yml", "-"], {
  input: stringify(workflow),
  stdio: ["pipe", "inherit", "inherit"],
});
