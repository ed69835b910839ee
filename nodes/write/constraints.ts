import type { Constraints } from "../../state/constraints.ts";
import type { TestResult } from "../../state/tests.ts";
import { figuresIn } from "./numbers.ts";

const HAN = /\p{Script=Han}/u;
const UNIT = /^[ -]*(?:(?<words>words?\b|个?(?:英[文语])?(?:单词|词))|characters?\b|个?汉?字符?)/i;
const AT_LEAST =
  /(at least|(no|not) (be )?(fewer|less|shorter) than|minimum( of)?|不[得能要可应]?[少低短]于|至少|最少|起码)[ 写有要]*$|^ ?(or more|or longer|minimum|以上)/i;
const AT_MOST =
  /(at most|(no|not) (be |use |write )?(more|longer) than|(not|n't) (to )?exceed(ing)?|under|within|up to|(fewer|less) than|max(imum|\.)?( of)?|limit(ed)?( \w+)? (to|of)|不[得能要可应]?(超过|超出|多于)|最多|至多|少于|限)[ 写:：]*$|^ ?(or (fewer|less)|max|at most|limit|[以之]内|以下|内)/i;
const OF_A_PART =
  /\b(each|per|every)\b|每|(\b(title|headline|subject line)\b|标题).{0,25}(words?\b|characters?\b|字)/i;
const PLACEHOLDER =
  /(?<![\]!])(?:\[|【|\{\{?|<)[^\]】}>\n@=/]{0,30}(?:\b(?:your|insert|name|date|address|company|recipient|sender|position|title|time|location|venue|amount|phone|e-?mail|link|placeholder|tbd|todo)\b|姓名|名称|名字|日期|地址|电话|时间|地点|单位|收件人|填写|待补)[^\]】}>\n@=/]{0,30}(?:\](?![(:[])|】|\}\}?|>)|\bX{3,}\b|[X×]{2,}(?=\p{Script=Han})|[(（]此处[^)）]*[)）]|lorem ipsum/giu;
const ASKS_FOR_BLANKS =
  /(?<!(no|not|without|n't|never)\b[\w ]{0,15}|不[要得含留].{0,3}|无)(template|placeholder|blanks|form letter|模板|范本|占位|留空)/i;

/** The lengths that a brief states for the whole text, each as far as its own words go. */
function statedLengths(brief: string): Constraints[] {
  const clauses = brief
    .split(/[;。，；\n]|(?<![Mm]ax)[.,](?!\d)/)
    .filter((clause) => !OF_A_PART.test(clause));
  return clauses.flatMap((clause) =>
    figuresIn(clause).flatMap(({ at, text, values }, index, all): Constraints[] => {
      const unit = UNIT.exec(clause.slice(at + text.length));
      if (!unit) return [];
      const [count, earlier] = [Math.max(...values), all[index - 1]];
      const sides = [clause.slice(0, at), clause.slice(at + text.length + unit[0].length)];
      const isRange =
        earlier && /^ *([-–~～到至]|to|and) *$/.test(clause.slice(earlier.at + earlier.text.length, at));
      const stated: Constraints = { unit: unit.groups?.words ? "words" : "characters" };
      if (isRange) return [{ ...stated, min_length: Math.max(...earlier.values), max_length: count }];
      if (sides.some((side) => AT_LEAST.test(side))) return [{ ...stated, min_length: count }];
      return [sides.some((side) => AT_MOST.test(side)) ? { ...stated, max_length: count } : stated];
    }),
  );
}

/** The brief outranks the plan, unless it has several lengths, of which some must be for parts of the text. */
export function withStatedLength(planned: Constraints | null | undefined, brief: string): Constraints {
  const lengths = statedLengths(brief);
  const limits = lengths.filter((length) => length.min_length || length.max_length);
  const stated: Constraints = Object.assign({ unit: lengths[0]?.unit }, ...limits);
  const isPlain = lengths.length <= Number(Boolean(stated.min_length)) + Number(Boolean(stated.max_length));
  if (!limits.length || (!isPlain && (planned?.min_length || planned?.max_length)))
    return { ...planned, unit: planned?.unit ?? stated.unit };
  // 字 is also said of the words of an English text.
  const unit = /[英法德][文语]/.test(brief) && planned?.unit === "words" ? "words" : stated.unit;
  return { ...planned, min_length: stated.min_length, max_length: stated.max_length, unit };
}

/** Blanks that are left to fill in, bar those that the user's own words hold or ask for. */
export function checkPlaceholders(text: string, brief: string, given: string): TestResult[] {
  // At the start of a line, 【时间】 is a label.
  const found =
    text
      .replace(
        /```[^]*?```|`[^`\n]*`|^\W{0,4}【[^】]*】(?=[:： *]*[\p{L}\d])|<\/?(title|time|address)>/gmu,
        "",
      )
      .match(PLACEHOLDER) ?? [];
  const left = [...new Set(found)].filter((blank) => !brief.includes(blank) && !given.includes(blank));
  if (!left.length || ASKS_FOR_BLANKS.test(brief)) return [];
  const message = `It still has ${left.join(", ")}. Fill each in from the brief, or write around it.`;
  return [{ id: "no placeholders", status: "fail", message }];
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
  const length = withStatedLength(planned, brief);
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
