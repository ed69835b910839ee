import { basename } from "node:path";
import type { TestResult } from "../../../state/evidence.ts";
import { shellWords } from "../../../services/process.ts";
import { type Runner, testCheck } from "../../runner.ts";

const STATUS = { ok: "pass", FAILED: "fail", ignored: "skip" } as const;

export const cargo: Runner = {
  name: "cargo",
  testFile: /(^|\/)tests\/[^/]+\.rs$/,
  guide: "Rust: cargo test, integration tests in tests/*.rs",
  detect: async ({ files }) =>
    files.includes("Cargo.toml") ? [testCheck("cargo", "cargo test --workspace")] : [],
  infer: async () => "cargo test --workspace",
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
          ([, name = "", word]): TestResult => ({
            // A doc test's line number moves with every edit above it.
            id: `${target}::${name.replace(/ \(line \d+\)/, "")}`,
            status: STATUS[word as keyof typeof STATUS],
            message: details.get(name),
          }),
        );
      });
  },
  missing: { pattern: /offline mode|--offline was specified|cargo: not found/, install: "cargo fetch" },
};
