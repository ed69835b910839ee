import type { LineRange, Lines } from "../../state/evidence.ts";

export interface DiffLine {
  text: string;
  kind: "file" | "hunk" | "added" | "removed" | "kept";
  /** Its number in the new file. */
  line?: number;
  /** For an added line of code: whether a test executed it. */
  ran?: boolean;
}

const KINDS: Record<string, DiffLine["kind"]> = { "+": "added", "-": "removed", "@": "hunk" };

/** A patch for reading, line by line, with what the tests ran. */
export function markDiff(patch: string, lines?: Lines): DiffLine[] {
  return patch.split(/^(?=diff --git )/m).flatMap((part): DiffLine[] => {
    const [head = "", ...hunks] = part.split(/^(?=@@ )/m);
    const file = /^diff --git a\/(.*) b\/\1$/m.exec(head)?.[1] ?? head.split("\n", 1)[0]!;
    const notes = head.match(/^(new file|deleted file|new mode|Binary|GIT binary).*/gm) ?? [];
    let line = 0;
    const isIn = (ranges: LineRange[] = []): boolean =>
      ranges.some((range) => range.file === file && range.from <= line && line <= range.to);
    const body = hunks
      .join("")
      .split("\n")
      .filter(Boolean)
      .map((text): DiffLine => {
        const kind = KINDS[text[0]!] ?? "kept";
        if (kind === "hunk") line = Number(/\+(\d+)/.exec(text)?.[1]) - 1;
        const isInNewFile = kind !== "hunk" && kind !== "removed" && text[0] !== "\\";
        if (isInNewFile) line++;
        const isMeasured = kind === "added" && (isIn(lines?.executed) || isIn(lines?.notExecuted));
        return {
          text,
          kind,
          line: isInNewFile ? line : undefined,
          ran: isMeasured ? isIn(lines?.executed) : undefined,
        };
      });
    return part
      ? [{ text: file, kind: "file" }, ...notes.map((text): DiffLine => ({ text, kind: "hunk" })), ...body]
      : [];
  });
}
