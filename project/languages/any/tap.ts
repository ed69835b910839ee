import { stripVTControlCharacters } from "node:util";
import type { Reported } from "../../runner.ts";

const POINT = /^( *)(not )?ok(?: +(\d+))?(?: (- )?(.*))?$/;
const PLAN = /^ *(\d+\.\.\d+|TAP version \d+)\s*(#.*)?$/m;
const DIRECTIVE = /(?:^|\s)#\s*(?:(skip|todo)|time=).*/i;
const DURATION = /\s+(\([\d.]+ ?m?s\)|in \d+m?s(ec)?)$/;

interface Point extends Reported {
  indent: number;
  message: string;
}

/**
 * The TAP results among a command's output, which may hold several streams and much else. A test goes by its
 * description, since numbers shift when one is added.
 */
export function parseTap(output: string): Reported[] {
  const text = stripVTControlCharacters(output).replaceAll("\r", "");
  const hasPlan = PLAN.test(text);
  const points: Point[] = [];
  let heading = "";
  let yamlEnd: string | undefined;
  for (const line of text.split("\n")) {
    const [isPoint, spaces = "", not, number, dash, rest = ""] = (!yamlEnd && POINT.exec(line)) || [];
    const last = points.at(-1);
    // `go test` too starts lines with "ok".
    if (!isPoint || !(number ?? dash ?? (hasPlan && !rest.includes("\t")))) {
      if (line === yamlEnd) yamlEnd = undefined;
      else if (last?.message.split("\n").length === 1 && /^ +---$/.test(line))
        yamlEnd = line.replace("---", "...");
      else if (/^# (?!Subtest)/.test(line) && text.includes("TAP version 13")) heading = line.slice(2);
      if (last && last.message.length < 4000) last.message += `\n${line}`;
      continue;
    }
    const description = rest.replace(DIRECTIVE, "").replace(DURATION, "").trim() || `test ${number ?? ""}`;
    // Tape reports each assertion, under a comment that names its test.
    const name = heading && !dash ? `${heading} > ${description}` : description;
    // Subtests are indented, and come before the line of the test that holds them.
    const children = points.slice(points.findLastIndex(({ indent }) => indent <= spaces.length) + 1);
    for (const child of children) child.name = `${name} > ${child.name}`;
    const status = DIRECTIVE.exec(rest)?.[1] ? "skip" : not ? "fail" : "pass";
    points.push({ name, status, message: line, indent: spaces.length });
  }
  return points.map(({ name, status, message }) => ({ name, status, message }));
}
