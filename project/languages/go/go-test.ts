import { dirname } from "node:path";
import type { TestResult } from "../../../state/evidence.ts";
import { shellWords } from "../../../services/process.ts";
import { jsonLines, REPORT, type Runner, testCheck } from "../../runner.ts";

interface Event {
  Action: string;
  Package?: string;
  ImportPath?: string;
  FailedBuild?: string;
  Test?: string;
  Output?: string;
}

export const go: Runner = {
  name: "go",
  testFile: /_test\.go$/,
  guide: "Go: the testing package, *_test.go files beside the code, with test names that no other file has",
  detect: async ({ files }) => (files.includes("go.mod") ? [testCheck("go", "go test")] : []),
  infer: async () => "go test",
  line(command, files, project) {
    const names = files?.flatMap((path) =>
      Array.from(project.text(path).matchAll(/^func ((?:Test|Example)\w*)/gm), (match) => match[1]),
    );
    const packages = [...new Set(files?.map((path) => `./${dirname(path)}`))];
    return `${command} -json -count=1 ${shellWords(names ? ["-run", `^(${names.join("|")})$`, ...packages] : ["./..."])} >${REPORT}`;
  },
  parse({ reports, output }) {
    const printed = new Map<string, string>();
    const results: TestResult[] = [];
    const explained = new Set<string>();
    for (const { Action, Package = "", ImportPath, FailedBuild, Test, Output } of jsonLines<Event>(reports)) {
      const id = ImportPath ?? (Test ? `${Package}::${Test}` : Package);
      if (Output) printed.set(id, (printed.get(id) ?? "") + Output);
      if (Action !== "pass" && Action !== "fail" && Action !== "skip") continue;
      if (Test) results.push({ id, status: Action, message: printed.get(id) });
      if (Action !== "fail") continue;
      if (Test) explained.add(Package);
      else if (!explained.has(Package))
        results.push({ id, status: "error", message: (printed.get(FailedBuild ?? id) ?? "") + output });
    }
    return results;
  },
  missing: { pattern: /module lookup disabled by GOPROXY=off|go: not found/, install: "go mod download" },
};
