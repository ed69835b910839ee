import type { Finding } from "./rules.ts";

/** A part of a random value is recognised from this length on. */
const MIN_PART = 16;
const RANDOM = /(?=[A-Za-z+/]{0,15}\d|[a-z+/]{0,7}[A-Z]{2})[A-Za-z\d+/]{16}/;
const MAX_HOLDERS = 32;

interface Holder {
  value: string;
  offset: number;
  /** The least of it that counts as a match. */
  least: number;
}

/**
 * Finds any number of values, and parts of random ones, in time linear in the text. Each slice of a value is indexed,
 * and the text is probed at such steps that no match of `width + step - 1` characters or more can fall between.
 */
export class KnownValues {
  private readonly values = new Set<string>();
  private readonly tiers = [
    { width: 8, step: 8, slices: new Map<string, Holder[]>() },
    { width: 3, step: 4, slices: new Map<string, Holder[]>() },
  ];

  get size(): number {
    return this.values.size;
  }

  add(value: string): void {
    const tier = this.tiers.find(({ width, step }) => value.length >= width + step - 1);
    if (!tier || this.values.has(value)) return;
    this.values.add(value);
    const least = RANDOM.test(value) ? MIN_PART : value.length;
    for (let offset = 0; offset + tier.width <= value.length; offset++) {
      const holders = tier.slices.getOrInsert(value.slice(offset, offset + tier.width), []);
      if (holders.length < MAX_HOLDERS) holders.push({ value, offset, least });
    }
  }

  find(text: string): Finding[] {
    const findings: Finding[] = [];
    for (const { width, step, slices } of this.tiers) {
      for (let probe = 0; slices.size && probe + width <= text.length; probe += step) {
        let next = probe;
        for (const { value, offset, least } of slices.get(text.slice(probe, probe + width)) ?? []) {
          const shift = probe - offset;
          let [from, to] = [offset, offset + width];
          while (from > 0 && value[from - 1] === text[shift + from - 1]) from--;
          while (to < value.length && value[to] === text[shift + to]) to++;
          if (to - from < least) continue;
          findings.push({ at: shift + from, value: value.slice(from, to) });
          next = Math.max(next, shift + to - width - step);
        }
        probe = next;
      }
    }
    return findings;
  }
}
