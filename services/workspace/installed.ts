import { existsSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { runProcess } from "../process.ts";
import type { Mount } from "../sandbox/policy.ts";
import { listByGit } from "./listing.ts";
import { isInside, isSecret } from "./paths.ts";
import { realPath } from "./places.ts";

const INSTALLED =
  /(^|\/)(node_modules|\.venv|venv|\.yarn(\/[^/]+)?|vendor|[^/]+\.egg-info|\.pnp\.[\w.]+|_version\.py|[^/]+\.(so|dylib))$/;
/** Public packages bring certificates and sample keys that their own code reads. */
const PART_OF_A_PACKAGE =
  /\/(node_modules|site-packages)\/.*(\.pem|\.key|\/credentials|\.json|\.ya?ml|\.toml)$/;

/** What installing the project left in it: ignored, and yet needed by its checks. */
export async function listInstalled(root: string, spareGitDir: string): Promise<Mount[]> {
  const ignored = await listByGit(root, spareGitDir, ["--ignored", "--directory"]);
  const isEnvironment = (folder: string): boolean => existsSync(join(folder, "pyvenv.cfg"));
  return ignored.flatMap((entry): Mount | [] => {
    const target = join(root, entry, ".");
    // Workspace packages import each other's build output.
    const isBuilt = /.\/(dist|lib)\/?$/.test(entry) && existsSync(join(dirname(target), "package.json"));
    if (!existsSync(target) || !(INSTALLED.test(target) || isEnvironment(target) || isBuilt)) return [];
    // A link is the project's choice, so it must lead to what it claims to be.
    const source = realpathSync(target);
    const isGenuine =
      basename(source) === "node_modules" ||
      (isEnvironment(source) && !isInside(source, realPath(homedir())));
    if (source !== target && !isGenuine) return [];
    return { source, target, access: statSync(source).isDirectory() ? "overlay" : "read" };
  });
}

/** The credential files inside those folders, by the path that a command would know them by. */
export async function secretsIn(installed: Mount[]): Promise<string[]> {
  const folders = installed.filter(({ access }) => access === "overlay");
  const found = folders.map(async ({ source, target }) => {
    const { rgPath } = await import("@vscode/ripgrep");
    const flags = [
      "--files",
      "--null",
      "--no-config",
      "--hidden",
      "--no-ignore",
      "--glob=!*.{js,cjs,mjs,ts,map,md,py,pyc,pyi}",
    ];
    const { stdout } = await runProcess(rgPath, flags, { cwd: source, env: {}, maxBytes: 2 ** 30 });
    const paths = stdout.toString().split("\0").filter(isSecret);
    return paths.map((path) => join(target, path)).filter((path) => !PART_OF_A_PACKAGE.test(path));
  });
  return (await Promise.all(found)).flat();
}
