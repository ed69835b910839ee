import { realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { runTool } from "../../services/run-tool.ts";

const sh = (script: string, options: object = {}, ...args: string[]) =>
  runTool("sh", ["-c", script, "sh", ...args], { env: { PATH: "/usr/bin:/bin" }, ...options });

test("arguments, variables and input reach a tool as they are", async () => {
  const unit = fc.oneof(
    fc.constantFrom(..."'\"\\$`%\n!*;0c \u0081\u0088".split("")),
    fc.string({ unit: "binary" }),
  );
  const word = fc.string({ unit }).map((text) => text.replaceAll("\0", ""));
  await fc.assert(
    fc.asyncProperty(word, word, fc.array(word), async (argument, value, lines) => {
      const input = lines.join("\0");
      const options = { env: { PATH: "/usr/bin:/bin", GIT_X: value }, input };
      const { stdout, stderr } = await sh('cat; printf %s "$1$GIT_X" >&2', options, argument);
      expect([stdout.toString(), stderr.toString()]).toEqual([input, argument + value]);
    }),
    { numRuns: 50 },
  );
  // Nothing stays behind for the next tool.
  expect((await sh('printf %s "$GIT_X$HOME"; pwd', { cwd: tmpdir() })).stdout.toString()).toBe(
    `${realpathSync(tmpdir())}\n`,
  );
});

test("a tool's end is told apart, and none disturbs the next", async () => {
  expect(await sh("exit 3")).toMatchObject({ exitCode: 3, stoppedFor: undefined });
  expect(await sh("true", { cwd: "/no/such/folder" })).not.toMatchObject({ exitCode: 0 });
  expect(await runTool("no-such-program", [], {})).toMatchObject({ exitCode: 127 });
  expect(await sh("sleep 60", { timeoutMs: 50 })).toMatchObject({ exitCode: null, stoppedFor: "time" });
  const flood = await sh("yes", { maxBytes: 1000 });
  expect([flood.stoppedFor, flood.stdout.length]).toEqual(["output", 1000]);
  expect(await sh("kill -9 $PPID")).toMatchObject({ exitCode: null });

  const large = "x".repeat(2 ** 20);
  expect((await sh("cat", { input: large })).stdout.length).toBe(large.length);
  const sizes = Array.from({ length: 20 }, (_, index) => index * 16_380);
  const all = await Promise.all(sizes.map((size) => sh(`head -c ${size} /dev/zero`)));
  expect(all.map(({ stdout }) => stdout.length)).toEqual(sizes);
});
