import type { Constraints } from "../../state/constraints.ts";
import type { TestResult } from "../../state/tests.ts";

const HAN = /\p{Script=Han}/u;
const UNIT = String.raw`[ -]*(words?|characters?|个?字)`;
const RANGE = new RegExp(String.raw`(\d+) *(?:[-–~到至]|to|and) *(\d+)${UNIT}`, "i");
const AT_MOST = new RegExp(
  String.raw`(?:at most|no more than|under|up to|不超过|最多) *(\d+)${UNIT}|(\d+) *(字)以[内下]`,
  "i",
);
const AT_LEAST = new RegExp(
  String.raw`(?:at least|no fewer than|不少于|至少) *(\d+)${UNIT}|(\d+) *(字)以上`,
  "i",
);

/** The length that a brief states in so many words, for when the plan leaves it out. */
function statedLength(brief: string): Constraints {
  const clauses = brief.replace(/(?<=\d),(?=\d{3})/g, "").split(/[.,;。，；\n]/);
  const whole = clauses
    .filter((clause) => !/\b(each|per|every|title|headline)\b|每|标题/i.test(clause))
    .join("\n");
  const [range, most, least] = [RANGE, AT_MOST, AT_LEAST].map((pattern) =>
    pattern.exec(whole)?.slice(1).filter(Boolean),
  );
  const [min, max, unit] = [
    range?.[0] ?? least?.[0],
    range?.[1] ?? most?.[0],
    (range ?? most ?? least)?.at(-1),
  ];
  if (!unit) return {};
  return {
    min_length: Number(min) || null,
    max_length: Number(max) || null,
    unit: /word/i.test(unit) ? "words" : "characters",
  };
}

function lengthOf(text: string, unit: "words" | "characters"): number {
  const plain = text.replace(/^ *(#+|[-*+>]|\d+\.) +|[*`]|\]\([^)]*\)|!?\[/gm, "").trim();
  if (unit === "words")
    return (
      plain.match(/\p{Script=Han}|[^\s\p{Script=Han}]+/gu)?.filter((word) => /[\p{L}\d]/u.test(word))
        .length ?? 0
    );
  // Chinese is counted without spaces, and other scripts with them.
  return Array.from(plain.replace(/\s+/g, HAN.test(plain) ? "" : " ")).length;
}

/** Case is ignored, and in scripts that have spaces a term must be whole words: "art" is not in "start". */
function holds(text: string, term: string): boolean {
  const pattern = term
    .trim()
    .split(/\s+/)
    .map((word) => RegExp.escape(word))
    .join("\\s+");
  const before = /^\s*\w/.test(term) ? "(?<![a-z\\d])" : "";
  const after = /\w\s*$/.test(term) ? "(?![a-z\\d])" : "";
  return new RegExp(before + pattern + after, "i").test(text);
}

export function checkText(
  text: string,
  planned: Constraints | null | undefined,
  brief: string,
): TestResult[] {
  const length = planned?.min_length || planned?.max_length ? planned : statedLength(brief);
  const unit = length.unit ?? (HAN.test(brief) ? "characters" : "words");
  const [min, max, count] = [length.min_length || 1, length.max_length || Infinity, lengthOf(text, unit)];
  const headings = text.match(/^ *#+ .*|^\*\*.*\*\*\W*$|^.+(?=\n(=+|-+)$)/gm)?.join("\n") ?? "";
  // A term that the brief never names is the planner's invention.
  const asked = (list: string[] | null | undefined): string[] =>
    list?.filter((term) => term.trim() && holds(brief, term)) ?? [];
  const check = (id: string, ok: boolean, message: string): TestResult =>
    ok ? { id, status: "pass" } : { id, status: "fail", message };
  return [
    check(
      "length",
      count >= min && count <= max,
      `It has ${count} ${unit}, and needs ${count < min ? `at least ${min}` : `at most ${max}`}.`,
    ),
    ...asked(planned?.required_terms).map((term) =>
      check(`uses "${term}"`, holds(text, term), "The term is missing."),
    ),
    ...asked(planned?.banned_terms).map((term) =>
      check(`avoids "${term}"`, !holds(text, term), "The term must not appear."),
    ),
    ...asked(planned?.sections).map((name) =>
      check(`section "${name}"`, holds(headings, name), "No heading has this name."),
    ),
  ];
}
