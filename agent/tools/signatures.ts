import { z } from "zod";
import { signaturesOf } from "../../verify/given.ts";
import { defineTool, type Tool } from "./tool.ts";

/** All that a blind role may learn of a change that is already written. */
export const signatures: Tool = defineTool({
  name: "new_signatures",
  description:
    "The public signatures that the change adds or alters, without their bodies. Call it only if tests need a new name or parameter that the requirement does not spell out.",
  input: z.object({}),
  async run(_, { run }) {
    const found = await signaturesOf(run.snapshots, await run.base(), await run.given());
    return found.join("\n") || "None.";
  },
});
