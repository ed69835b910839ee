import type { Runner } from "../../runner.ts";

/** A command of no known runner. Its exit code is its result. */
export const exit: Runner = {
  name: "exit",
  guide: "Add to the project's own tests, in their style, so that its test command runs yours",
  starts: () => false,
  takes: () => false,
  line: (command) => command,
  parse: () => [],
};
