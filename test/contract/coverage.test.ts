import { describe, expect, onTestFinished, test } from "vitest";
import { METERS } from "../../project/languages/index.ts";
import { createRun, openRun } from "../../runtime/open-run.ts";
import { has, SLOW, world } from "../support/world.ts";
import { type MeasuredSample, SAMPLES } from "./samples/coverage.ts";

/** The lines that end in a comment with this word. */
const marked = (text: string, word: string) =>
  text.split("\n").flatMap((line, index) => (new RegExp(`(#|//) ${word}$`).test(line) ? index + 1 : []));

async function open({ files, setUp, runner, command, setup, sandbox = true }: MeasuredSample) {
  const w = await world({}, files);
  await setUp?.(w.dir);
  const id = await createRun(w.host, "code", { requirement: "measure", dir: w.dir, sandbox });
  const run = await openRun(w.host, id, { withoutModel: true });
  onTestFinished(() => run.close());
  const tree = await run.base();
  return (measure?: string[]) =>
    run.checker.job(tree, { check: { runner, command, setup, origin: "tests" }, measure }, 300_000);
}

describe("the lines that ran", () => {
  for (const [name, sample] of Object.entries(SAMPLES)) {
    const { files, needs = "true", absent = [], isSlow } = sample;
    test(name, isSlow ? SLOW : {}, async ({ skip }) => {
      if (!has(needs)) skip(`\`${needs}\` fails on this machine`);
      const paths = Object.keys(files).filter((path) => marked(files[path], "(ran|missed)").length);
      const { results, coverage } = await (await open(sample))([...paths, ...absent]);
      expect(results.filter(({ status }) => status !== "pass")).toEqual([]);
      expect(results).not.toEqual([]);
      expect(coverage).toEqual(
        Object.fromEntries(
          paths
            .filter((path) => !absent.includes(path))
            .map((path) => [
              path,
              { ran: marked(files[path], "ran"), missed: marked(files[path], "missed") },
            ]),
        ),
      );
    });
  }

  test("every meter has a sample", () => {
    const paths = Object.values(SAMPLES).flatMap(({ files }) => Object.keys(files));
    expect(METERS.filter((meter) => !paths.some((path) => meter.takes(path)))).toEqual([]);
  });

  test("a check that the meter breaks counts as it runs without", async () => {
    const job = await open({ files: { "a.js": "1;\n" }, runner: "exit", command: 'test -z "$NODE_OPTIONS"' });
    const { results, coverage } = await job(["a.js"]);
    expect([results[0].status, coverage]).toEqual(["pass", undefined]);
  });

  test("a stored result answers only for the same files, and a garbled log measures nothing", async () => {
    const files = { "a.js": "1;\n", "b.js": "2;\n" };
    const job = await open({ files, runner: "exit", command: "node a.js" });
    expect((await job()).coverage).toBeUndefined();
    expect((await job(["a.js"])).coverage).toEqual({ "a.js": { ran: [1], missed: [] } });
    expect((await job(["b.js", "gone.js"])).coverage).toEqual({ "b.js": { ran: [], missed: [1] } });
    const command = `node a.js && echo '{"counts":[1' >"$TERCET_OUT/lines-node-0-0"`;
    const garbled = await (await open({ files, runner: "exit", command }))(["a.js"]);
    expect([garbled.results[0].status, garbled.coverage]).toEqual(["pass", {}]);
  });
});
