import { type Figure, figuresIn, narrowed } from "./numbers.ts";

/** Among more figures than these, some pair or some run gives almost any small number. */
const MAX_PAIRED = 4;
const MAX_SUMMED = 16;
const MONTHS = /\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]*(?:ary|ch|il|ust|ber)|[ey])?\b/gi;
const HEDGE = /(about|around|roughly|nearly|almost|approx\w*|over|under|than|some|[~≈约近超逾]过?)\W{0,3}$/i;
/** Numbering, links, footnote marks and names such as Q3. */
const NO_FIGURE =
  /^[ >#*|]*(?:\d+(?:\.\d+)*[.)、）]|\d+ *(?=\|))(?!\d)|^#+ \d+(?:\.\d+)+|^[ #*]*(?:step|part|section) \d+|第 ?[\d一二三四五六七八九十]+ ?[步章节条部点]|[(（]\d\d?[)）]|\]\([^)]*\)|https?:\S+|\[\^?\d+\]|\b(?!(?:USD|EUR|GBP|RMB|CNY)\d)[a-z]+\d\w*|(?<=\d)[:.]00\b/gim;
const QUOTATION =
  /“([^“”]+)”|"([^"\n]+)"|„([^“”]+)[“”]|«([^»]+)»|「([^」]+)」|(?<!\w)‘(.+?)’(?!\w)|^> (.+)(?=\n(?:>\s*)*[—–])/gm;

/** Letters and digits only, so that a line break or another kind of comma changes nothing. */
export function bare(text: string): string {
  return text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, "");
}

/** The values that the material holds, as plain numbers and as percentages. */
function knownIn(material: string): Record<"plain" | "percent", Set<number>> {
  const [plain, percent] = [new Set<number>(), new Set<number>()];
  const hasPercentColumn = /[^\d\s] ?[%％]/.test(material);
  for (const { values, isPercent, text } of figuresIn(material)) {
    for (const value of values) {
      plain.add(value);
      if (isPercent || hasPercentColumn) percent.add(value);
      if (value < 1) percent.add(Number((value * 100).toPrecision(12)));
    }
    // Neighbours in a table or a list can look like one number.
    if (/[, ]/.test(text)) for (const part of text.split(/[, ]/)) plain.add(Number(part));
  }
  for (const [, from = ""] of material.matchAll(/(?<![\d.])([\d.]+) ?(?:[-–~至到]|to) ?[\d.]+ ?%/g))
    percent.add(Number(from));
  for (const [, month = ""] of material.matchAll(MONTHS))
    plain.add("janfebmaraprmayjunjulaugsepoctnovdec".indexOf(month.toLowerCase()) / 3 + 1);
  for (const [, hour = "", half] of narrowed(material).matchAll(/\b(\d\d?)(?::\d\d ?(pm)?| ?pm)/gi))
    plain.add(Number(hour) + (Number(hour) > 12 && !half ? -12 : 12));
  return { plain, percent };
}

/** What one step of arithmetic makes of a few figures. Years, and the length that a brief asks for, are none. */
function derivedFrom(figures: Figure[], isPercent: boolean): number[] {
  const amounts = figures.filter((figure) => !figure.isPercent && !/^(19|20)\d\d$/.test(figure.text));
  const operands = amounts.length > MAX_SUMMED ? [] : amounts.map(({ values }) => values[0]!);
  const isFew = operands.length <= MAX_PAIRED;
  return operands.flatMap((a, first) =>
    operands.flatMap((b, second) => {
      if (first === second) return [];
      if (isPercent)
        return isFew ? [a / b, Math.abs(a - b) / b, a / (a + b)].map((share) => share * 100) : [];
      const sum = operands.slice(first, second + 1).reduce((total, value) => total + value, 0);
      if (isFew) return [a + b, a - b, a * b, a / b, sum];
      return [...(second - first > 1 ? [sum] : []), ...[a + b, a - b].filter((value) => value > 100)];
    }),
  );
}

function isRounded({ values, step }: Figure, candidates: Iterable<number>, isHedged: boolean): boolean {
  return values.some((value) => {
    const zeros = isHedged ? 10 ** (/0*$/.exec(String(value))?.[0].length ?? 0) : 0;
    const slack = Math.max(step * (isHedged ? 1 : 0.5), Math.min(zeros, value / 10));
    return Iterator.from(candidates).some((candidate) => Math.abs(candidate - value) <= slack + 1e-9);
  });
}

/** The figures of a text that are neither in the material, nor rounded or worked out from what is. */
export function unsourcedFigures(text: string, material: string): string[] {
  const known = knownIn(material);
  const given = figuresIn(material.replace(NO_FIGURE, " ").replace(/\d+[ -]?(words?\b|个?字)/g, " ")).filter(
    ({ isSpelled, values }) => !isSpelled || values[0]! > 1,
  );
  const unsourced = text
    .replace(NO_FIGURE, " ")
    .split(/\n\s*\n/)
    .flatMap((paragraph) => {
      // Small numbers in words are counts and idioms.
      const figures = figuresIn(paragraph).filter(
        ({ isSpelled, isPercent, values, text: words }) =>
          !isSpelled ||
          isPercent ||
          (values[0]! > 12 && !/^(百|hundred|thousand|[mb]illion|.[一二三四五六七八九])$/i.test(words)),
      );
      const isKnown = ({ values, isPercent }: Figure): boolean =>
        values.some((value) => known[isPercent ? "percent" : "plain"].has(value));
      const operands = [given, figures.filter(isKnown)];
      return figures.filter((figure) => {
        if (isKnown(figure)) return false;
        const { at, step, isPercent } = figure;
        const isHedged =
          HEDGE.test(paragraph.slice(Math.max(0, at - 20), at)) ||
          /^[多余]/.test(paragraph.slice(at + figure.text.length));
        const derived = operands.flatMap((some) => derivedFrom(some, isPercent));
        const mayBeRounded = isHedged || step !== 1 || isPercent;
        return mayBeRounded
          ? !isRounded(figure, [...known[isPercent ? "percent" : "plain"], ...derived], isHedged)
          : !isRounded({ ...figure, step: 0 }, derived, false);
      });
    });
  return [...new Set(unsourced.map((figure) => figure.text))];
}

/** The quotations whose words the material lacks. A word or two in quotes is a name or a term. */
export function unsourcedQuotations(text: string, material: string): string[] {
  const known = bare(material);
  return [...text.replace(/```[^]*?```|`[^`\n]*`|<[^>\n]+>/g, "").matchAll(QUOTATION)]
    .map((match) => match.slice(1).join(""))
    .filter((words) => words.trim().split(/\s+/).length >= 3 || /(\p{Script=Han}.*){6}/u.test(words))
    .filter((words) => !words.split(/…+|\.{3}|\[[^\]]*\]/).every((part) => known.includes(bare(part))));
}
