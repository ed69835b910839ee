import { z } from "zod";

export const Service = z.object({ start: z.string(), port: z.number() });
export type Service = z.output<typeof Service>;

/** What a command needs around it. */
export const Needs = z
  .object({
    /** A shell line that runs first, such as a build. */
    setup: z.string(),
    env: z.record(z.string(), z.string()),
    /** Files of the user's, by their path in the project, whose values checks see and models do not. */
    envFiles: z.array(z.string()),
    services: z.array(Service),
  })
  .partial();
export type Needs = z.output<typeof Needs>;

/** A frozen command. `runner` says how its results are read; "exit" is for a command of no known runner. */
export const Check = Needs.extend({
  runner: z.string(),
  command: z.string(),
  /** "user" is a `--check`, which must pass outright. "lint" is not a test, and only must not regress. */
  origin: z.enum(["user", "tests", "lint"]),
  /** The folder that it runs in. Absent for the project's top. */
  dir: z.string().optional(),
});
export type Check = z.output<typeof Check>;

/** A folder with checks of its own. A file belongs to the deepest one of its language. */
export interface Component extends Needs {
  /** "." for the project's top. */
  dir: string;
  /** Absent if no language is known. */
  language?: string;
  checks: Check[];
}

export function describeCheck({ command, dir }: Check): string {
  return dir ? `${command} (in ${dir})` : command;
}
