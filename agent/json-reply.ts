import { z } from "zod";

/** Where the object that opens at `start` closes, or -1. */
function closingBrace(text: string, start: number): number {
  const tokens = /"(?:[^"\\]|\\[^])*"|[{}]/g;
  tokens.lastIndex = start;
  let depth = 0;
  for (let match = tokens.exec(text); match; match = tokens.exec(text)) {
    if (match[0] === "{") depth++;
    if (match[0] === "}" && --depth === 0) return match.index;
  }
  return -1;
}

/** The outermost JSON objects in a text. One that never closes is an error: nothing inside it may be trusted. */
export function objectsIn(text: string): string[] {
  const objects: string[] = [];
  const opening = /\{\s*"/g;
  for (let match = opening.exec(text); match; match = opening.exec(text)) {
    const end = closingBrace(text, match.index);
    if (end < 0) throw new Error("The JSON is cut off.");
    objects.push(text.slice(match.index, end + 1));
    opening.lastIndex = end;
  }
  return objects;
}

/** The one object of a reply that fits the schema, whatever fences and prose surround it. It is never repaired. */
export function parseJsonReply<T extends z.ZodType>(text: string, schema: T): z.output<T> {
  const fitting = new Map<string, z.output<T>>();
  let problem = "The reply holds no JSON object.";
  for (const source of objectsIn(text)) {
    try {
      const value = schema.parse(JSON.parse(source));
      fitting.set(JSON.stringify(value), value);
    } catch (error) {
      problem =
        error instanceof z.ZodError
          ? z.prettifyError(error)
          : `The JSON is not valid: ${(error as Error).message}`;
    }
  }
  const [first, second] = fitting.values();
  if (second) throw new Error("The reply holds several different JSON objects. Give one.");
  if (!first) throw new Error(problem);
  return first;
}
