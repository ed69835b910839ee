import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { listByGit } from "./listing.ts";

const INSTALLED =
  /(^|\/)(node_modules|\.venv|venv|\.yarn(\/[^/]+)?|vendor|[^/]+\.egg-info|\.pnp\.[\w.]+|_version\.py|[^/]+\.so)$/;

/** What installing the project left in it: ignored, and yet needed by its checks. Paths are absolute. */
export async function listInstalled(root: string, spareGitDir: string): Promise<string[]> {
  const ignored = await listByGit(root, spareGitDir, ["--ignored", "--directory"]);
  const paths = ignored.map((entry) => entry.replace(/\/$/, ""));
  const isNeeded = (path: string): boolean =>
    INSTALLED.test(path) ||
    existsSync(join(root, path, "pyvenv.cfg")) ||
    // Workspace packages import each other's build output.
    (/.\/(dist|lib)$/.test(path) && existsSync(join(root, dirname(path), "package.json")));
  return paths.filter(isNeeded).map((path) => join(root, path));
}
