import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { describe, expect, test } from "vitest";
import { widthOf } from "../../apps/cli/wrap.ts";
import { REPLIES, REQUIREMENT } from "../../examples/demo-replies.ts";
import { asPicture, atTerminal, hasTerminal, screenOf } from "../support/terminal.ts";
import { HAPPY, KEY, plan, ROOT, SLOW, world, writeFiles } from "../support/world.ts";

const ENGLISH = {
  [REQUIREMENT]: "write a command-line calculator",
  "calc.mjs：除以零时输出 Infinity，应报错并以 1 退出。":
    "calc.mjs: dividing by zero prints Infinity. Exit with 1.",
  "除以零时报错，退出码为 1": "Dividing by zero is an error",
  加减乘除结果正确: "The four operations give the right result",
  "c1 加减乘除": "c1 adds, subtracts, multiplies and divides",
  "c2 零除以零也报错": "c2 refuses 0 / 0",
  "c3 输入无效时显示用法": "c3 refuses a word",
  输入无效时显示用法: "Bad input shows the usage",
};

describe.runIf(hasTerminal())("at a terminal", () => {
  async function typing(w, args: string[], answers: string[], columns?: number) {
    const { child, output, ended } = atTerminal(args, w.dir, w.env, columns);
    for (const [index, answer] of answers.entries()) {
      await expect.poll(() => output.stdout.split("\n> ").length, { timeout: 30_000 }).toBe(index + 2);
      child.stdin.write(answer);
    }
    const { exit, stdout } = await ended;
    return { exit, lines: screenOf(stdout).map(stripVTControlCharacters) };
  }

  test("a missing key is asked for unseen and saved, and the run fits 40 columns", async () => {
    const criteria = ["两个数相加的结果正确，即使其中有负数、小数或者非常大的整数也是如此。"];
    const w = await world({ ...HAPPY, planner: () => plan({ criteria }) }, {}, { DEEPSEEK_API_KEY: "" });
    const saved = join(
      writeFiles(w.env.TERCET_HOME, { ".env": Buffer.from("\uFEFFA=1", "utf16le") }),
      ".env",
    );
    const { exit, lines } = await typing(w, ["run", "请生成加法函数"], ["my key\r", ` ${KEY}\r`], 40);
    expect([exit, readFileSync(saved, "utf8"), statSync(saved).mode & 0o777]).toEqual([
      0,
      `A=1\nDEEPSEEK_API_KEY=${KEY}\n`,
      0o600,
    ]);
    expect(w.model.requests[0].headers).toMatchObject({ authorization: `Bearer ${KEY}` });
    expect(lines.join("\n")).toMatch(/not a key[^]*PASS: [^]*`tercet undo \S+`/);
    expect(lines.join("")).not.toMatch(new RegExp(`my key|${KEY}`));
    expect(lines.filter((line) => widthOf(line) > 40 && !line.includes(w.folder))).toEqual([]);
  });

  test("init asks too, and Ctrl-C saves nothing", async () => {
    const w = await world(HAPPY, {}, { DEEPSEEK_API_KEY: "" });
    const saved = join(w.env.TERCET_HOME, ".env");
    expect([(await typing(w, ["init"], ["sk-half\x03"])).exit, existsSync(saved)]).toEqual([130, false]);
    expect((await typing(w, ["init"], [`${KEY}\r`])).lines.join("\n")).toContain("Next: tercet run");
    expect(readFileSync(saved, "utf8")).toBe(`DEEPSEEK_API_KEY=${KEY}\n`);
  });

  test.for([
    ["verdict.svg", ENGLISH],
    ["verdict.zh-CN.svg", {}],
  ] as const)("the README's %s is real output (-u redraws it)", SLOW, async ([name, words]) => {
    const said = (text: string) =>
      Object.entries<string>(words).reduce((all, [from, to]) => all.replaceAll(from, to), text);
    const w = await world(JSON.parse(said(JSON.stringify(REPLIES))));
    const { stdout } = await atTerminal(["run", said(REQUIREMENT)], w.dir, w.env, 78).ended;
    const lines = screenOf(stdout.replaceAll(w.dir, "~/calc").replace(/\d{6}-[\da-f]{8}/g, "RUN_ID"));
    const at = (text: string) => lines.findIndex((line) => line.includes(text));
    const shown = [
      `$ tercet run "${said(REQUIREMENT)}"`,
      "\x1b[2m  …\x1b[22m",
      ...lines.slice(at("reviewer: FAIL"), at("reviewer: FAIL") + 2),
      lines[at("Iteration 1")],
      "\x1b[2m  …\x1b[22m",
      // The mock's tokens say nothing.
      ...lines.slice(at("Iteration 2"), at("Delivered") + 1).filter((line) => !line.startsWith("Usage")),
    ];
    await expect(asPicture(shown, 68)).toMatchFileSnapshot(join(ROOT, "docs", name));
  });
});
