import { bare } from "./grounding.ts";
import { figuresIn } from "./numbers.ts";

/** How much of a sentence must be found again for it to count as corrected, and not as dropped. */
const KEPT_SHARE = 0.6;
const SHORTENS =
  /\b(shorten|shorter|condense|summari[sz]e|start (over|afresh))\b|缩[写短减]|精简|压缩|总结|概括/i;
const REWORDS =
  /\b(re-?write|reword|rephrase|translate|simplify|polish|tone|friendlier|(in)?formal)\b|重写|改写|翻译|译成|润色|语气/i;
const REMOVES = /\b(remove|delete|drop|cut|omit|replace|take out|leave out)\b|删|去掉|去除|移除|替换|换成/i;
const A_PART = /paragraph|section|sentence|line|intro|opening|ending|[段节句]|开头|结尾/i;
const KEEPS = /\b(not|never|without|nothing|keep|leave(?! out))\b|n't|不要|不得|别|勿|保留/i;
const ASKS_ANEW = /^\W*((please )?(write|draft|compose|create)\b|an? |请?(帮我)?(写|撰写|起草))/i;
const MEANS_THE_TEXT =
  /\b(add|append|end|ending|conclusion|closing|intro\w*|existing|(the|this|my) (text|file|doc\w*|essay|article|draft))\b|[续补加]|结尾|开头|原文|这篇/i;
const FILLER =
  /^(that|this|with|from|about|the|and|for|section|paragraph|sentence|line|part|text|一段|部分|关于)$/;

interface Sentence {
  text: string;
  key: string;
  /** The headings above it. */
  headings: string[];
  paragraph: string;
}

function sentencesOf(text: string): Sentence[] {
  const segmenter = new Intl.Segmenter(undefined, { granularity: "sentence" });
  let headings: string[] = [];
  // A line that is only wrapped goes on with the next.
  const paragraphs = text.replace(/(?<=^[^#|\n].{49,})\n(?=\p{L})/gmu, " ").split("\n");
  return paragraphs.flatMap((paragraph) => {
    const level = /^#+(?= )/.exec(paragraph)?.[0].length;
    // Link and footnote definitions serve the whole text, whichever section they follow.
    if (/^\[[^\]]+\]: /.test(paragraph))
      return [{ text: paragraph, key: bare(paragraph), headings: [], paragraph }];
    if (level)
      headings = [...Array.from({ length: level - 1 }, (_, index) => headings[index] ?? ""), paragraph];
    const texts = Array.from(segmenter.segment(paragraph), ({ segment }) => segment.trim());
    return texts
      .map((words) => ({ text: words, key: bare(words), headings, paragraph }))
      .filter(({ key }) => key);
  });
}

/** Pairs of letters, each numbered, so that a long sentence does not hold every short one. */
function pairsOf(key: string): Set<string> {
  const counts = new Map<string, number>();
  return new Set(
    Array.from({ length: Math.max(key.length - 1, 1) }, (_, index) => {
      const pair = key.slice(index, index + 2);
      return pair + counts.set(pair, (counts.get(pair) ?? 0) + 1).get(pair);
    }),
  );
}

function wordsIn(text: string): Set<string> {
  const words = text.toLowerCase().match(/\p{Script=Han}+|[\p{L}\d]{3,}/gu) ?? [];
  const terms = words.flatMap((word) =>
    /\p{Script=Han}/u.test(word)
      ? Array.from(word.slice(1), (_, index) => word.slice(index, index + 2))
      : word,
  );
  return new Set(terms.filter((term) => !FILLER.test(term)));
}

/** Whether the brief asks for a text of its own, which then takes the place of what the file held. */
export function asksAnew(brief: string, out: string): boolean {
  return ASKS_ANEW.test(brief) && !MEANS_THE_TEXT.test(brief) && !brief.includes(out);
}

/** The sentences that the brief plainly gives up: those of a section or paragraph that it names, or else all. */
function givenUp(brief: string, all: Sentence[], isEachParagraphKept: boolean): Set<Sentence> {
  const cues = [REMOVES, SHORTENS, ...(isEachParagraphKept ? [REWORDS] : [])];
  const clauses = brief
    .replace(/[\w-]+\.\w{2,4}\b/g, " ")
    .split(/[.,;。，；\n]|\b(?:and|but)\b/)
    .filter((clause) => !KEEPS.test(clause) && cues.some((cue) => cue.test(clause)));
  const paragraphs = new Map(all.map(({ paragraph }) => [paragraph, wordsIn(paragraph)]));
  const titles = all.filter(({ paragraph }) => paragraph.startsWith("# ")).length;
  return new Set(
    clauses.flatMap((clause) => {
      const asked = wordsIn(cues.reduce((rest, cue) => rest.replace(cue, " "), clause));
      const sharing = (words: Set<string> | undefined): number => words?.intersection(asked).size ?? 0;
      const sections = all.filter(({ headings }) =>
        headings.slice(titles === 1 ? 1 : 0).some((heading) => sharing(paragraphs.get(heading))),
      );
      if (sections.length) return sections;
      if (!REMOVES.test(clause) && !A_PART.test(clause)) return all;
      const most = Math.max(1, ...paragraphs.values().map(sharing));
      return all.filter(({ paragraph }) => sharing(paragraphs.get(paragraph)) === most);
    }),
  );
}

/** The passages of `before` that `after` lacks, even in a corrected form, and that the brief does not give up. */
export function droppedPassages(before: string, after: string, brief: string): string[] {
  const old = sentencesOf(before);
  const unused = Map.groupBy(sentencesOf(after), ({ key }) => key);
  const changed = old.filter(({ key }) => !unused.get(key)?.pop());
  const fresh = [...unused.values()].flat().map(({ text, key }) => ({ text, pairs: pairsOf(key) }));
  const paragraphsOf = (text: string): number => text.trim().split(/\n\s*\n|\n *(?:[-*]|\d+\.) /).length;
  const free = givenUp(brief, old, paragraphsOf(after) >= paragraphsOf(before));
  let next = 0;
  const countOf = (text: string): number => figuresIn(text).filter(({ isSpelled }) => !isSpelled).length;

  const dropped = new Set(
    changed.filter((sentence) => {
      if (free.has(sentence)) return false;
      const pairs = pairsOf(sentence.key);
      const shareIn = (other?: { pairs: Set<string> }): number =>
        other ? pairs.intersection(other.pairs).size / pairs.size : 0;
      // Most edits keep the order, which spares a search.
      const shares = shareIn(fresh[next]) > 0.8 ? undefined : fresh.map(shareIn);
      const best = shares?.indexOf(Math.max(...shares)) ?? next;
      const match = fresh[best];
      if (!match || shareIn(match) < (pairs.size < 8 ? 0.25 : KEPT_SHARE)) return true;
      next = best + 1;
      // Sentences may be joined, but no words stand for two.
      match.pairs = match.pairs.difference(pairs);
      return figuresIn(match.text).length < countOf(sentence.text);
    }),
  );
  const passages: string[][] = [];
  for (const [index, sentence] of old.entries()) {
    if (!dropped.has(sentence)) continue;
    if (!dropped.has(old[index - 1]!)) passages.push([]);
    passages.at(-1)?.push(sentence.text);
  }
  return passages.map((sentences) => sentences.join(" "));
}
