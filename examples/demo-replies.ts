import type { Script } from "../state/chat.ts";

// A language model wrote these replies for the demo. They were not recorded from a service.
// The coder's first attempt forgets division by zero on purpose.

const file = (path: string, content: string): string => `${path}\n\`\`\`js\n${content}\`\`\`\n`;

const calculator = (divide: string): string => `const OPERATIONS = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": ${divide},
};

function calculate([left, operator, right, ...rest]) {
  const [a, b] = [left, right].map((text) => (text?.trim() ? Number(text) : NaN));
  if (rest.length || !Number.isFinite(a) || !Number.isFinite(b) || !Object.hasOwn(OPERATIONS, operator)) {
    throw new Error("用法: node calc.mjs <数字> <+ - * /> <数字>");
  }
  return OPERATIONS[operator](a, b);
}

try {
  console.log(String(calculate(process.argv.slice(2))));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
`;

const tests = `import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";

const calc = (...args) => spawnSync(process.execPath, ["calc.mjs", ...args], { encoding: "utf8" });

test("c1 加减乘除", () => {
  const results = ["+", "-", "*", "/"].map((operator) => calc("6", operator, "4").stdout.trim());
  assert.deepEqual(results, ["10", "2", "24", "1.5"]);
});

test("c2 除以零报错", () => {
  assert.equal(calc("1", "/", "0").status, 1);
});

test("c3 输入无效时显示用法", () => {
  assert.match(calc("一", "+", "2").stderr, /用法/);
});
`;

const otherInputs = `
test("c2 零除以零也报错", () => {
  assert.match(calc("0", "/", "0.0").stderr, /零/);
});
`;

export const REQUIREMENT = "请生成一个命令行计算器程序，支持加减乘除四则运算。";

export const REPLIES: Script = {
  planner: [
    JSON.stringify({
      task_list: [{ id: 1, task: "实现命令行四则运算计算器", priority: "high", files: ["calc.mjs"] }],
      criteria: ["加减乘除结果正确", "除以零时报错，退出码为 1", "输入无效时显示用法"],
      interface: ["node calc.mjs <数字> <+ - * /> <数字>：结果写到 stdout，错误写到 stderr"],
    }),
  ],
  coder: [
    file("calc.mjs", calculator("(a, b) => a / b")),
    file(
      "calc.mjs",
      calculator('(a, b) => {\n    if (b === 0) throw new Error("除数不能为零");\n    return a / b;\n  }'),
    ),
  ],
  tester: [file("calc.test.mjs", tests), file("calc.test.mjs", tests + otherInputs)],
  reviewer: [
    JSON.stringify({
      verdict: "FAIL",
      findings: [{ message: "calc.mjs：除以零时输出 Infinity，应报错并以 1 退出。" }],
    }),
    JSON.stringify({ verdict: "PASS", findings: [] }),
  ],
};
