import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readConfig } from "../../project/config.ts";
import { RUNNERS } from "../../project/languages/index.ts";
import { commandsIn, stepsOf } from "../../project/shell-line.ts";
import { checksOf } from "../../project/steps.ts";
import { shellWords } from "../../services/process.ts";

test("any words come back whole from a shell line, step by step", async () => {
  const word = fc.string({ unit: fc.constantFrom(..."ab &;|'\"$中#\\".split("")), minLength: 1 });
  const command = fc.array(word, { maxLength: 3 }).map((words) => ["run", ...words]);
  await fc.assert(
    fc.asyncProperty(fc.array(command, { minLength: 1, maxLength: 3 }), async (commands) => {
      const line = commands.map(shellWords).join(" && ");
      expect((await stepsOf(line)).map(({ text }) => text)).toEqual(commands.map(shellWords));
      expect(await commandsIn(line)).toEqual(commands);
    }),
    { seed: 20270105 },
  );
});

test("a test line becomes checks that are judged alone, each in its folder and after its build", async () => {
  const line = 'eslint . && make build >log && cd web && node --test --test-name-pattern "a && b"; sh e2e.sh';
  const setup = `(cd "$TERCET_TOP"/. && make build >log)`;
  expect(await checksOf({ line, dir: "." }, { runners: RUNNERS })).toEqual([
    { runner: "exit", command: "eslint .", origin: "lint" },
    {
      runner: "node:test",
      command: 'node --test --test-name-pattern "a && b"',
      origin: "tests",
      dir: "web",
      setup,
    },
    { runner: "exit", command: "sh e2e.sh", origin: "tests", dir: "web", setup },
  ]);
});

describe("tercet.toml", () => {
  const read = (text) => readConfig(text, (dir) => dir !== "nowhere");
  test("is read as people write it", async () => {
    expect(await read('[[component]]\r\ndir = ".\\\\api/"\r\nenv = { PORT = 80 }\r\n')).toEqual([
      { dir: "api", env: { PORT: "80" } },
    ]);
  });
  test.each([
    ['[[component]]\ndir = "."\ntests = "x"', /component\[0\]: .*"tests"/],
    ['[[component]]\ntest = "x"', /component\[0\]\.dir/],
    ['[component]\ndir = "."', /write it as \[\[component\]\]/],
    ['[[component]]\ndir = "nowhere"', /component\[0\]\.dir: .* nowhere/],
    ['[[component]]\ndir = "../x"', /component\[0\]\.dir: it must lie inside/],
    ['[[component]]\ndir = "."\nenv_files = ["/etc/passwd"]', /env_files\[0\]: it must lie inside/],
    ['[[component]]\ndir = "."\nservices = [{ start = "x" }]', /services\[0\]\.port/],
    ['[[component]]\ndir = "."\nnetwork = true', /"network"/],
    ["[[component]]\ndir = .", /dir = \./],
  ])("%j is refused by its key", async (text, cause) => {
    await expect(read(text)).rejects.toThrow(cause);
  });
});
