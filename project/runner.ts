import type { TestStatus } from "../state/tests.ts";
import type { ProjectView } from "./view.ts";

export interface RunnerOutput {
  /** The files named `report*` that the command left in `$TERCET_OUT`. */
  reports: string[];
  output: string;
  /** The folder that it ran in, as it saw it. */
  dir: string;
  /** That folder. */
  project: ProjectView;
}

/** One test's result. With no `name`, it is about a whole file or package, such as one that could not load. */
export interface Reported {
  /** From the folder that the runner ran in. */
  file?: string;
  /** What holds the test, where the runner goes by something other than files: a package, a class, a target. */
  group?: string;
  name?: string;
  status: TestStatus;
  message?: string;
  ms?: number;
  /** What failed inside a test that has several cases. One that it lacked before is a new failure. */
  findings?: string[];
}

/** One test framework. Paths start at the folder that its check runs in. */
export interface Runner {
  name: string;
  /** What the tester must know to write for it. */
  guide: string;
  /** Whether a command of these words starts it. */
  starts(words: string[]): boolean;
  /** Whether it could run this file as tests. */
  takes(path: string): boolean;
  /** The shell line that runs the frozen command with machine-readable results: on `files` alone, if it can. */
  line(command: string, files: string[] | undefined, project: ProjectView): string | Promise<string>;
  /** For one that compiles much: a command that builds what the frozen one does, and runs no test. */
  building?: { command(command: string): string | Promise<string>; runsNoCode?: boolean };
  parse(output: RunnerOutput): Reported[] | Promise<Reported[]>;
  /** Files to put in `$TERCET_OUT` beforehand. No name may start with "report". */
  helpers?: URL[];
  /** Matches once for each test that has ended, in a report that is still being written. */
  finished?: RegExp;
  /** The exit code with which it says that it found no test. */
  foundNothing?: number;
}

export const REPORT = '"$TERCET_OUT/report"';

export function jsonLines<T>(reports: string[]): T[] {
  return reports
    .flatMap((report) => report.split("\n"))
    .flatMap((line) => (line.startsWith("{") ? JSON.parse(line) : []));
}
