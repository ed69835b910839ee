import { basename } from "node:path";
import { stripVTControlCharacters } from "node:util";

const MAX_FINDINGS = 5000;
const PLACE = /[\w-]\.\w+[:(]\d+|^\s+\d+:\d+\s+error/;
const COMPLAINT = /\b(fail\w*|error|not ok|warn\w*)\b|\w(Error|Exception)\b|[✗✖×]/i;
const TALLY =
  /\d+ (\w+ )?(error|problem|warning|fail|pass|test|issue|file)|(fail|pass|error|test)\w*[:=] ?\d+\W*$|^npm |^make.*\*\*\*|^\s+at /i;

/** What a command complained of, in a form that stays the same when the complaint only moves to another line. */
export function findingsIn(output: string): string[] {
  const lines = stripVTControlCharacters(output).split("\n");
  const findings = lines.flatMap((line, index) => {
    if (/^\s+at /.test(line) || (!PLACE.test(line) && (!COMPLAINT.test(line) || TALLY.test(line)))) return [];
    // Some tools give the place a line of its own, below the complaint.
    const text = /^\W*\S+$/.test(line) && PLACE.test(line) ? `${lines[index - 1]} ${line}` : line;
    return text
      .replace(/(?<=[:(,]|line |^\s+)\d+|[\d.]+ ?m?s\b|\/tmp\/\S+|0x\w+/g, "")
      .replace(/\s+/g, " ")
      .trim()
      .slice(0, 300);
  });
  return findings.slice(0, MAX_FINDINGS);
}

/** The findings of `after` that `before` lacks. One that now occurs more often is new. */
export function newFindings(before: string[] = [], after: string[] = []): string[] {
  const left = Map.groupBy(before, (finding) => finding);
  return after.filter((finding) => left.get(finding)?.pop() === undefined);
}

/** Whether a log or a requirement names a file. */
export function mentions(text: string, path: string): boolean {
  return text.split(/[^\p{L}\d_.-]+/u).some((word) => word.replace(/\.+$/, "") === basename(path));
}

/** Words with which runners and compilers say that a name or a file does not exist. */
export const MISSING_NAME =
  /AttributeError|ImportError|ModuleNotFound|is not a (function|constructor)|is not defined|cannot find|does not provide an export|undefined: |undefined \(type|unresolved import|no (method|function|variant|field|associated)|unknown field|is not in std|no required module provides|no non-test Go files|failed to (load|resolve)/i;
