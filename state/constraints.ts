import { z } from "zod";

const terms = z.array(z.string()).nullish();

/** What a brief asks of a text that code can count. */
export const Constraints = z.object({
  min_length: z.number().nullish(),
  max_length: z.number().nullish(),
  unit: z.enum(["words", "characters"]).nullish(),
  required_terms: terms,
  banned_terms: terms,
  sections: terms,
  /** Whether every figure and quotation must come from the brief or a source. */
  facts_only: z.boolean().nullish(),
});
export type Constraints = z.output<typeof Constraints>;

export function describeConstraints(constraints: Constraints | null | undefined): string[] {
  const given = Object.entries(constraints ?? {}).filter(([, value]) => String(value ?? ""));
  return given.map(([name, value]) => `${name}: ${[value].flat().join(", ")}`);
}
