import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  writeFileSync,
} from "node:fs";
import { join, resolve } from "node:path";
import type { Mount } from "../sandbox/policy.ts";
import { usersGit } from "./listing.ts";

const OBJECTS = "/tercet/objects";

/**
 * The mounts that give a copy the user's history, for tests that call git. It has their commits, branches, tags and
 * index, but not their settings, hooks or remotes' addresses, and what is written to it vanishes.
 */
export async function throwawayRepository(root: string, folder: string, canMount: boolean): Promise<Mount[]> {
  const [places, refs] = await Promise.all([
    usersGit(root, ["rev-parse", "--git-dir", "--git-common-dir", "--show-object-format"]),
    usersGit(root, [
      "for-each-ref",
      "--format=%(objectname) %(refname)",
      "refs/heads",
      "refs/tags",
      "refs/remotes",
    ]),
  ]);
  const [own = "", common = "", format] = places.stdout.toString().split("\n");
  if (places.exitCode !== 0) return [];
  const objects = realpathSync(resolve(root, common, "objects"));
  const borrowed = join(objects, "info/alternates");
  const stores = [objects, ...(existsSync(borrowed) ? readFileSync(borrowed, "utf8").split("\n") : [])]
    .map((path) => resolve(objects, path))
    .filter(existsSync);

  for (const part of ["objects/info", "refs"]) mkdirSync(join(folder, part), { recursive: true });
  writeFileSync(join(folder, "objects/info/alternates"), `${canMount ? OBJECTS : objects}\n`);
  writeFileSync(join(folder, "packed-refs"), refs.stdout);
  writeFileSync(
    join(folder, "config"),
    `[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = ${format}\n`,
  );
  for (const [from, names] of [
    [own, /^(HEAD|index|sharedindex\..*)$/],
    [common, /^shallow$/],
  ] as const) {
    for (const name of readdirSync(resolve(root, from)).filter((each) => names.test(each)))
      copyFileSync(resolve(root, from, name), join(folder, name));
  }
  return [
    { source: folder, target: join(root, ".git"), access: "overlay" },
    ...[...new Set(stores)].map((source, index): Mount => ({
      source,
      target: index ? source : OBJECTS,
      access: "read",
    })),
  ];
}
