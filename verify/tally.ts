import { stripVTControlCharacters } from "node:util";

const FAILED = /(?<![\w.])(\d+) (?:(?:tests?|checks?|cases?) )?fail(?:ed|ures?)\b/i;
const LABELLED = /\bfail(?:ed|ures?)(?: tests)? ?[:=] *(\d+)(?![\w.])/i;
/** A line of counts, and not a sentence that happens to hold one. */
const ONLY_COUNTS =
  /^(?:[\W\d]|\b(?:tests?|checks?|cases?|assertions?|total|results?|summary|ran|run|out|of|and|ok|pass(?:ed|es)?|fail(?:ed|ures?)|errors?|skipped|ignored)\b)+$/i;

/** The failures that a home-made suite counts up for itself. Many print that count and exit with 0 all the same. */
export function failuresCounted(output: string): number {
  return stripVTControlCharacters(output)
    .split("\n")
    .filter((line) => line.length < 200 && ONLY_COUNTS.test(line))
    .reduce((sum, line) => sum + Number((LABELLED.exec(line) ?? FAILED.exec(line))?.[1] ?? 0), 0);
}
