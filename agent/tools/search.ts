import { z } from "zod";
import { isSecret } from "../../services/workspace/paths.ts";
import { ripgrep } from "../../services/workspace/search.ts";
import { defineTool, type Tool } from "./tool.ts";

const MAX_MATCHES = 60;
const MAX_LINE_CHARS = 200;
const FLAGS = [
  "--line-number",
  "--smart-case",
  "--null",
  "--max-columns=400",
  "--max-columns-preview",
  "--max-count=15",
];

export const search: Tool = defineTool({
  name: "search",
  description: "Regex search of all files",
  input: z.object({ pattern: z.string() }),
  async run({ pattern }, { run, copy }) {
    const find = (...flags: string[]): ReturnType<typeof ripgrep> =>
      ripgrep(copy, [...FLAGS, ...flags, "--regexp", pattern], 2 ** 21);
    const asRegex = await find();
    // Models often search for code such as `retry(` without escaping it.
    const { stdout } =
      asRegex.exitCode === 2 && !asRegex.stdout.length ? await find("--fixed-strings") : asRegex;
    // Even a masked hit would tell what a credential file holds.
    const matches = [...stdout.toString().matchAll(/^([^\0\n]+)\0(.*)/gm)]
      .filter(([, path = ""]) => !isSecret(path) && !run.secrets.hiddenFiles.includes(path))
      .map(([, path, line]) => `${path}:${line}`)
      .sort(new Intl.Collator("en", { numeric: true }).compare);
    const more = matches.length > MAX_MATCHES ? "\n[more matches; narrow the pattern]" : "";
    const shown = (await run.secrets.maskAll(matches.slice(0, MAX_MATCHES))).map((match) => {
      const end = match.indexOf(":") + MAX_LINE_CHARS;
      return match.length > end ? `${match.slice(0, end)}[…]` : match;
    });
    return shown.join("\n") + more || "No match.";
  },
});
