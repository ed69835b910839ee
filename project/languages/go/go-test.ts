import { dirname } from "node:path";
import { shellWords } from "../../../services/process.ts";
import { jsonLines, REPORT, type Reported, type Runner } from "../../runner.ts";
import { parse } from "../../syntax.ts";
import { grammar } from "./grammar.ts";

interface Event {
  Action: string;
  Package?: string;
  ImportPath?: string;
  FailedBuild?: string;
  Test?: string;
  Output?: string;
}

export const goTest: Runner = {
  name: "go",
  guide: "Go: the testing package, *_test.go files beside the code, with test names that no other file has",
  starts: (words) => words.join(" ") === "go test",
  takes: (path) => path.endsWith("_test.go"),
  async line(command, files, project) {
    const syntaxes = files && (await Promise.all(files.map((path) => parse(grammar, project.text(path)))));
    const names = syntaxes?.flatMap(({ tests }) => tests.map(({ name }) => name));
    const packages = [...new Set(files?.map((path) => `./${dirname(path)}`))];
    return `${command} -json -count=1 ${shellWords(names ? ["-run", `^(${names.join("|")})$`, ...packages] : ["./..."])} >${REPORT}`;
  },
  parse({ reports, output }) {
    const printed = new Map<string, string>();
    const results: Reported[] = [];
    const explained = new Set<string>();
    for (const { Action, Package = "", ImportPath, FailedBuild, Test, Output } of jsonLines<Event>(reports)) {
      const id = ImportPath ?? (Test ? `${Package}::${Test}` : Package);
      if (Output) printed.set(id, (printed.get(id) ?? "") + Output);
      if (Action !== "pass" && Action !== "fail" && Action !== "skip") continue;
      if (Test) results.push({ group: Package, name: Test, status: Action, message: printed.get(id) });
      if (Action !== "fail") continue;
      if (Test) explained.add(Package);
      else if (!explained.has(Package))
        results.push({
          group: Package,
          status: "error",
          message: (printed.get(FailedBuild ?? id) ?? "") + output,
        });
    }
    return results;
  },
};
