import { statSync } from "node:fs";
import { basename, dirname, extname, join } from "node:path";
import { loadedBy } from "../project/files.ts";
import type { ProjectView } from "../project/view.ts";
import { IS_MAC } from "../services/platform.ts";
import { isInside } from "../services/workspace/paths.ts";
import type { RunSpec } from "../state/options.ts";
import type { Check } from "../state/project.ts";
import type { TestResult } from "../state/tests.ts";

const NO_SERVICE =
  /ECONNREFUSED|\bENOTFOUND|EAI_AGAIN|ENETUNREACH|Connection ?refused|could not connect|connection to server|Network is unreachable|name resolution|no such host|UnknownHost/i;
const DENIED = /\bEPERM\b|operation not permitted/i;
const NOT_INSTALLED = /No module named|Cannot find (module|package) ['"][@\w]|: (command )?not found/;
const VARIABLE =
  /(?:environ|[gG]etenv|\benv|LookupEnv|env::var)(?:\.get)?(?:\.|[[(]\s*["'])([A-Z][A-Z\d_]{2,})\b(?!["']?\]?\s*=[^=])/g;
/** The sandbox sets these itself, or no test means them as a setting. */
const ORDINARY =
  /^(PATH|HOME|USER|LANG|CI|NO_COLOR|FORCE_COLOR|TZ|PWD|SHELL|TERM|TMPDIR|DEBUG|NODE_ENV|XDG_\w+|TERCET_\w+)$/;

/** A result, with what it takes to tell why it is red and which files it is about. */
export interface Placed {
  result: TestResult;
  check: Check;
  project: ProjectView;
  spec: Pick<RunSpec, "dir" | "env" | "requirement">;
}

/** A file that the test names and the user's folder has, but no snapshot. */
function withheldFile(text: string, { result, check, project, spec }: Placed): string | undefined {
  const words = new Set([
    ...(text.match(/[\w./-]*\.[\w.-]*\w/g) ?? []),
    ...(/dotenv/i.test(text) ? [".env"] : []),
  ]);
  const folders = [check.dir ?? ".", dirname(result.file ?? ".")];
  return [...words]
    .flatMap((word) =>
      word.startsWith(`${spec.dir}/`)
        ? word.slice(spec.dir.length + 1)
        : folders.map((folder) => join(folder, word)),
    )
    .filter(
      (path) =>
        isInside(".", path) &&
        !project.has(path) &&
        !check.envFiles?.includes(path) &&
        !/node_modules|venv\//.test(path),
    )
    .find((path) => path.length < 200 && statSync(join(spec.dir, path), { throwIfNoEntry: false })?.isFile());
}

/** A variable that the test reads and is not given. One that it sets itself, or that the work is about, is no obstacle. */
function missingVariable(
  { result, check, spec }: Placed,
  source: string,
  loaded: string,
): string | undefined {
  const { message = "" } = result;
  const read = (text: string): string[] => Array.from(text.matchAll(VARIABLE), ([, name = ""]) => name);
  const named = (message.match(/\b[A-Z][A-Z\d_]{2,}\b/g) ?? []).filter(
    (name) => name in process.env || message.includes(`KeyError: '${name}'`),
  );
  const isSet = (name: string): boolean =>
    name in (check.env ?? {}) ||
    spec.env.includes(name) ||
    new RegExp(`(?i:setenv|stubenv)\\W+${name}\\b|\\b${name}["'\\]]* ?(=[^=]|:)`).test(source);
  return [
    ...named,
    ...read(message),
    ...read(source),
    ...read(loaded).filter((name) => name in process.env),
  ].find((name) => !ORDINARY.test(name) && !isSet(name) && !spec.requirement.includes(name));
}

/** What a test that did not pass lacks here, with the remedy: a server, a file or a variable. */
export async function unmetNeed(placed: Placed): Promise<string | undefined> {
  const { message = "", file } = placed.result;
  const closed = /The service ".*" did not start: (macOS .*--allow-port \d+)/.exec(message)?.[1];
  if (closed) return `its server did not start: ${closed}`;
  if (/The service ".*" did not start/.test(message))
    return "its server did not start. Correct that line under `services` in tercet.toml";
  if (IS_MAC && DENIED.test(message))
    return "macOS's sandbox denied it a port or a file. --allow-port opens one port, --network all of them and the internet, and --no-sandbox every file, /tmp included";
  if (NO_SERVICE.test(message))
    return "it needs a server. Start one with `services` in tercet.toml, reach a running one with --allow-port, or pass --network";
  const { project, check } = placed;
  const source = file ? project.text(file) : "";
  const loaded = [...((file && (await loadedBy(file, project))) || [])]
    .map((path) => project.text(path))
    .join("\n");
  const path = withheldFile(`${message}\n${source}\n${/\.env\b|dotenv/.exec(loaded)?.[0] ?? ""}`, placed);
  if (path)
    return `it needs ${path}, which is not committed. Commit it, or name it under \`env_files\` in tercet.toml`;
  const variable = !check.envFiles?.length && missingVariable(placed, source, loaded);
  return variable
    ? `it reads ${variable}. Pass --env ${variable}, or set it under \`env\` in tercet.toml`
    : undefined;
}

/** Why a test could not really run here. Nothing if it simply fails, or is skipped for a reason of its own. */
export async function obstacleOf(placed: Placed): Promise<string | undefined> {
  const { status, message = "" } = placed.result;
  const lines = message.trim().split("\n");
  const missing =
    (status === "error" || /ModuleNotFoundError/.test(message)) &&
    lines.findLast((line) => NOT_INSTALLED.test(line));
  if (missing) return `${missing.trim().slice(0, 200)}. Install it, or name it in the project's manifest`;
  const gist = lines.findLast((line) => /error|not found|finish/i.test(line)) ?? lines.at(-1);
  return (
    (await unmetNeed(placed)) ??
    (status === "error" ? gist?.trim().slice(0, 200) || "it did not load" : undefined)
  );
}

/** Whether a test can load, or names, one of these files. Where that cannot be told, it reaches all of its check's folder. */
export async function reaches(
  { result: { file }, check, project }: Placed,
  changed: string[],
): Promise<boolean> {
  const loaded = file && (await loadedBy(file, project));
  if (!file || !loaded) return changed.some((path) => isInside(check.dir ?? ".", path));
  // A test may start a program rather than import it.
  const words = new Set(`${basename(file).replace(/_?test_?/, " ")} ${project.text(file)}`.match(/[\w-]+/g));
  return changed.some((path) => loaded.has(path) || words.has(basename(path, extname(path))));
}
