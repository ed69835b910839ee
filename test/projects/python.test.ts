import { expect, test } from "vitest";
import { runners } from "../contract/samples/python.ts";
import { file, HAPPY, plan, sh, world } from "../support/world.ts";

const { files, source: pythonTest } = runners.pytest;

test("an editable install is tested as the candidate, not as the original", async () => {
  const w = await world(
    {
      ...HAPPY,
      planner: [plan({ goal_tests: ["test_sum"] })],
      coder: [file("lib/add.py", "def add(a, b):\n    return a + b\n")],
    },
    { "lib/add.py": files["add.py"], "tests/test_sum.py": pythonTest("sum", 1, 2) },
  );
  sh(
    'python3 -m venv --without-pip .venv && cd .venv/lib/*/site-packages && echo "$OLDPWD/lib" > editable.pth',
  )(w.dir);
  expect((await w.run()).status).toBe("pass");
});

test("a package that the plan declares is installed and recorded", async () => {
  const coder = [
    file("add.py", "import roman\ndef add(a, b):\n    return roman.fromRoman(roman.toRoman(a + b))\n"),
  ];
  const w = await world({
    ...HAPPY,
    planner: [plan({ dependencies: ["pip:roman"] })],
    coder,
    tester: [file("test_add.py", pythonTest("c1", 1, 2))],
  });
  expect((await w.run()).status).toBe("pass");
  expect(w.files()["requirements.txt"]).toBe("roman\n");
});
