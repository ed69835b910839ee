import { basename } from "node:path";
import { shellWords } from "../../../services/process.ts";
import type { Reported, Runner } from "../../runner.ts";

const STATUS = { ok: "pass", FAILED: "fail", ignored: "skip" } as const;

export const cargoTest: Runner = {
  name: "cargo",
  takes: (path) => /(^|\/)tests\/[^/]+\.rs$/.test(path),
  guide: "Rust: cargo test, integration tests in tests/*.rs",
  starts: (words) => words[0] === "cargo" && words[1] === "test",
  line: (command, files = []) =>
    `${command} --no-fail-fast ${shellWords(files.flatMap((path) => ["--test", basename(path, ".rs")]))}`,
  // Stable Rust has no JSON for tests, so this reads libtest's one line a test.
  parse({ output }) {
    return output
      .split(/^ +(?:Running (?:unittests )?|Doc-tests )/m)
      .slice(1)
      .flatMap((section) => {
        const target = /^\S+/.exec(section)?.[0];
        const details = new Map(
          section
            .split(/^---- /m)
            .map((part) => [part.split(" stdout ----", 1)[0], part.split(/^failures:$/m)[0]]),
        );
        return Array.from(
          section.matchAll(/^test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)/gm),
          ([, name = "", word]): Reported => ({
            // A doc test's line number moves with every edit above it.
            group: target,
            name: name.replace(/ \(line \d+\)/, ""),
            status: STATUS[word as keyof typeof STATUS],
            message: details.get(name),
          }),
        );
      });
  },
};
