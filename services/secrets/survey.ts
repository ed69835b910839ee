import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { RunSpec } from "../../state/options.ts";
import type { Copy } from "../workspace/copy.ts";
import { splitNul } from "../workspace/git.ts";
import { repositoryOf } from "../workspace/listing.ts";
import { inTestFolder, isSecret } from "../workspace/paths.ts";
import { ripgrep } from "../workspace/search.ts";
import type { Snapshots } from "../workspace/snapshots.ts";
import { valuesIn } from "./credential-file.ts";
import { findSecrets, isBareKey } from "./rules.ts";
import type { Secrets } from "./secrets.ts";

const MAX_FILE_BYTES = 2 ** 20;
const MAX_LINE_BYTES = 16 * 2 ** 20;
const KEY_FILES = ["--files-with-matches", "--null", "--max-filesize=8M", "PRIVATE KEY|Private-Lines: "];
/** Lines with something random in them. A token that this misses is still masked wherever it is seen whole. */
const TOKEN_LINES = [
  ...["--no-filename", "--no-unicode", "--max-filesize=1M", "--glob=!{*.lock,*-lock.*,*.sum,*.map,*.svg}"],
  "[A-Za-z0-9]{6}([0-9][A-Za-z]|[A-Z]{3}[a-z])[A-Za-z0-9]{8}",
];

async function formsIn(text: string): Promise<string[]> {
  return (await findSecrets(text)).map(({ value }) => value);
}

/** The texts of the credential files around the project. They are in no snapshot, but a program may print them. */
async function withheldTexts(dir: string): Promise<string[]> {
  if (!existsSync(dir)) return [];
  const root = (await repositoryOf(dir)) ?? dir;
  const { stdout } = await ripgrep({ dir: root }, [
    "--files",
    "--null",
    "--max-depth=4",
    "--glob=!{.venv,venv}/",
  ]);
  return splitNul(stdout)
    .filter(isSecret)
    .flatMap((path) => {
      try {
        return statSync(join(root, path)).size <= MAX_FILE_BYTES
          ? readFileSync(join(root, path), "utf8")
          : [];
      } catch {
        return [];
      }
    });
}

/** Those of `values` that a file other than `credentials` holds. */
async function heldElsewhere(copy: Copy, values: string[], credentials: Set<string>): Promise<Set<string>> {
  if (!values.length) return new Set();
  const patterns = values.toSorted((a, b) => b.length - a.length).join("\n");
  const flags = ["--fixed-strings", "--only-matching", "--null", "--file=-", "."];
  const hits = (await ripgrep(copy, flags, undefined, patterns)).stdout
    .toString()
    .matchAll(/^\.\/([^\0\n]+)\0(.+)$/gm);
  return new Set(hits.filter(([, path = ""]) => !credentials.has(path)).map(([, , value = ""]) => value));
}

/**
 * Learns the secrets of a project before a model sees any of it, so that one is known even from a part.
 * The folder of a document, which may be HOME, is not looked into.
 */
export async function surveyProject(
  secrets: Secrets,
  copy: Copy,
  files: string[],
  { dir, out, requirement, env }: RunSpec,
): Promise<void> {
  await secrets.learn(
    (await valuesIn(env.map((name) => `${name}=${process.env[name]}`).join("\n"))).secret,
    "sealed",
  );
  const search = async (flags: string[], maxBytes?: number): Promise<Buffer> =>
    files.length ? (await ripgrep(copy, flags, maxBytes)).stdout : Buffer.alloc(0);
  const [keyFiles, lines, withheld] = await Promise.all([
    search(KEY_FILES).then(splitNul),
    search(TOKEN_LINES, MAX_LINE_BYTES),
    out ? [] : withheldTexts(dir),
  ]);
  const bareKeys = keyFiles.filter((path) => !inTestFolder(path) && isBareKey(copy.text(path)));
  const credentials = new Set([...files.filter(isSecret), ...bareKeys]);
  secrets.hiddenFiles = [...credentials].filter((path) => !inTestFolder(path));

  const committed = await Promise.all(
    [...credentials].map((path) => valuesIn(copy.text(path).slice(0, MAX_FILE_BYTES))),
  );
  const sealed = new Set(
    [...committed, ...(await Promise.all(withheld.map(valuesIn)))].flatMap(({ secret }) => secret),
  );
  const told = [requirement, ...files].join("\n");
  const others = committed.flatMap(({ other }) => other).filter((value) => !told.includes(value));
  const shared = await heldElsewhere(copy, [...sealed, ...others], credentials);
  // A host name or a path that the code or the requirement has too is no secret.
  await secrets.learn([...sealed, ...others.filter((value) => !shared.has(value))], "sealed");

  const keys = await Promise.all(
    keyFiles.filter((path) => !credentials.has(path)).map((path) => formsIn(copy.text(path))),
  );
  const tokens = (await formsIn(lines.toString())).filter((value) => !sealed.has(value));
  await secrets.learn([...keys.flat(), ...tokens, ...sealed.intersection(shared)], "open");
}

/** A stored run's diff, for a report or another program's model. It is masked, so it need not apply. */
export async function maskedDiff(
  secrets: Secrets,
  snapshots: Snapshots,
  from: string,
  to: string,
): Promise<string> {
  // A hunk may show the middle of a key, which only the whole file tells from other text.
  for (const { before, after } of await snapshots.changes(from, to)) {
    for (const version of before && after ? [before, after] : [])
      await secrets.learn(await formsIn(await snapshots.text(version)), "sealed");
  }
  return secrets.mask((await snapshots.diff(from, to)).toString());
}
