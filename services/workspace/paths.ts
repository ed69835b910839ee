import { lstatSync } from "node:fs";
import { dirname, isAbsolute, join, posix, relative } from "node:path";

const RESERVED_ON_WINDOWS = /^(con|prn|aux|nul|com\d|lpt\d)(\..*)?$/i;
const CREDENTIALS =
  /(^|\/)(\.env(rc|[._-][^/]*)?|[^/]+\.env|\.npmrc|\.netrc|\.pypirc|\.pgpass|\.git-credentials|id_(rsa|dsa|ecdsa|ed25519)|\.?credentials(\.json|\.toml)?|secrets?\.(json|ya?ml|toml)|service[-_]?account[^/]*\.json)$|(^|\/)\.(ssh|aws|gnupg)\//i;
const KEY_FILE = /\.(pem|key|p12|pfx|jks|keystore)$/i;
const TEST_FOLDER = /(^|\/)(tests?|__tests__|specs?|testdata|fixtures|__snapshots__)\//;
const TEST_NAME =
  /(^|\/)(test_[^/]*\.py|[^/]*_test\.(py|go)|tests?\.(py|rs|[cm]?[jt]s)|([^/]*[._-](test|spec)|test-[^/]*)\.[cm]?[jt]sx?)$/;
const SOURCE = /\.(py|[cm]?[jt]sx?|go|rs|java|kt|c|h|cc|cpp|hpp|cs|rb|php|swift|sh)$/;

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith("../") && !isAbsolute(way);
}

/** Such files never enter a snapshot, so no model, check or store sees them. Keys made for tests are kept. */
export function isSecret(path: string): boolean {
  if (/\.(example|sample|template|dist)$/.test(path)) return false;
  return CREDENTIALS.test(path) || (KEY_FILE.test(path) && !TEST_FOLDER.test(path));
}

/** A test, or a helper or fixture that belongs to tests. */
export function isTestPath(path: string): boolean {
  return TEST_NAME.test(path) || TEST_FOLDER.test(path);
}

export function isSourcePath(path: string): boolean {
  return SOURCE.test(path) && !isTestPath(path);
}

/** The first link among `path` and its folders below `root`. */
export function linkOnTheWay(root: string, path: string): string | undefined {
  if (path === ".") return undefined;
  const above = linkOnTheWay(root, dirname(path));
  if (above) return above;
  try {
    return lstatSync(join(root, path)).isSymbolicLink() ? path : undefined;
  } catch {
    return undefined;
  }
}

/** Turns a path that a model gave into one inside the project, or throws the reason for the model to read. */
export function projectPath(given: string, projectDir: string): string {
  const slashed = given.trim().replaceAll("\\", "/");
  const path = posix.normalize(isAbsolute(slashed) ? relative(projectDir, slashed) : slashed);
  const parts = path.split("/");
  if (parts[0] === ".." || parts[0] === "~" || /^[a-z]:/i.test(path))
    throw new Error(`${given} is outside the project.`);
  if (path === "." || path.endsWith("/") || /\p{Cc}/u.test(path))
    throw new Error(`"${given}" is not a file name.`);
  if (parts.some((part) => /^(\.git[. ]*|git~1)$/i.test(part)))
    throw new Error("Git's own files are off limits.");
  if (parts.some((part) => RESERVED_ON_WINDOWS.test(part)))
    throw new Error(`${given} is a reserved name on Windows. Choose another.`);
  if (isSecret(path)) throw new Error(`${given} may hold secrets and is off limits.`);
  return path;
}
