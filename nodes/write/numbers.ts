/** A number as a text has it. */
export interface Figure {
  text: string;
  at: number;
  /** More than one where the format leaves it open, as in 1.200. */
  values: number[];
  /** What its last digit is worth. */
  step: number;
  isPercent: boolean;
  isSpelled: boolean;
}

const ONES =
  "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen";
const TENS = "twenty thirty forty fifty sixty seventy eighty ninety";
const DIGITS = new Map<string, number>([
  ...ONES.split(" ").map((word, value) => [word, value] as const),
  ...TENS.split(" ").map((word, index) => [word, 20 + 10 * index] as const),
  ...Array.from("零一二三四五六七八九", (word, value) => [word, value] as const),
  ["〇", 0],
  ["两", 2],
]);
const SCALES: Record<string, number> = {
  ...{ 十: 10, 百: 100, 千: 1e3, 万: 1e4, 百万: 1e6, 千万: 1e7, 亿: 1e8, 万亿: 1e12 },
  ...{ dozen: 12, hundred: 100, thousand: 1e3, million: 1e6, billion: 1e9, trillion: 1e12 },
  ...{ k: 1e3, m: 1e6, mio: 1e6, bn: 1e9, mrd: 1e9 },
};
const WORD = `(?:${`${ONES} ${TENS} dozen hundred thousand million billion`.replaceAll(" ", "|")})\\b`;
const FIGURE = new RegExp(
  String.raw`(?<before>百分之)?(?:(?<digits>\d{1,3}(?:[ '’]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*)` +
    String.raw`(?: ?(?<scale>万亿|[百千]万|[千万亿](?![米克瓦])|(?:thousand|million|billion|trillion|mio|mrd|bn|k|m)\b))?` +
    String.raw`|(?<words>\b${WORD}(?:(?:[ -]|(?<=hundred|thousand) and )${WORD})*|[〇零一二两三四五六七八九十百][〇零一二两三四五六七八九十百千万亿]*))` +
    String.raw`(?<after> ?(?:%|per ?cent\b|prozent))?`,
  "giu",
);

function valueOfWords(words: string): number {
  const parts = words.toLowerCase().match(/[a-z]+|\p{Script=Han}/gu) ?? [];
  // A year is spelled digit by digit.
  if (/^\P{ASCII}/u.test(words) && parts.every((part) => DIGITS.has(part)))
    return Number(parts.map((part) => DIGITS.get(part)).join(""));
  let [total, group, digit] = [0, 0, 0];
  for (const part of parts) {
    const scale = SCALES[part];
    if (!scale) digit += DIGITS.get(part) ?? 0;
    else if (scale < 1e3 || part === "千") [group, digit] = [group + (digit || 1) * scale, 0];
    else [total, group, digit] = [total + (group + digit || 1) * scale, 0, 0];
  }
  // 三百五 is 350.
  const implied = /([百千万])[一二三四五六七八九]$/.exec(words)?.[1];
  return total + group + digit * (implied ? SCALES[implied]! / 10 : 1);
}

/** The readings of digits, with a decimal point and with a decimal comma. */
function readings(digits: string): string[] {
  const plain = digits.replace(/[ '’]/g, "");
  return [
    /^(\d+|\d{1,3}(,\d{3})+)(\.\d+)?$/.test(plain) && plain.replaceAll(",", ""),
    /^(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?$/.test(plain) && plain.replaceAll(".", "").replace(",", "."),
  ].filter((reading) => reading !== false);
}

/** Full-width digits and narrow spaces as ordinary ones. Offsets stay as they are. */
export function narrowed(text: string): string {
  return text.replace(/[０-９％\u00a0\u2009\u202f]/g, (wide) => wide.normalize("NFKC"));
}

/** Every number in a text: in digits of any format, or spelled in English or Chinese. */
export function figuresIn(given: string): Figure[] {
  return [...narrowed(given).matchAll(FIGURE)].flatMap(({ 0: text, index: at, groups = {} }): Figure[] => {
    const { before, digits = "", scale = "", words, after } = groups;
    const base = { text, at, step: 1, isPercent: Boolean(before ?? after), isSpelled: Boolean(words) };
    if (words) return [{ ...base, values: [valueOfWords(words)] }];
    const read = readings(digits);
    // A date, a version or a row of a CSV file.
    if (!read.length) return digits.split(/[.,]/).map((part) => ({ ...base, values: [Number(part)] }));
    const factor = SCALES[scale.toLowerCase()] ?? 1;
    const values = read.map((reading) => Number((Number(reading) * factor).toPrecision(15)));
    const step = factor / 10 ** (read[0]?.split(".")[1]?.length ?? 0);
    // 5 m may be metres.
    return [{ ...base, step, values: /^m$/i.test(scale) ? [...values, ...read.map(Number)] : values }];
  });
}
