import * as fc from "fast-check";
import { expect, test } from "vitest";
import { carry } from "../../agent/shared-tests.ts";

const text = (lines: string[]) => lines.map((line) => `${line}\n`).join("");

test("an addition and an edit elsewhere both stand, and taking the addition out leaves the edit", async () => {
  await fc.assert(
    fc.property(fc.integer({ min: 0, max: 12 }), fc.integer({ min: 0, max: 11 }), (addedAt, editedAt) => {
      fc.pre(editedAt !== addedAt && editedAt !== addedAt - 1);
      const old = Array.from({ length: 12 }, (_, index) => `line ${index}`);
      const edited = old.with(editedAt, "edited");
      const [tested, both] = [old, edited].map((lines) => text(lines.toSpliced(addedAt, 0, "added")));
      expect(carry(text(edited), text(old), tested)).toBe(both);
      expect(carry(both, tested, text(old))).toBe(text(edited));
    }),
    { seed: 20270105 },
  );
});

test("an addition that was tampered with cannot be taken out, and one that is there is not made twice", () => {
  expect(carry("a\nb\nweak\n", "a\nb\nstrong\n", "a\nb\n")).toBeUndefined();
  expect(carry("a\nnew\nb\n", "a\nb\n", "a\nnew\nb\nmore\n")).toBe("a\nnew\nb\nmore\n");
});
