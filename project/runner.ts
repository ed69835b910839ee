import type { Check, TestResult } from "../state/evidence.ts";

/** A tree, as a runner may look at it. */
export interface ProjectView {
  files: string[];
  /** Empty if there is no such file. */
  text(path: string): string;
  /** Whether a shell line exits 0 in the sandbox. */
  succeeds(line: string): Promise<boolean>;
}

export interface RunnerOutput {
  /** The files that the command left in `$TERCET_OUT`. */
  reports: string[];
  output: string;
  /** The project's folder as the command saw it. */
  dir: string;
}

/** How the first test file of a project is written. */
export interface TestForm {
  /** For each name that a test may use, the line that imports it. */
  imports: Record<string, string>;
  example: string;
}

/** One test framework. To add one, write such a file and list it in runners/index.ts. */
export interface Runner {
  name: string;
  /** The files that it can run as tests. */
  testFile: RegExp;
  /** What the tester must know to write for it. */
  guide: string;
  /** The form of tests, in the top folder, for some functions of `source`. */
  form?(source: string, functions: string[], project: ProjectView): TestForm | undefined;
  /** The project's own checks, if it uses this runner. Read from the starting tree, then frozen. */
  detect(project: ProjectView): Promise<Check[]>;
  /** The command for new test files in a project that had none, if this runner can serve. */
  infer?(project: ProjectView): Promise<string | undefined>;
  /** The shell line that runs the frozen command, on `files` alone if given, with machine-readable results. */
  line(command: string, files: string[] | undefined, project: ProjectView): string;
  parse(output: RunnerOutput): TestResult[];
  /** A file to put in `$TERCET_OUT` beforehand. Its name must not start with "report". */
  helper?: URL;
  /** Output which shows that the project's dependencies are not installed, and the command that installs them. */
  missing?: { pattern: RegExp; install: string };
}

export const REPORT = '"$TERCET_OUT/report"';

export function jsonLines<T>(reports: string[]): T[] {
  return reports
    .flatMap((report) => report.split("\n"))
    .flatMap((line) => (line.startsWith("{") ? JSON.parse(line) : []));
}

export function lintCheck(command: string): Check {
  return { runner: "exit", command, origin: "lint" };
}

export function testCheck(runner: string, command: string): Check {
  return { runner, command, origin: "tests" };
}
