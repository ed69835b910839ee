import type { Constraints } from "../../state/constraints.ts";
import type { Ruling } from "../../state/review.ts";
import { asksAnew, droppedPassages } from "./edits.ts";
import { bare, unsourcedFigures, unsourcedQuotations } from "./grounding.ts";
import type { Sources } from "./sources.ts";

const FACTS_ONLY =
  /\b(facts?|figures|numbers|data|notes|information) (\w+ )?only|\bonly (\w+ ){0,3}(facts|figures|numbers|data|notes|information)|(these|the following) (facts|notes|figures|numbers)|\bfacts ?(:|below)|(not|n't|never) (invent|make up|add any)|invent nothing|[仅只][能可]?(根据|依据|使?用)|根据(以下|下列|这些)|(不[要得]|勿)(编造|虚构|杜撰)/i;

export interface Draft {
  brief: string;
  out: string;
  before: string;
  after: string;
  sources: Sources["read"];
  constraints?: Constraints | null;
}

/** What code cannot account for. It blocks, unless the proofreader quotes the words of `grounds` that explain it. */
export interface Doubt {
  name: string;
  what: string;
  remedy: string;
  grounds: string;
}

export function doubtsAbout({ brief, out, before, after, sources, constraints }: Draft): {
  doubts: Doubt[];
  notices: string[];
} {
  const isEdit = Boolean(before.trim()) && !asksAnew(brief, out);
  const material = [brief, before, ...sources.map(({ name, text }) => `${name}\n${text}`)].join("\n\n");
  const keepsToFacts = FACTS_ONLY.test(brief) || (constraints?.facts_only ?? (isEdit || sources.length > 0));
  const figures = unsourcedFigures(after, material);
  const unsourced = [
    ...figures.map((figure) => `The figure ${figure}`),
    ...unsourcedQuotations(after, material).map((words) => `The quotation “${words}”`),
  ];
  const doubts = [
    ...(keepsToFacts ? unsourced : []).map((what) => ({
      what: `${what} is in no source`,
      remedy: "Give what the source says, or leave it out.",
      grounds: material,
    })),
    ...(isEdit ? droppedPassages(before, after, brief) : []).map((passage) => ({
      what: `The passage “${passage.length > 200 ? `${passage.slice(0, 130)} … ${passage.slice(-60)}` : passage}” is gone`,
      remedy: "The brief does not ask for that, so put it back.",
      grounds: brief,
    })),
  ];
  // A story has figures of its own. Where the user gave some, those that were added are worth a look.
  const wasGivenFigures = sources.length > 0 || /\d+\D+\d+(?! ?(words|char|[字个\d]))/.test(brief);
  return {
    doubts: doubts.map((doubt, index) => ({ name: `D${index + 1}`, ...doubt })),
    notices: [
      ...(!keepsToFacts && wasGivenFigures && figures.length
        ? [`These figures are the writer's own: ${figures.join(", ")}`]
        : []),
      ...(before.trim() && !isEdit ? [`The text replaces what ${out} held`] : []),
    ],
  };
}

export function rulingOn({ name, grounds }: Doubt, rulings: Ruling[]): Ruling | undefined {
  return rulings.find(
    ({ name: ruled, quote }) =>
      ruled === name && bare(quote).length > 1 && bare(grounds).includes(bare(quote)),
  );
}
