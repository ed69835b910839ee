import { html } from "../../apps/report/html.ts";
import { shellWords } from "../../services/process.ts";
import { has, launch, TERCET } from "./world.ts";

export const hasTerminal = () => has("script -qec true /dev/null");

/** Tercet on a pseudo-terminal, from util-linux's `script`. What is written to its stdin is typed. */
export function atTerminal(args: string[], cwd: string, env: object, columns = 80) {
  const line = `stty cols ${columns} rows 24; exec ${shellWords([process.execPath, TERCET, ...args])}`;
  const colours = { FORCE_COLOR: "1", NO_COLOR: undefined, SHELL: "/bin/sh" };
  return launch(["script", "-qec", line, "/dev/null"], cwd, { ...env, ...colours });
}

/** The lines that stay on the screen, with their colours. */
export const screenOf = (output: string) =>
  output.split("\r\n").map((line) => line.split("\r\x1b[K").at(-1)!);

const COLOURS = { 2: "#9198a1", 31: "#ff7b72", 32: "#3fb950", 33: "#d29922", 36: "#79c0ff" };

export function asPicture(lines: string[], columns: number) {
  const [width, height] = [Math.ceil(columns * 8.5) + 32, lines.length * 20 + 28];
  let [fill, weight]: (string | undefined)[] = [];
  const rows = lines.map((line, row) => {
    const spans = line.split("\x1b[").map((part, index) => {
      const [, code = "", text = part] = (index && /^(\d+)m(.*)/.exec(part)) || [];
      if (code === "1") weight = "bold";
      if (code === "22") weight = undefined;
      if (code && code !== "1") fill = COLOURS[code];
      return (
        text && html`<tspan fill="${fill ?? "#e6edf3"}" font-weight="${weight ?? "normal"}">${text}</tspan>`
      );
    });
    return html`<text x="16" y="${row * 20 + 28}" xml:space="preserve">${spans}</text>\n`.markup;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="ui-monospace, Menlo, Consolas, monospace" font-size="14">
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
${rows.join("")}</svg>\n`;
}
