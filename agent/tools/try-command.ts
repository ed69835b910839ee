import { z } from "zod";
import { runLine, showOutcome } from "../shell.ts";
import { defineTool, type Tool } from "./tool.ts";

export interface Trial {
  old?: () => Promise<string>;
  maxChars?: number;
}

/** `run`, for a role that must change nothing by it. With `old`, it runs on both trees, to show where they disagree. */
export function tryCommand(role: string, { old, maxChars }: Trial): Tool {
  return defineTool({
    name: "run",
    description: `Run a shell line, offline, on a throw-away copy${old ? ". It runs twice: on the new code, and on the old" : ""}`,
    input: z.object({ command: z.string() }),
    async run({ command }, desk) {
      const { run } = desk;
      const tryOn = async (user: string, tree: string): Promise<string> => {
        using copy = await run.copy(user, tree);
        return showOutcome(run, await runLine(run, copy, command), maxChars);
      };
      const [tree, oldTree] = [await desk.copy.snapshot(), await old?.()];
      const [now, before] = await Promise.all([
        tryOn(`${role}-trial`, tree),
        oldTree && tryOn(`${role}-old`, oldTree),
      ]);
      if (before === undefined) return now;
      return now === before
        ? `${now}\nThe old code gives the same.`
        : `New code:\n${now}\n\nOld code:\n${before}`;
    },
  });
}
