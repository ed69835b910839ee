import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { ADD_TEST, commitAll, git, GOOD, launch, ROOT, world, writeFiles } from "../support/world.ts";

const ACTION = parse(readFileSync(join(ROOT, "action.yml"), "utf8"));
const TITLE = "Tidy $(touch run) `touch run` <b>@octocat</b>";

test("the action's step judges a fork's pull request with no secret, and obeys nothing that it prints", async () => {
  const w = await world({}, { "a,b/add.js": GOOD, "a,b/add.test.js": ADD_TEST });
  commitAll(w.dir);
  git(w.dir, "update-ref", "refs/remotes/origin/trunk", "HEAD");
  const step = ACTION.runs.steps.at(-1);
  for (const { run = "", if: condition } of ACTION.runs.steps) {
    expect(run).not.toContain("${{");
    if (run.includes("apt-get")) expect(condition).toBe("runner.os == 'Linux'");
    // A workflow's NODE_ENV=production would leave out the bundler.
    if (run.includes("npm ci")) expect(run).toContain("--include=dev");
  }

  const push = async (code: string, inputs = {}, variables = {}) => {
    writeFiles(w.dir, { "a,b/add.js": code });
    git(w.dir, "commit", "--allow-empty", "-am", "change");
    writeFiles(w.dir, { "a,b/by-an-earlier-step.test.js": "throw 1;\n" });
    writeFiles(w.folder, { summary: "", outputs: "" });
    const values = {
      "inputs.dir": "a,b",
      "github.event.pull_request.title": TITLE,
      "steps.project.outputs.path": process.env.PATH,
      ...inputs,
    };
    const given = Object.entries<string>(step.env).map(([name, value]) => [
      name,
      values[value.slice(4, -3)] ?? "",
    ]);
    const { exit, stdout, stderr } = await launch(["bash", "-eo", "pipefail", "-c", step.run], w.dir, {
      ...Object.fromEntries(given),
      TERCET_HOME: w.env.TERCET_HOME,
      DEEPSEEK_API_KEY: "",
      GITHUB_ACTION_PATH: ROOT,
      GITHUB_WORKSPACE: w.dir,
      GITHUB_BASE_REF: "trunk",
      GITHUB_EVENT_NAME: "pull_request",
      GITHUB_STEP_SUMMARY: join(w.folder, "summary"),
      GITHUB_OUTPUT: join(w.folder, "outputs"),
      ...variables,
    }).ended;
    const commands = stdout
      .replace(/^::stop-commands::(.+)\n[^]*^::\1::\n/m, "")
      .trimEnd()
      .split("\n");
    return { exit, stderr, commands, summary: w.read("../summary"), outputs: w.read("../outputs") };
  };

  const failed = await push('exports.add = () => {\n  throw new Error("100%\\n::warning::forged");\n};\n');
  expect(failed).toMatchObject({
    exit: 1,
    stderr: "",
    outputs: expect.stringMatching(/^status=fail\nrun-id=\S+\n$/),
  });
  expect(failed.commands).toEqual([
    expect.stringMatching(
      /^::error file=a%2Cb\/add.test.js,line=4,.*title=Tercet%3A regression::.*100%25%0A +::warning::forged/,
    ),
  ]);
  expect(failed.summary).toMatch(/^# Tercet: FAIL[^]*no key is set[^]*## Findings/);
  expect(failed.summary).toContain(`\`\`\`text\n${TITLE}\n\`\`\``);
  expect(existsSync(join(w.dir, "run"))).toBe(false);

  // A push to the default branch is compared with what that was before.
  const inputs = {
    "inputs.allow-unverified": "true",
    "inputs.args": "--no-model\n\n--check=test 1 = 1\n",
    "github.event.repository.default_branch": "pushed",
    "github.event.before": git(w.dir, "rev-parse", "HEAD~1").trim(),
  };
  const pushed = { GITHUB_EVENT_NAME: "push", GITHUB_BASE_REF: "", GITHUB_REF_NAME: "pushed" };
  const untested = await push(`${GOOD}exports.half = (a) => {\n  return a / 2;\n};\n`, inputs, pushed);
  expect([untested.exit, untested.outputs.split("\n")[0]]).toEqual([0, "status=unverified"]);
  expect(untested.commands).toContainEqual(expect.stringMatching(/^::warning file=a%2Cb\/add.js,line=2,/));

  const lost = await push(GOOD, { "inputs.base": "nowhere" });
  expect([lost.exit, lost.commands]).toEqual([2, [expect.stringMatching(/^::error .*no commit "nowhere"/)]]);
  expect(lost.summary).toContain("# Tercet: ERROR");
  expect((await push(GOOD, {}, { GITHUB_EVENT_NAME: "pull_request_target" })).stderr).toContain(
    "Use pull_request.",
  );
});
