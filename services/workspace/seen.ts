/** Spacing and blank lines carry nothing that a rewrite could lose. */
export function filledLines(text: string): string[] {
  return text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
}

function tally(lines: string[], counts: Map<string, number> = new Map()): Map<string, number> {
  for (const line of lines) counts.set(line, (counts.get(line) ?? 0) + 1);
  return counts;
}

/** The lines that a role has had before it, however they got there. They are counted, since data repeats itself. */
export class Seen {
  private readonly counts = new Map<string, number>();

  /** Gives `text` back, to be shown. */
  show(text: string): string {
    tally(filledLines(text), this.counts);
    return text;
  }

  /** A role knows the lines that it added itself. */
  wrote(before: string, after: string): void {
    const old = tally(filledLines(before));
    for (const [line, count] of tally(filledLines(after)))
      this.counts.set(line, (this.counts.get(line) ?? 0) + Math.max(0, count - (old.get(line) ?? 0)));
  }

  /** How many lines of `before` would go unseen if `after` took its place. */
  lost(before: string, after: string): number {
    const kept = tally(filledLines(after));
    return tally(filledLines(before))
      .entries()
      .map(([line, count]) => Math.max(0, count - Math.max(kept.get(line) ?? 0, this.counts.get(line) ?? 0)))
      .reduce((sum, count) => sum + count, 0);
  }
}
