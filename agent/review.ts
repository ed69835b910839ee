import { z } from "zod";
import { TercetError } from "../state/errors.ts";
import { objectionsOf, Review, Ruling } from "../state/review.ts";
import type { Context } from "../runtime/context.ts";
import { objectsIn, parseJsonReply } from "./json-reply.ts";
import { type Conversation, converse } from "./loop.ts";

export const REVIEW_FORMAT = `End with a reply of JSON only, its prose in the requirement's language:
{"verdict":"PASS","findings":[]} or {"verdict":"FAIL","findings":[{"message":"file, fault and fix"}]}
Mark a finding that is only advice with "blocking":false.`;
const REMINDER = "Reply with the JSON.";

const SHAPE = z.strictObject({
  verdict: z.enum(["PASS", "FAIL"]),
  findings: z.array(z.strictObject({ message: z.string(), blocking: z.boolean() })),
  wrong_tests: z.array(Ruling).optional(),
  confirmed: z.array(Ruling).optional(),
});

const LAST_LINE =
  /^[\s*#>_`]*(?:(?:final )?(?:verdict|result|结论|结果)[\s*]*[:：][\s*]*)?(PASS|FAIL)[\s*_`.。]*$/i;

/** JSON, or prose whose last line is the verdict and nothing else. "Does not PASS" is neither. */
function parseReview(text: string): Review {
  const lines = text.trim().split("\n");
  const word = LAST_LINE.exec(lines.at(-1) ?? "")?.[1]?.toUpperCase();
  if (!word || (/"verdict"|^\W*\{/.test(text) && objectsIn(text).length)) {
    const review = parseJsonReply(text, Review);
    if (word && word !== review.verdict) throw new Error("The reply gives two different verdicts.");
    return review;
  }
  const message = lines.slice(0, -1).join("\n").trim();
  return Review.parse({ verdict: word, findings: message ? { message, blocking: word === "FAIL" } : [] });
}

export interface ReviewTerms {
  failsAnyway?: boolean;
  /** The names that were put to the reviewer, and that a review does not confirm. */
  unanswered?: (review: Review) => string[];
}

/** What a PASS leaves unclear. Each doubt is put to the reviewer once, since a FAIL for it would cost an iteration. */
function doubtsAbout(review: Review, { failsAnyway, unanswered }: ReviewTerms): string[] {
  if (review.verdict !== "PASS" || failsAnyway) return [];
  const names = unanswered?.(review) ?? [];
  return [
    objectionsOf(review).length > 0 &&
      'A PASS has no blocking finding. Say FAIL, or mark each with "blocking":false.',
    names.length > 0 &&
      `Not confirmed, or not with the requirement's exact words where those were asked for: ${names.join(", ")}. Give your review again: confirm each that is right, or say FAIL and why.`,
  ].filter((doubt) => doubt !== false);
}

/** Asks for a verdict, and records it. An unreadable one is asked for again, never assumed. */
export async function askReview(
  context: Context,
  conversation: Omit<Conversation<Review>, "conclude">,
  terms: ReviewTerms = {},
): Promise<Review> {
  let doubted: Review | undefined;
  const conclude = (text: string): Review => {
    const given = parseReview(text);
    const doubts = doubted ? [] : doubtsAbout(given, terms);
    if (!doubts.length) return given;
    doubted = given;
    throw new Error(doubts.join("\n"));
  };
  const review = await converse(context, {
    reminder: REMINDER,
    ...conversation,
    shape: SHAPE,
    conclude,
  }).catch((error: unknown) => {
    if (doubted && error instanceof TercetError && error.code === "reply") return doubted;
    throw error;
  });
  await context.run.record.add({ type: "review", node: context.speaker, review });
  return review;
}
