import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { deliverChange } from "../../services/workspace/delivery.ts";
import { Snapshots } from "../../services/workspace/snapshots.ts";
import { readTree, scratch, writeFiles } from "../support/world.ts";

const SEEDED = { seed: 20270103 };

test("apply, then undo, gives each tree exactly, and a conflict writes nothing", async () => {
  const entry = fc.record({ bytes: fc.uint8Array({ maxLength: 6 }), mode: fc.constantFrom(0o644, 0o755) });
  const tree = fc
    .dictionary(fc.constantFrom("a", "d", "d/x", "d/中 y", "e/f/g"), entry)
    .map((files) => Object.entries(files).filter(([path]) => !(files.d && path.startsWith("d/"))));
  const home = scratch();
  const snapshots = new Snapshots(home, home);
  const make = (files) => {
    const dir = writeFiles(
      scratch(),
      Object.fromEntries(files.map(([path, { bytes }]) => [path, Buffer.from(bytes)])),
    );
    for (const [path, { mode }] of files) chmodSync(join(dir, path), mode);
    return dir;
  };
  await fc.assert(
    fc.asyncProperty(tree, tree, async (before, after) => {
      const dir = make(before);
      const [from, to] = [await snapshots.capture(dir), await snapshots.capture(make(after))];
      await deliverChange(snapshots, { home, dir, from, to });
      expect(await snapshots.capture(dir)).toBe(to);
      await deliverChange(snapshots, { home, dir, from: to, to: from });
      expect(await snapshots.capture(dir)).toBe(from);

      const last = (await snapshots.changes(from, to)).findLast((change) => change.before);
      if (!last) return;
      writeFileSync(join(dir, last.path), "the user's edit");
      const edited = readTree(dir, "hex");
      await expect(deliverChange(snapshots, { home, dir, from, to })).rejects.toThrow(/Nothing was written/);
      expect(readTree(dir, "hex")).toEqual(edited);
    }),
    { ...SEEDED, numRuns: 15 },
  );
});
