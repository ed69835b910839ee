import { z } from "zod";
import { rewrite } from "../../services/workspace/edit.ts";
import { defineTool, locate, save, type Tool } from "./tool.ts";

export const writeFile: Tool = defineTool({
  name: "write_file",
  description: "Write a whole file",
  input: z.object({ path: z.string(), content: z.string() }),
  writes: true,
  run({ path: given, content }, desk) {
    const path = locate(desk, given);
    const old = desk.copy.read(path);
    save(desk, path, old ? rewrite(old, content) : Buffer.from(content));
    return `Wrote ${path}.`;
  },
});
