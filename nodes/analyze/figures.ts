import type { TestResult } from "../../state/tests.ts";
import type { Plan } from "../../state/plan.ts";

export type Figures = Record<string, unknown>;

const NUMBER = /\d+(?:[.,]\d+)*/g;

export function keyFigures(plan: Plan): string[] {
  return plan.interface.flatMap((line) => /^([\p{L}_][\p{L}\d_]*) *[:：]/u.exec(line)?.[1] ?? []);
}

/** Sums in another order differ in their last digits. Ids and counts may not, and an id may come as text. */
function agree(a: unknown, b: unknown): boolean {
  if (typeof a === "number" && typeof b === "number" && ![a, b].every(Number.isSafeInteger)) {
    const size = Math.max(Math.abs(a), Math.abs(b));
    return Math.abs(a - b) <= Math.min(1e-9 * size + 1e-12, 1e-13 * size + 0.004);
  }
  if (!a || !b || typeof a !== "object" || typeof b !== "object") return String(a) === String(b);
  return Object.keys({ ...a, ...b }).every((key) => agree((a as Figures)[key], (b as Figures)[key]));
}

/** A failure does not give the second value away, or the analyst could aim at it. */
export function compareFigures(names: string[], first: Figures, second: Figures): TestResult[] {
  return names.map((id) => {
    if (first[id] !== null && agree(first[id], second[id])) return { id, status: "pass" };
    return {
      id,
      status: "fail",
      message: `analysis.py gives ${JSON.stringify(first[id]).slice(0, 500)}, which the second computation does not confirm.`,
    };
  });
}

/** The numbers in a report's own words that are neither in `given` nor labels of its figures, such as years. */
export function typedNumbers(template: string, given: string, figures: Figures): string[] {
  const labels = Object.values(figures).flatMap((value) =>
    typeof value === "string" ? value : Object.keys(value ?? {}),
  );
  const known = new Set(`${given} ${labels.join(" ")}`.match(NUMBER));
  const words = template.replace(/\{[^{}]*\}|\]\([^)]*\)|^[ #]*\d+[.)、] ?|\b[A-Za-z]+\d\w*/gm, "");
  return [...new Set(words.match(NUMBER))].filter((number) => !known.has(number));
}
