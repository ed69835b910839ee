import { describe, expect, test } from "vitest";
import { hollowOut, isSourcePath, isTestPath, syntaxOf } from "../../project/files.ts";
import { LANGUAGES } from "../../project/languages/index.ts";
import { call, file, HAPPY, has, SLOW, world } from "../support/world.ts";

// Every language in the list has a file of samples, and every runner of it a project there.
const samples = await Promise.all(LANGUAGES.map(({ name }) => import(`./samples/${name}.ts`)));

describe.each(LANGUAGES.map((language, index) => ({ ...language, sample: samples[index] })))(
  "$name",
  ({ name, runners, sample }) => {
    if (name !== "any") {
      const { source, hollow, test: tests } = sample.syntax;

      test("finds definitions, imports and tests, and none in comments", async () => {
        const [code, checks] = [
          await syntaxOf(source.path, source.text),
          await syntaxOf(tests.path, tests.text),
        ];
        expect([isSourcePath(source.path), isTestPath(tests.path), checks.asserts]).toEqual([
          true,
          true,
          true,
        ]);
        expect(code.definitions.map(({ name }) => name)).toEqual(source.definitions);
        expect([...new Set(code.imports.map(({ module }) => module))]).toEqual(source.imports);
        expect(checks.tests.map(({ name }) => name)).toEqual(tests.tests);
      });

      test("hollows out every new body, and no old one, and the file still parses", async () => {
        const text = await hollowOut(source.path, source.text);
        const { definitions, hasErrors } = await syntaxOf(source.path, text);
        expect([text.split(hollow.mark).length - 1, hasErrors]).toEqual([hollow.count, false]);
        expect(definitions.map(({ name }) => name)).toEqual(source.definitions);
        expect(await hollowOut(source.path, source.text, source.text)).toBe(source.text);
      });
    }

    for (const { name: runner } of runners) {
      const { needs = "true", isSlow, files, target, path, source, setUp } = sample.runners[runner];
      test(
        `with ${runner}, a wrong fix fails by test name and a right one passes`,
        isSlow ? SLOW : {},
        async ({ skip }) => {
          if (!has(needs)) skip(`\`${needs}\` fails on this machine`);
          const change = (old_text, new_text) => ({
            text: "DONE",
            ...call("edit_file", { path: target, old_text, new_text }),
          });
          const replies = {
            ...HAPPY,
            coder: [change("a - b", "a * b"), change("a * b", "a + b")],
            tester: [file(path("fresh"), source("fresh", 2, 2))],
          };
          const w = await world(replies, { ...files, [path("zero")]: source("zero", 5, 0) });
          await setUp?.(w.dir);
          const result = await w.run();
          expect(result).toMatchObject({
            status: "pass",
            iterations: 2,
            files: [target, path("fresh")].sort((a, b) => (a < b ? -1 : 1)),
          });
          const [first, second] = (await w.events(result.runId, "evidence")).map(({ evidence }) => evidence);
          expect(first.failures).toContainEqual(
            expect.objectContaining({ kind: "regression", id: expect.stringMatching(/::.*zero(\(\))?$/) }),
          );
          expect(second).toMatchObject({
            checks: [{ runner }],
            witnesses: expect.arrayContaining([expect.stringMatching(/::.*fresh(\(\))?$/)]),
          });
        },
      );
    }
  },
);
