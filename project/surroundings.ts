import { hash } from "node:crypto";
import { existsSync, lstatSync, writeFileSync } from "node:fs";
import { basename, delimiter, dirname, join } from "node:path";
import { lastOfEach, type Mount } from "../services/sandbox/policy.ts";
import { valuesIn } from "../services/secrets/credential-file.ts";
import type { Secrets } from "../services/secrets/secrets.ts";
import { readUserText } from "../services/text-file.ts";
import type { Copies } from "../services/workspace/copies.ts";
import type { Copy } from "../services/workspace/copy.ts";
import { listInstalled, secretsIn } from "../services/workspace/installed.ts";
import { repositoryOf } from "../services/workspace/listing.ts";
import { inTestFolder, isInside, isSecret, linkOnTheWay } from "../services/workspace/paths.ts";
import type { Snapshots } from "../services/workspace/snapshots.ts";
import { throwawayRepository } from "../services/workspace/throwaway-repository.ts";
import { TercetError } from "../state/errors.ts";
import { LANGUAGES } from "./languages/index.ts";
import { apart, mounted, type Placed, type Placement } from "./placement.ts";

export interface SurroundingsParts {
  snapshots: Snapshots;
  copies: Copies;
  secrets: Secrets;
  /** The store. */
  home: string;
  workDir: string;
}

/** What checks need of the user's folder that no snapshot holds. */
export interface Surroundings extends Omit<Placement, "place"> {
  dir: string;
  /** The top of its repository, or `dir`. */
  root: string;
  /** Its ignored `node_modules`, `.venv` and the like. */
  installed: Mount[];
  /** The folders of programs that a command in `dir` has on its PATH, and the host's programs that those start. */
  programsFor(dir: string, installed: Mount[]): { bins: string[]; programs: string[] };
  envFiles(paths: string[]): Promise<{ env: Record<string, string>; mounts: Mount[] }>;
  /** Makes room in a copy for `installed`, the git history and the rest of the repository. */
  placeIn(copy: Copy, installed: Mount[], hidden: string[]): Promise<Placed>;
}

async function readEnvFiles(
  dir: string,
  paths: string[],
  { secrets, workDir }: SurroundingsParts,
): ReturnType<Surroundings["envFiles"]> {
  const env: Record<string, string> = {};
  const mounts = await Array.fromAsync(paths, async (path): Promise<Mount> => {
    const source = join(dir, path);
    if (linkOnTheWay(dir, path) || !lstatSync(source, { throwIfNoEntry: false })?.isFile()) {
      const cause = `tercet.toml names ${path} under env_files, and that is missing or a link`;
      throw new TercetError("input", cause, "Make the file, or take it out of the list.");
    }
    const { default: dotenv } = await import("dotenv");
    // A model service's key is for Tercet, whatever file it shares.
    const text = readUserText(source).replace(/^.*\b(DEEPSEEK|OPENAI|LANGSMITH)_API_KEY\b.*$/gm, "");
    await secrets.learn(Object.values(await valuesIn(text)).flat(), "sealed");
    Object.assign(env, dotenv.parse(text));
    // Another command may be reading it.
    const copy = join(workDir, `env-${hash("sha256", `${path}\0${text}`)}`);
    if (!existsSync(copy)) writeFileSync(copy, text);
    return { source: copy, target: source, access: "read" };
  });
  return { env, mounts };
}

/** The repository around a subfolder, without its credential files. */
async function copyOfRest(root: string, { snapshots, copies }: SurroundingsParts): Promise<Copy> {
  const tree = await snapshots.capture(root);
  const credentials = (await snapshots.files(tree)).filter((path) => isSecret(path) && !inTestFolder(path));
  return copies.lease("surroundings", await snapshots.without(tree, credentials));
}

export async function surroundingsOf(
  dir: string,
  parts: SurroundingsParts,
  canMount: boolean,
): Promise<Surroundings> {
  const { snapshots, workDir } = parts;
  // A worker on another machine has the snapshot, but not the folder.
  const repository = existsSync(dir) ? await repositoryOf(dir) : undefined;
  const root = repository ?? dir;
  // Yarn's map of packages has relative paths out of the project, so a copy that lies elsewhere is given a new one.
  const installed = (existsSync(root) ? await listInstalled(root, snapshots.gitDir) : []).filter(
    ({ target }) => canMount || !basename(target).startsWith(".pnp."),
  );
  const [withheld, history, rest] = await Promise.all([
    secretsIn(installed),
    repository ? throwawayRepository(repository, join(workDir, "git"), canMount) : undefined,
    root === dir ? undefined : copyOfRest(root, parts),
  ]);
  const placement = canMount ? mounted({ dir, root, rest }) : apart({ dir, root, rest }, parts.home);
  const active = (process.env.PATH ?? "").split(delimiter).filter((folder) => folder.startsWith(`${root}/`));

  return {
    ...placement,
    dir,
    root,
    installed,
    envFiles: (paths) => readEnvFiles(dir, paths, parts),
    programsFor(inner, mounts) {
      const found = lastOfEach(mounts)
        .filter(
          ({ target }) => isInside(dirname(target), join(dir, inner)) || active.includes(join(target, "bin")),
        )
        .sort((a, b) => dirname(b.target).length - dirname(a.target).length)
        .flatMap(({ source, target }) =>
          LANGUAGES.flatMap(({ toolchain }) => toolchain.inside?.(source) ?? []).map((own) => ({
            ...own,
            bin: join(target, own.bin),
          })),
        );
      return {
        bins: [...new Set([...found.map(({ bin }) => bin), ...active])],
        programs: found.flatMap(({ programs = [] }) => programs),
      };
    },
    placeIn(copy, wanted, hidden) {
      // History holds every committed file, so a command that may not see one gets none.
      const mounts = lastOfEach([...wanted, ...(history && !hidden.length ? history : [])]);
      const isMounted = (path: string): boolean =>
        installed.some((mount) => isInside(mount.target, path) && mounts.includes(mount));
      const committed = hidden.filter(
        (path) => !linkOnTheWay(copy.dir, path) && existsSync(join(copy.dir, path)),
      );
      return placement.place(copy, mounts, [
        ...withheld.filter(isMounted),
        ...committed.map((path) => join(dir, path)),
      ]);
    },
  };
}
