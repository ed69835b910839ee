import { z } from "zod";
import { displayText } from "../../services/workspace/edit.ts";
import { defineTool, locate, type Tool } from "./tool.ts";

const MAX_LINES = 600;
const MAX_LINE_CHARS = 1000;
const MAX_CHARS = 20_000;

export const readFile: Tool = defineTool({
  name: "read_file",
  description: "Read a file",
  input: z.object({ path: z.string(), line: z.number().optional(), count: z.number().optional() }),
  run({ path, line = 1, count = MAX_LINES }, desk) {
    const bytes = desk.copy.read(locate(desk, path));
    if (!bytes) throw new Error(`${path} does not exist.`);
    const lines = displayText(bytes).split("\n");
    const from = Math.max(0, Math.floor(line) - 1);
    let room = Math.min(MAX_CHARS, desk.run.model.inputTokens / 2);
    const shown = lines
      .slice(from, from + Math.min(MAX_LINES, Math.max(1, count)))
      .map((text) => (text.length > MAX_LINE_CHARS ? `${text.slice(0, MAX_LINE_CHARS)}[…]` : text))
      .filter((text) => (room -= text.length + 1) > 0);
    const next = from + shown.length;
    return (
      desk.copy.seen.show(shown.join("\n")) +
      (next < lines.length ? `\n[${lines.length} lines in all; go on with line=${next + 1}]` : "")
    );
  },
});
