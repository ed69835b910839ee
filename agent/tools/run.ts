import { z } from "zod";
import { runLine, showOutcome } from "../shell.ts";
import { undoSideEffects } from "../side-effects.ts";
import { defineTool, type Tool } from "./tool.ts";

export const runCommand: Tool = defineTool({
  name: "run",
  description: "Run a shell line, offline",
  input: z.object({ command: z.string() }),
  async run({ command }, desk) {
    const { run, copy } = desk;
    // A package that the coder has added to a manifest is there for its next command.
    const { tree: before, problems } = await run.project.packages.settle(
      await copy.snapshot(),
      desk.start ?? (await run.base()),
    );
    if (before !== copy.tree) await copy.checkOut(before);
    const output = copy.seen.show(showOutcome(run, await runLine(run, copy, command)));
    return [...problems, output + (await undoSideEffects(desk, command, before))].join("\n");
  },
});
