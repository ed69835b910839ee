import { lstatSync, type Stats } from "node:fs";
import { dirname, isAbsolute, join, posix, relative } from "node:path";

const RESERVED_ON_WINDOWS = /^(con|prn|aux|nul|com\d|lpt\d)(\..*)?$/i;
const CREDENTIALS = new RegExp(
  `(^|/)(${[
    /\.env(rc|[._-][^/]*)?|[^/]+\.env|\.dev\.vars|\.?credentials(\.json|\.toml|\.tfrc\.json)?|\.?secrets?\.(json|ya?ml|toml)/,
    /\.npmrc|[._]netrc|\.pypirc|\.pgpass|\.my\.cnf|\.git-credentials|\.htpasswd|\.vault-token|\.s3cfg|\.boto|\.dockercfg/,
    /id_(rsa|dsa|ecdsa|ed25519)([_-][^/.]*)?|\.?kubeconfig|[^/]+\.(kubeconfig|tfstate(\.backup)?)|\.terraformrc|\.databrickscfg/,
    /(service[-_]?account|client_secret)[^/]*\.json|application_default_credentials\.json|msal_token_cache\.\w+/,
    /\.(ssh|aws|gnupg|kube|oci)\/.*|\.config\/(gcloud|gh|doctl|rclone)\/.*|\.docker\/config\.json/,
    // Projects keep their pipelines in `.azure` too.
    /\.azure\/(?!.*\.(ya?ml|bicep|md|sh|ps1)$).*/,
  ]
    .map(({ source }) => source)
    .join("|")})$`,
  "i",
);
const KEY_FILE = /\.(pem|key|p12|pfx|jks|keystore)$/i;
const TEST_FOLDER = /(^|\/)(tests?|__tests__|specs?|testdata|fixtures|__snapshots__)\//;
/** Absolute, with no empty part and no `.` or `..`. */
const PLAIN = /^(\/(?!\.\.?(\/|$))[^/]+)+$/;

export function isInside(folder: string, path: string): boolean {
  // `relative` is slow, and this is asked of each pair of mounts.
  if (PLAIN.test(folder) && PLAIN.test(path)) return path === folder || path.startsWith(`${folder}/`);
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith("../") && !isAbsolute(way);
}

/** By name: a file that no model may read or write. It enters a snapshot only if committed. Keys made for tests are not. */
export function isSecret(path: string): boolean {
  if (/\.(example|sample|template|dist)$/.test(path)) return false;
  return CREDENTIALS.test(path) || (KEY_FILE.test(path) && !TEST_FOLDER.test(path));
}

export function inTestFolder(path: string): boolean {
  return TEST_FOLDER.test(path);
}

/** Nothing if there is no such file. No link is followed. */
export const statOf = (path: string): Stats | undefined => lstatSync(path, { throwIfNoEntry: false });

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
