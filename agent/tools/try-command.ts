import { z } from "zod";
import { runLine, showOutcome } from "../shell.ts";
import { defineTool, type Tool, type ToolContext } from "./tool.ts";

async function tryOn({ run }: ToolContext, user: string, tree: string, command: string): Promise<string> {
  using copy = await run.copy(user, tree);
  return showOutcome(run, await runLine(run, copy, command));
}

/** `run`, for a role that must change nothing by it. With `old`, it runs on both trees, to show where they disagree. */
export function tryCommand(role: string, old?: () => Promise<string>): Tool {
  return defineTool({
    name: "run",
    description: `Run a shell line, offline, on a throw-away copy${old ? ". It runs twice: on the new code, and on the old" : ""}`,
    input: z.object({ command: z.string() }),
    async run({ command }, desk) {
      const [tree, oldTree] = [await desk.copy.snapshot(), await old?.()];
      const [now, before] = await Promise.all([
        tryOn(desk, `${role}-trial`, tree, command),
        oldTree && tryOn(desk, `${role}-old`, oldTree, command),
      ]);
      if (before === undefined) return now;
      return now === before
        ? `${now}\nThe old code gives the same.`
        : `New code:\n${now}\n\nOld code:\n${before}`;
    },
  });
}
