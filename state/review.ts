import { z } from "zod";
import { listOf } from "./plan.ts";

const Finding = z.preprocess(
  (value) => (typeof value === "string" ? { message: value } : value),
  z.object({
    message: z.string().min(1),
    blocking: z.boolean().default(true),
    /** A test that shows the fault. It joins the acceptance tests. The finding stands without it. */
    test: z.object({ path: z.string(), content: z.string() }).nullish().catch(undefined),
  }),
);

/** A ruling counts only if `quote` really is in the requirement. */
export const Ruling = z.object({
  name: z.string().min(1),
  quote: z.string().default(""),
  reason: z.string().default(""),
});
export type Ruling = z.output<typeof Ruling>;

export const Review = z.object({
  verdict: z
    .string()
    .trim()
    .toUpperCase()
    .pipe(z.enum(["PASS", "FAIL"])),
  findings: listOf(Finding),
  wrong_tests: listOf(Ruling),
  confirmed: listOf(Ruling),
});
export type Review = z.output<typeof Review>;

export function objectionsOf(review: Review): string[] {
  const blocking = review.findings.filter((finding) => finding.blocking).map((finding) => finding.message);
  if (blocking.length || review.verdict === "PASS") return blocking;
  return [
    review.findings.map((finding) => finding.message).join("\n") ||
      "The review is FAIL, with no reason given.",
  ];
}

export function isGrounded({ quote }: Ruling, requirement: string): boolean {
  const plain = (text: string): string => text.toLowerCase().replace(/\s+/g, " ").trim();
  return plain(quote).length >= 4 && plain(requirement).includes(plain(quote));
}
