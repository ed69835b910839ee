import { jsonLines, type Runner, testCheck } from "../../runner.ts";
import {
  detectScript,
  hasOtherScript,
  JS_MISSING,
  JS_TEST,
  manifestOf,
  scriptChecks,
  withFlags,
} from "./package-scripts.ts";

const PROGRAM = /\s--test(?![\w-])/;

export const nodeTest: Runner = {
  name: "node:test",
  testFile: JS_TEST,
  guide:
    'JavaScript: *.test.js files that import { test } from "node:test" and assert from "node:assert" (there is no expect), with require if the code under test is CommonJS',
  form(source, functions, project) {
    if (!source.endsWith(".js") || manifestOf(project).type === "module") return undefined;
    const from = (module: string, names: string[]): string[][] =>
      names.map((name) => [name, `const { ${name} } = require("${module}");`]);
    return {
      imports: Object.fromEntries([
        ...from("node:test", ["test", "describe", "it"]),
        ["assert", 'const assert = require("node:assert");'],
        ...from(`./${source}`, functions),
      ]),
      example: `test("c1 example", () => assert.deepStrictEqual(${functions[0]}(…), …));`,
    };
  },
  helper: new URL("./node-reporter.mjs", import.meta.url),
  async detect(project) {
    const scripted = detectScript(project, "node:test", PROGRAM);
    const usesIt = project.files.some(
      (path) => JS_TEST.test(path) && project.text(path).includes("node:test"),
    );
    const isBare =
      usesIt &&
      !scripted.length &&
      !hasOtherScript(project) &&
      !/jest|mocha|vitest/.test(manifestOf(project).scripts.test ?? "");
    return [...(isBare ? [testCheck("node:test", "node --test")] : scripted), ...scriptChecks(project)];
  },
  infer: async () => "node --test",
  line: (command, files) =>
    withFlags(
      command.replace(/ --test-reporter(-destination)?[ =]\S+/g, ""),
      PROGRAM,
      (report) => `--test-reporter="$TERCET_OUT/node-reporter.mjs" --test-reporter-destination=${report}`,
      files,
    ),
  parse: ({ reports }) => jsonLines(reports),
  missing: JS_MISSING,
};
