import { z } from "zod";
import { definedNames, isCode } from "../../project/outline.ts";
import { rewrite } from "../../services/workspace/edit.ts";
import { filledLines } from "../../services/workspace/seen.ts";
import { defineTool, locate, save, type Tool } from "./tool.ts";

const SHORT_CHARS = 2000;

/** A model may know a short file from a failure or the plan. It shows that by giving a text that stands for all of it. */
function standsFor(path: string, old: string, content: string, lost: number): boolean {
  if (old.length > SHORT_CHARS) return false;
  const share = filledLines(content).length / filledLines(old).length;
  if (lost <= 2 && share >= 1) return true;
  const names = definedNames(content);
  return isCode(path) && share >= 0.5 && definedNames(old).every((name) => names.includes(name));
}

export const writeFile: Tool = defineTool({
  name: "write_file",
  description: "Write a whole file",
  input: z.object({ path: z.string(), content: z.string() }),
  writes: true,
  run({ path: given, content }, desk) {
    const path = locate(desk, given);
    const old = desk.copy.read(path);
    const bytes = old ? rewrite(old, content) : Buffer.from(content);
    const lost = desk.copy.seen.lost(old?.toString() ?? "", content);
    if (old && lost && !standsFor(path, old.toString(), content, lost)) {
      throw new Error(
        `Refused: ${lost} lines of ${path} that you have not seen would be lost. Use edit_file, or read all of it first.`,
      );
    }
    save(desk, path, bytes);
    return `Wrote ${path}.`;
  },
});
