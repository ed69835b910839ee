import { diffLines } from "diff";
import type { Coverage } from "../project/coverage.ts";
import { syntaxOf } from "../project/files.ts";
import type { Span } from "../project/syntax.ts";
import type { LineRange } from "../state/evidence.ts";
import type { Ran } from "./baseline.ts";
import type { Edit } from "./check-runs.ts";

/** A line has run if it did so in any job. */
export function unionOf(jobs: Pick<Ran, "coverage">[]): Coverage {
  const byPath = Map.groupBy(
    jobs.flatMap(({ coverage = {} }) => Object.entries(coverage)),
    ([path]) => path,
  );
  return Object.fromEntries(
    byPath.entries().map(([path, entries]) => {
      const ran = new Set(entries.flatMap(([, file]) => file.ran));
      const missed = new Set(entries.flatMap(([, file]) => file.missed)).difference(ran);
      return [path, { ran: [...ran], missed: [...missed] }];
    }),
  );
}

let counted = { text: "", at: 0, line: 1 };

/** The numbers of the lines that a span touches. */
export function linesOf(text: string, { from, to }: Span): number[] {
  // The spans of a file mostly come in order, so counting goes on from the last.
  if (text !== counted.text || from < counted.at) counted = { text, at: 0, line: 1 };
  const first = counted.line + text.slice(counted.at, from).split("\n").length - 1;
  counted = { text, at: from, line: first };
  return text
    .slice(from, to)
    .split("\n")
    .map((_, index) => first + index);
}

/** The lines that an edit adds or alters, bar blank ones, lone brackets and the file's own tests. */
export async function changedLines({
  path,
  old,
  now,
}: Pick<Edit, "path" | "old" | "now">): Promise<number[]> {
  const tests = new Set((await syntaxOf(path, now)).inlineTests.flatMap((span) => linesOf(now, span)));
  const changed: number[] = [];
  let line = 0;
  for (const { added, removed, value } of diffLines(old, now, {
    stripTrailingCr: true,
    oneChangePerToken: true,
  })) {
    if (!removed) line++;
    if (added && /[\p{L}\d]/u.test(value) && !tests.has(line)) changed.push(line);
  }
  return changed;
}

export function rangesOf(file: string, lines: number[]): LineRange[] {
  const ranges: LineRange[] = [];
  for (const line of lines.toSorted((a, b) => a - b)) {
    const last = ranges.at(-1);
    if (last?.to === line - 1) last.to = line;
    else ranges.push({ file, from: line, to: line });
  }
  return ranges;
}
