import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Coverage, Measurement, Measuring } from "../project/coverage.ts";
import { METERS } from "../project/languages/index.ts";
import { splice, withTree } from "../project/syntax.ts";
import type { Check } from "../state/project.ts";

const MAX_BYTES = 512 * 2 ** 20;
const SCRIPT = /(^|\/)((GNU)?makefile|justfile|taskfile\.ya?ml|package\.json|tox\.ini|[^/]+\.(mk|sh))$/i;

export interface MeasuredJob extends Pick<Measuring, "files" | "project" | "top" | "out"> {
  check: Check;
  /** The lines of its setup. What they run is no test, and is not measured. */
  before: string;
  line: string;
  /** `$TERCET_OUT` on the host. */
  folder: string;
}

/** A line that starts with `prefix` in a variable, and keeps it there where it sets that variable itself. */
async function withPrefix(line: string, variable: string, prefix: string): Promise<string> {
  const [alone, start] = [prefix.slice(0, -1), `${variable}=`];
  const edits = await withTree("bash", line, (root) =>
    root.descendantsOfType(["variable_assignment", "word"]).flatMap((node) => {
      const at = node!.startIndex + start.length;
      const isEmpty = /^(""|'')?(\s|;|$)/.test(line.slice(at));
      return node!.text.startsWith(start) ? { from: at, to: at, text: `"${isEmpty ? alone : prefix}"` } : [];
    }),
  );
  return `export ${start}"${alone}\${${variable}:+${prefix.at(-1)}$${variable}}"\n${splice(line, edits)}`;
}

/** The folder was writable inside the sandbox, so links and pipes in it are passed over. */
function filesIn(folder: string, prefix: string): Buffer[] {
  const paths = readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile() && entry.name.startsWith(prefix))
    .map(({ name }) => join(folder, name));
  if (paths.reduce((bytes, path) => bytes + statSync(path).size, 0) > MAX_BYTES) throw new Error("Too large");
  return paths.map((path) => readFileSync(path));
}

/** Gives a job's line with the meters for its files switched on, and the way to read them once it has run. */
export async function measured(job: MeasuredJob): Promise<{ line: string; read(): Promise<Coverage> }> {
  const { check, project, folder } = job;
  let { line } = job;
  const measurements: Measurement[] = [];
  const put: Measuring["put"] = (name, content) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  };
  const own = project.within(check.dir ?? ".");
  const mentions = (pattern: RegExp): boolean =>
    pattern.test(job.before + line) ||
    (check.runner === "exit" && own.files.some((path) => SCRIPT.test(path) && pattern.test(own.text(path))));

  // A meter that fails measures nothing, and the tests' results stand.
  for (const meter of METERS) {
    const files = job.files.filter((path) => meter.takes(path) && project.has(path));
    const started = files.length && (await meter.start({ ...job, files, put, mentions }).catch(() => {}));
    if (!started) continue;
    for (const [variable, prefix] of Object.entries(started.variables))
      line = await withPrefix(line, variable, prefix);
    measurements.push(started);
  }
  return {
    line: measurements.reduce((inner, each) => each.around?.(inner) ?? inner, job.before + line),
    async read() {
      const parts = await Array.fromAsync(measurements, (each) =>
        each.read((prefix) => filesIn(folder, prefix)).catch((): Coverage => ({})),
      );
      // Of a file that has no statement, such as one of types or constants, lines say nothing.
      return Object.fromEntries(
        parts
          .flatMap((part) => Object.entries(part))
          .filter(([, { ran, missed }]) => ran.length + missed.length),
      );
    },
  };
}
