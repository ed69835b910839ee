import type { TestStatus } from "../../../state/tests.ts";

export interface LibtestResult {
  name: string;
  status: TestStatus;
  message?: string;
}

/** A child process may print into the middle of a test's line, or just before it. */
const TEST_LINE =
  /(?:^test (.+?)|test ([\w:#]+(?: - should panic)?)) +\.\.\. ([^]*?)(?=test \S.* \.\.\. |$(?![^]))/gm;

/** What one test program printed. Stable Rust has no other report, so this reads its one line a test. */
export function readLibtest(output: string): LibtestResult[] {
  // Doc tests may come in several runs.
  const runs = output.split(/(?<=^test result: .*\n)(?=\nrunning \d+ tests?$)/m);
  return runs.flatMap((run) => {
    const [progress = "", ...rest] = run.split(/^(?:failures|successes):$/m);
    const details = new Map(
      rest
        .flatMap((part) => part.split(/^---- /m))
        .map((part) => [part.split(/(?: stdout)? ----$/m)[0], part]),
    );
    const isComplete = /^test result: /m.test(run);
    const failed = new Set(
      run
        .split(/^failures:$/m)
        .slice(1)
        .at(-1)
        ?.split("\n")
        .map((line) => line.trim()),
    );
    return Array.from(progress.matchAll(TEST_LINE), ([, whole, glued = "", said = ""]): LibtestResult => {
      const name = (whole ?? glued).replace(/ - (should panic|compile( fail)?)$/, "");
      const hasFailed =
        failed.has(name) || said.startsWith("FAILED") || (!isComplete && !/^(ok|ignored)/m.test(said));
      const status = hasFailed ? "fail" : /^ignored\b/m.test(said) ? "skip" : "pass";
      return { name, status, message: details.get(name) ?? said };
    });
  });
}
