import { z } from "zod";
import { applyEdit } from "../../services/workspace/edit.ts";
import { defineTool, locate, save, type Tool } from "./tool.ts";

export const editFile: Tool = defineTool({
  name: "edit_file",
  description: "Replace one unique passage",
  input: z.object({ path: z.string(), old_text: z.string(), new_text: z.string() }),
  writes: true,
  async run({ path: given, old_text, new_text }, desk) {
    const path = locate(desk, given);
    const old = desk.copy.read(path);
    if (!old) throw new Error(`${path} does not exist. Use write_file to create it.`);
    await save(desk, path, applyEdit(old, old_text, new_text));
    return `Edited ${path}.`;
  },
});
