import { existsSync, lstatSync, mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { TercetError } from "../../state/errors.ts";
import type { Update } from "../../state/graph-state.ts";
import type { RunSpec } from "../../state/options.ts";
import { describeStop, excerpt } from "../../services/sandbox/excerpt.ts";
import { shellWords } from "../../services/process.ts";
import type { Run } from "../../runtime/run.ts";
import type { Copy } from "../../services/workspace/copy.ts";
import { companionFolder } from "../../services/workspace/places.ts";
import { listSome } from "../../services/workspace/snapshots.ts";
import type { Figures } from "./figures.ts";
import { libraries } from "./libraries.ts";
import { handWritten } from "./ownership.ts";

const MAX_PUBLISHED_BYTES = 200_000;
const Published = z.object({
  figures: z.record(z.string(), z.unknown()),
  template: z.string(),
  report: z.string(),
  doubts: z.array(z.string()).default([]),
});
const Profile = z.union([
  z.object({ problem: z.string(), remedy: z.string() }),
  z.object({
    places: z.record(z.string(), z.array(z.string())),
    profile: z.string(),
    doubts: z.array(z.string()),
  }),
]);

const READER = ["read_notes", "read_files", "read_columns", "read_totals", "read_layout"];

/** The reader and more modules as one file, which the user keeps beside the report. */
function joined(isChinese: boolean, ...more: string[]): string {
  return [...READER, ...more]
    .map((name) => readFileSync(new URL(`./${name}.py`, import.meta.url), "utf8"))
    .join("\n\n")
    .replace(/^from (read_\w+|charts) import .*\n/gm, "")
    .replace("CHINESE = False", `CHINESE = ${isChinese ? "True" : "False"}`);
}

export function scriptPath({ out = "" }: RunSpec, name: string): string {
  return `${companionFolder(out)}/${name}`;
}

/** Runs Python in the companion folder, with the data read-only, and gives what it wrote to `$TERCET_OUT/result`. */
async function python(
  run: Run,
  copy: Copy,
  args: string[],
): Promise<{ result: unknown } | { error: string }> {
  const packages = await libraries(run, copy);
  const out = mkdtempSync(join(copy.folder, "out-"));
  const fonts = [".fonts", ".local/share/fonts", "Library/Fonts"]
    .map((path) => join(homedir(), path))
    .filter(existsSync);
  const inputs = [packages, ...fonts, ...run.spec.data].map((path) => ({
    source: path,
    target: path,
    access: "read" as const,
  }));
  const line = `cd ${shellWords([`./${scriptPath(run.spec, "")}`])} && PYTHONPATH=${shellWords([packages])} MPLBACKEND=Agg ${shellWords(["python3", ...args])}`;
  const timeoutMs = (run.spec.checkTimeout ?? 300) * 1000;
  const outcome = await run.execute({ copy, line, timeoutMs, out, inputs });
  await run.record.log(`python3 ${args[0]}`, outcome.output);
  if (outcome.exitCode !== 0)
    return { error: `${excerpt(outcome.output, 1500)}\n${describeStop(outcome, timeoutMs)}` };
  const stats = lstatSync(join(out, "result"), { throwIfNoEntry: false });
  if (!stats?.isFile()) return { error: "The script never called publish." };
  if (stats.size > MAX_PUBLISHED_BYTES)
    return { error: "Too much is published. Give figures and small tables, not rows of data." };
  return { result: JSON.parse(readFileSync(join(out, "result"), "utf8")) };
}

/** Reads the data, writes the reader down as `data.py`, and gives the profile that models see. */
export async function profileData(run: Run, base: string): Promise<Update> {
  const { data, encoding = "utf-8-sig", out = "", requirement } = run.spec;
  const isChinese = /\p{Script=Han}/u.test(requirement) && !/[ぁ-ん]|[a-z]+ [a-z]+ [a-z]+/i.test(requirement);
  if (!data.length) throw new TercetError("usage", "There is no data to analyze", "Give a file with --data.");
  const results = [out, ...["analysis.py", "check.py"].map((name) => scriptPath(run.spec, name))];
  const users = await handWritten(run, [...results, scriptPath(run.spec, "data.py")]);
  if (users.length) {
    const cause = `The analysis would replace ${listSome(users)}, which Tercet does not know as its own unedited output`;
    throw new TercetError("input", cause, "Choose another --out, or move or delete what is there.");
  }
  using copy = await run.copy("checks", base);
  copy.write(scriptPath(run.spec, "data.py"), joined(isChinese, "read_profile"));
  const ran = await python(run, copy, ["data.py", encoding, ...data]);
  if ("error" in ran)
    throw new TercetError(
      "input",
      `The data cannot be read: ${ran.error}`,
      "Save it as CSV UTF-8 and try again.",
    );
  const found = Profile.parse(ran.result);
  if ("problem" in found) throw new TercetError("input", found.problem, found.remedy);

  await copy.reset(base);
  copy.write(
    scriptPath(run.spec, "data.py"),
    `${joined(isChinese, "charts", "publish")}\n\nREPORT, ENCODING, PLACES = ${JSON.stringify([out, encoding, found.places])}\n`,
  );
  // The scripts of an earlier analysis belong to another question.
  const start = await run.snapshots.without(await copy.snapshot(), results);
  return {
    start,
    candidate: start,
    outline: found.profile,
    notices: found.doubts,
    suite: { tree: start, files: [], repairs: 0, disputes: 0 },
  };
}

/** Runs a script of `tree`. Gives what it published, and the tree with its report and charts. */
export async function runScript(
  run: Run,
  tree: string,
  name: string,
): Promise<{ error: string } | { figures: Figures; template: string; doubts: string[]; tree: string }> {
  using copy = await run.copy("checks", tree);
  const ran = await python(run, copy, [name]);
  if ("error" in ran) return ran;
  const { figures, template, report, doubts } = Published.parse(ran.result);
  const { out = "" } = run.spec;
  const folder = companionFolder(out);
  const charts = readdirSync(join(copy.dir, copy.resolve(folder))).filter(
    (file) => /\.(png|svg|jpe?g)$/.test(file) && template.includes(file),
  );
  copy.write(out, report);
  const made = await copy.snapshot([out, ...charts.map((file) => `${folder}/${file}`)]);
  const users = await handWritten(run, await run.snapshots.changedPaths(await run.base(), made));
  return users.length
    ? { error: `The user's own ${listSome(users)} must stay. Save your chart under another name.` }
    : { figures, template, doubts, tree: made };
}
