import type { Evidence, Waiver } from "./evidence.ts";
import { isGrounded, objectionsOf, type Review } from "./review.ts";
import { refOf, testsNamed } from "./tests.ts";

/** How often in a run a reviewer may rule acceptance tests wrong. */
const MAX_DISPUTES = 2;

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
  | { is: "bad-tests"; why: string; ruled: string[] };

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

/** A waiver stands if the reviewer names it. Unless it is for tests that could not run, it must quote the requirement too. */
function isConfirmed({ name, kind }: Waiver, { requirement, reviews }: Case): boolean {
  return (reviews.reviewer?.confirmed ?? []).some(
    (ruling) =>
      [ruling.name, refOf(ruling.name).holder].includes(name) &&
      (kind === "not-run" || isGrounded(ruling, requirement)),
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
function gapIn(evidence: Evidence | null, [refused]: Waiver[]): string | undefined {
  if (!evidence) return "Nothing was run";
  if (refused?.kind === "not-run") return `${refused.name} ${refused.why}`;
  return (
    evidence.unproven ??
    (refused && "No test shows a difference, and no review confirmed that none was asked for")
  );
}

/** The PASS rule. The first of these that applies is the verdict. */
export function verdictOf(judged: Case): Verdict {
  const { evidence } = judged;
  if (evidence?.brokenSuite) return { is: "bad-tests", why: evidence.brokenSuite, ruled: [] };
  const disputed = upheldDisputes(judged);
  if (disputed.length)
    return {
      is: "bad-tests",
      why: disputed.map(({ why }) => why).join("\n"),
      ruled: disputed.flatMap(({ tests }) => tests),
    };

  const waivers = evidence?.waivers ?? [];
  const waived = waivers.filter((waiver) => isConfirmed(waiver, judged));
  const refused = waivers.filter((waiver) => !waived.includes(waiver));
  const objections = objectionsTo(judged, refused);
  if (objections.length) return { is: "fail", objections, waived };
  const gap = gapIn(evidence, refused);
  return gap ? { is: "unverified", gap, waived } : { is: "pass", waived };
}
