import { createHash } from "node:crypto";
import {
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
} from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { messageOf, TercetError } from "../../state/errors.ts";
import type { Update } from "../../state/graph-state.ts";
import type { RunSpec } from "../../state/options.ts";
import { describeStop } from "../checks/checker.ts";
import { pipInstall } from "../checks/dependencies.ts";
import { excerpt } from "../checks/excerpt.ts";
import { shellWords } from "../process.ts";
import type { Run } from "../run.ts";
import { type Copy, removeFolder } from "../workspace/copy.ts";
import { companionFolder } from "../workspace/places.ts";
import type { Figures } from "./figures.ts";

const LIBRARIES = ["pandas", "matplotlib", "python_calamine", "clevercsv"];
const MAX_PUBLISHED_BYTES = 200_000;
const Published = z.object({
  figures: z.record(z.string(), z.unknown()),
  template: z.string(),
  report: z.string(),
});
const Profile = z.union([
  z.object({ problem: z.string(), remedy: z.string() }),
  z.object({ loader: z.string(), profile: z.string() }),
]);

const helper = (name: string): string => readFileSync(new URL(name, import.meta.url), "utf8");

export function scriptPath({ out = "" }: RunSpec, name: string): string {
  return `${companionFolder(out)}/${name}`;
}

/** The folder with the libraries that the user's Python lacks. They are installed once for each store and Python. */
async function libraries(run: Run, copy: Copy): Promise<string> {
  const probe = `import importlib.util as u, sys; print(sys.version); print("lacks:", *[n for n in sys.argv[1:] if not u.find_spec(n)])`;
  const { exitCode, output } = await run.execute({
    copy,
    line: shellWords(["python3", "-I", "-c", probe, ...LIBRARIES]),
    timeoutMs: 30_000,
  });
  if (exitCode !== 0)
    throw new TercetError("toolchain", "analyze needs Python 3", "Install it and try again.");
  const folder = join(
    run.store.home,
    "packages",
    `analysis-${createHash("sha256").update(output).digest("hex").slice(0, 8)}`,
  );
  if (existsSync(folder)) return folder;

  const fresh = `${folder}-${run.id}`;
  mkdirSync(fresh, { recursive: true });
  if (/lacks: \w/.test(output)) {
    await run.record({
      type: "note",
      node: "prepare",
      text: `installing ${LIBRARIES.join(", ")}, this once`,
    });
    await pipInstall(run, fresh, LIBRARIES).catch((error: unknown) => {
      throw new TercetError(
        "toolchain",
        `pip failed: ${messageOf(error)}`,
        `Run: pip install ${LIBRARIES.join(" ")}`,
      );
    });
  }
  if (existsSync(folder)) await removeFolder(fresh);
  else renameSync(fresh, folder);
  return folder;
}

/** Runs Python in the companion folder, with the data read-only, and gives what it wrote to `$TERCET_OUT/result`. */
async function python(
  run: Run,
  copy: Copy,
  args: string[],
): Promise<{ result: unknown } | { error: string }> {
  const packages = await libraries(run, copy);
  const out = mkdtempSync(join(copy.folder, "out-"));
  const inputs = [packages, ...run.spec.data].map((path) => ({
    source: path,
    target: path,
    access: "read" as const,
  }));
  const line = `cd ${shellWords([`./${scriptPath(run.spec, "")}`])} && PYTHONPATH=${shellWords([packages])} MPLBACKEND=Agg ${shellWords(["python3", ...args])}`;
  const timeoutMs = (run.spec.checkTimeout ?? 300) * 1000;
  const outcome = await run.execute({ copy, line, timeoutMs, out, inputs });
  await run.storeLog(`python3 ${args[0]}`, outcome.output);
  if (outcome.exitCode !== 0)
    return { error: `${excerpt(outcome.output, 1500)}\n${describeStop(outcome, timeoutMs)}` };
  const stats = lstatSync(join(out, "result"), { throwIfNoEntry: false });
  if (!stats?.isFile()) return { error: "The script never called publish." };
  if (stats.size > MAX_PUBLISHED_BYTES)
    return { error: "Too much is published. Give figures and small tables, not rows of data." };
  return { result: JSON.parse(readFileSync(join(out, "result"), "utf8")) };
}

/** Works out how to read the data, writes that down as `data.py`, and gives the profile that models see. */
export async function profileData(run: Run, base: string): Promise<Update> {
  const { data, encoding = "utf-8-sig", out = "" } = run.spec;
  if (!data.length) throw new TercetError("usage", "There is no data to analyze", "Give a file with --data.");
  const copy = await run.copy("checks", base);
  copy.write(scriptPath(run.spec, "data.py"), helper("./read_tables.py"));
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
    `${helper("./publish.py")}\n\nREPORT = ${JSON.stringify(out)}\n${found.loader}`,
  );
  // The scripts of an earlier analysis belong to another question.
  const start = await run.snapshots.without(await copy.snapshot(), [
    out,
    ...["analysis.py", "check.py"].map((name) => scriptPath(run.spec, name)),
  ]);
  return {
    start,
    candidate: start,
    outline: found.profile,
    suite: { tree: start, files: [], repairs: 0, disputes: 0 },
  };
}

/** Runs a script of `tree`. Gives what it published, and the tree with its report and charts. */
export async function runScript(
  run: Run,
  tree: string,
  name: string,
): Promise<{ error: string } | { figures: Figures; template: string; tree: string }> {
  const copy = await run.copy("checks", tree);
  const ran = await python(run, copy, [name]);
  if ("error" in ran) return ran;
  const { figures, template, report } = Published.parse(ran.result);
  const folder = companionFolder(run.spec.out ?? "");
  const charts = readdirSync(join(copy.dir, copy.resolve(folder))).filter(
    (file) => /\.(png|svg|jpe?g)$/.test(file) && template.includes(file),
  );
  copy.write(run.spec.out ?? "", report);
  return {
    figures,
    template,
    tree: await copy.snapshot([run.spec.out ?? "", ...charts.map((file) => `${folder}/${file}`)]),
  };
}
