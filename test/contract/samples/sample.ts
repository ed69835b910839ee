/** A project with `add`, which wrongly gives `a - b`, and the way to write a test of it. */
export interface RunnerSample {
  /** A shell line that succeeds where the runner is installed. */
  needs?: string;
  isSlow?: boolean;
  files: Record<string, string>;
  /** The file that holds `add`. */
  target: string;
  path: (name: string) => string;
  source: (name: string, a: number, b: number) => string;
  setUp?: (dir: string) => unknown;
}

/** A source file and a test file, with what their language must find in them. */
export interface SyntaxSample {
  source: { path: string; text: string; definitions: string[]; imports: string[] };
  /** What a blanked body holds, and how many `source` has. */
  hollow: { mark: string; count: number };
  test: { path: string; text: string; tests: string[] };
}
