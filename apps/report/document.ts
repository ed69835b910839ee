import type { DiffLine } from "./marked-diff.ts";

/** Words to show as they are. `tone` is a class of the page's style. */
export interface Span {
  text: string;
  tone?: string;
  isCode?: boolean;
}

export type Text = Span | string | false | undefined | Text[];

/** What a report says. It holds no markup: each format adds its own, and escapes all text. */
export type Block =
  | { is: "banner"; status: string; body: Blocks }
  | { is: "heading"; level: 2 | 3; text: Text }
  | { is: "paragraph"; text: Text }
  | { is: "verbatim"; text: string; wraps?: boolean }
  | { is: "list"; items: Text[] }
  | { is: "table"; head: string[]; rows: Text[][]; columns?: ("tight" | "number" | "")[] }
  | { is: "timeline"; rows: { name: string; start: number; share: number; time: string; error?: string }[] }
  | { is: "diff"; lines: DiffLine[] }
  | { is: "details"; summary: string; body: Blocks };

export type Blocks = (Block | false | undefined | "")[];

export function spansOf(text: Text): Span[] {
  if (Array.isArray(text)) return text.flatMap(spansOf);
  return text ? [typeof text === "string" ? { text } : text] : [];
}
