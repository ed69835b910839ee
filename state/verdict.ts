import { type Evidence, needsQuote, type Waiver } from "./evidence.ts";
import { isGrounded, objectionsOf, type Review, type Ruling } from "./review.ts";
import { refOf, testsNamed } from "./tests.ts";

/** How often in a run a reviewer may rule acceptance tests wrong. */
const MAX_DISPUTES = 2;
const MAX_GAPS = 6;

/** All that a verdict rests on. */
export interface Case {
  requirement: string;
  isChanged: boolean;
  /** Whether this very tree has had a FAIL. */
  hasFailed: boolean;
  /** Null in a graph that runs nothing. */
  evidence: Evidence | null;
  /** By the name of the node that gave each. Only `reviewer` can waive or dispute. */
  reviews: Record<string, Review>;
  disputes: number;
}

export type Verdict =
  | { is: "pass"; waived: Waiver[] }
  | { is: "unverified"; gap: string; waived: Waiver[] }
  | { is: "fail"; objections: string[]; waived: Waiver[] }
  /** `ruled` are the tests that the reviewer ruled wrong. With none, the tests are broken in themselves. */
  | { is: "bad-tests"; why: string; ruled: string[] }
  | { is: "too-few-tests"; why: string };

/** Rulings against failing acceptance tests count if they quote the requirement. */
function upheldDisputes({
  requirement,
  evidence,
  reviews,
  disputes,
}: Case): { tests: string[]; why: string }[] {
  const failing = (evidence?.failures ?? []).filter(({ kind }) => kind === "acceptance").map(({ id }) => id);
  return (disputes < MAX_DISPUTES ? (reviews.reviewer?.wrong_tests ?? []) : [])
    .filter((ruling) => isGrounded(ruling, requirement))
    .map(({ name, quote, reason }) => ({
      tests: testsNamed(name, failing),
      why: `${name} is ruled wrong by "${quote}". ${reason}`,
    }))
    .filter(({ tests }) => tests.length);
}

/** A ruling may copy the whole line that it was shown, name a test in a file that is waived, or a part of a function's name: the file, or the function alone. */
function isAbout({ name: words }: Ruling, { name, kind }: Waiver): boolean {
  if ([words, refOf(words).holder].includes(name) || words.startsWith(`${name}: `)) return true;
  return (
    kind === "not-shown" &&
    (testsNamed(words, [name]).length > 0 || words.split(/[\s:]/)[0]?.toUpperCase() === name)
  );
}

/** A waiver stands if the reviewer names it. One that the requirement must call for needs a true quote too. */
export function isConfirmed(waiver: Waiver, review: Review | undefined, requirement: string): boolean {
  return (review?.confirmed ?? []).some(
    (ruling) => isAbout(ruling, waiver) && (!needsQuote(waiver) || isGrounded(ruling, requirement)),
  );
}

function objectionsTo({ evidence, reviews, isChanged, hasFailed }: Case, refused: Waiver[]): string[] {
  const objections = [
    ...(evidence?.failures ?? []).map(
      ({ id, kind, message }) =>
        `${id} ${kind === "regression" ? "is broken by the change" : "fails"}:\n${message}`,
    ),
    ...refused
      .filter(({ kind }) => kind === "changed-tests")
      .map(
        ({ name, why }) =>
          `${name}: the change ${why}, and no review confirmed that the requirement calls for it. Undo that.`,
      ),
    ...Object.values(reviews).flatMap(objectionsOf),
  ];
  if (objections.length) return objections;
  if (!isChanged) return ["No file was changed."];
  if (hasFailed) return ["This very tree has already failed."];
  return reviews.reviewer ? [] : ["The change was not reviewed."];
}

/** Why a change to which nothing objects is still not shown to work. */
function gapIn(evidence: Evidence | null, refused: Waiver[]): string | undefined {
  if (!evidence) return "Nothing was run";
  if (evidence.isPartial) return "The whole suite has not run";
  const gaps = refused.map(({ name, why, kind }) =>
    kind === "no-difference"
      ? "No test shows a difference, and no review confirmed that none was asked for"
      : `${name} ${why}`,
  );
  const all = [...gaps, evidence.unproven ?? []].flat();
  return (
    all
      .slice(0, MAX_GAPS)
      .map((gap) => gap.replace(/\.$/, ""))
      .join(". ") || undefined
  );
}

/** The PASS rule. The first of these that applies is the verdict. */
export function verdictOf(judged: Case): Verdict {
  const { evidence } = judged;
  if (evidence?.brokenSuite) return { is: "bad-tests", why: evidence.brokenSuite, ruled: [] };
  if (evidence?.gaps) return { is: "too-few-tests", why: evidence.gaps };
  const disputed = upheldDisputes(judged);
  if (disputed.length)
    return {
      is: "bad-tests",
      why: disputed.map(({ why }) => why).join("\n"),
      ruled: disputed.flatMap(({ tests }) => tests),
    };

  const waivers = evidence?.waivers ?? [];
  const waived = waivers.filter((waiver) => isConfirmed(waiver, judged.reviews.reviewer, judged.requirement));
  const refused = waivers.filter((waiver) => !waived.includes(waiver));
  const objections = objectionsTo(judged, refused);
  if (objections.length) return { is: "fail", objections, waived };
  const gap = gapIn(evidence, refused);
  return gap ? { is: "unverified", gap, waived } : { is: "pass", waived };
}
