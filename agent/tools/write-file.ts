import { z } from "zod";
import { definedNames, isCode, isSourcePath, syntaxOf } from "../../project/files.ts";
import { rewrite } from "../../services/workspace/edit.ts";
import { filledLines } from "../../services/workspace/seen.ts";
import { defineTool, locate, save, type Tool } from "./tool.ts";

const SHORT_CHARS = 2000;

/** A model may know a short file from a failure or the plan. It shows that by giving a text that stands for all of it. */
async function standsFor(path: string, old: string, content: string, lost: number): Promise<boolean> {
  if (old.length > SHORT_CHARS) return false;
  const share = filledLines(content).length / filledLines(old).length;
  if (lost <= 2 && share >= 1) return true;
  const names = await definedNames(path, content);
  return (
    isCode(path) && share >= 0.5 && (await definedNames(path, old)).every((name) => names.includes(name))
  );
}

/** What a text would lose that holds only the definitions it changes. Those that the request names may go. */
async function droppedByExcerpt(
  path: string,
  old: string,
  content: string,
  request: string,
): Promise<string[]> {
  const [{ definitions }, names] = await Promise.all([syntaxOf(path, old), definedNames(path, content)]);
  const kept = definitions.filter(({ name }) => names.includes(name));
  const isExcerpt =
    kept.length > 0 &&
    names.every((name) => kept.some((each) => each.name === name)) &&
    !kept.some(({ from, to }) => content.includes(old.slice(from, to)));
  const named = new Set(request.match(/[\p{L}\d_$]+/gu));
  return isExcerpt
    ? [...new Set(definitions.map(({ name }) => name))].filter(
        (name) => !names.includes(name) && !named.has(name),
      )
    : [];
}

export const writeFile: Tool = defineTool({
  name: "write_file",
  description: "Write a whole file",
  input: z.object({ path: z.string(), content: z.string() }),
  writes: true,
  async run({ path: given, content }, desk) {
    const path = locate(desk, given);
    const old = desk.copy.read(path);
    const bytes = old ? rewrite(old, content) : Buffer.from(content);
    const lost = desk.copy.seen.lost(old?.toString() ?? "", content);
    if (old && lost && !(await standsFor(path, old.toString(), content, lost))) {
      throw new Error(
        `Refused: ${lost} lines of ${path} that you have not seen would be lost. Use edit_file, or read all of it first.`,
      );
    }
    const dropped = isSourcePath(path)
      ? await droppedByExcerpt(path, desk.copy.text(path), content, desk.request ?? "")
      : [];
    if (dropped.length)
      throw new Error(
        `Refused: this is a part of ${path}, and would lose ${dropped.join(", ")}. Give all of it, or use edit_file.`,
      );
    await save(desk, path, bytes);
    return `Wrote ${path}.`;
  },
});
