import { z } from "zod";
import { ripgrep } from "../../services/workspace/search.ts";
import { defineTool, type Tool } from "./tool.ts";

const MAX_MATCHES = 60;
const FLAGS = [
  "--line-number",
  "--smart-case",
  "--max-columns=200",
  "--max-columns-preview",
  "--max-count=15",
];

export const search: Tool = defineTool({
  name: "search",
  description: "Regex search of all files",
  input: z.object({ pattern: z.string() }),
  async run({ pattern }, { copy }) {
    const find = (...flags: string[]): ReturnType<typeof ripgrep> =>
      ripgrep(copy, [...FLAGS, ...flags, "--regexp", pattern], 2 ** 20);
    const asRegex = await find();
    // Models often search for code such as `retry(` without escaping it.
    const { stdout } =
      asRegex.exitCode === 2 && !asRegex.stdout.length ? await find("--fixed-strings") : asRegex;
    const matches = stdout
      .toString()
      .split("\n")
      .filter(Boolean)
      .sort(new Intl.Collator("en", { numeric: true }).compare);
    const more = matches.length > MAX_MATCHES ? "\n[more matches; narrow the pattern]" : "";
    return matches.slice(0, MAX_MATCHES).join("\n") + more || "No match.";
  },
});
