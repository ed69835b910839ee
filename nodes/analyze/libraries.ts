import { hash } from "node:crypto";
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { python } from "../../project/languages/python/index.ts";
import { installer } from "../../project/languages/python/installer.ts";
import { pipInstall } from "../../project/languages/python/pip.ts";
import type { Run } from "../../runtime/run.ts";
import { shellWords } from "../../services/process.ts";
import type { Copy } from "../../services/workspace/copy.ts";
import { messageOf, TercetError } from "../../state/errors.ts";

const LIBRARIES = ["pandas", "matplotlib", "python_calamine"];
/** It has no wheel for the newest Python, where it needs a C compiler. Only CSV files need it. */
const SNIFFER = "clevercsv";
/** An older calamine reads an error cell as an empty one. */
const PROBE = `import importlib.util as u, sys
has = lambda name: u.find_spec(name) and (name != "python_calamine" or hasattr(__import__(name), "CellError"))
print(sys.version)
print("lacks:", *[name for name in sys.argv[1:] if not has(name)])`;

/** The folder with the libraries that the user's Python lacks. They are installed once for each store and Python. */
export async function libraries(run: Run, copy: Copy): Promise<string> {
  await (await run.project.commands()).confirmToolchains(["analysis.py"]);
  const line = shellWords(["python3", "-c", PROBE, ...LIBRARIES, SNIFFER]);
  const { exitCode, output } = await run.execute({ copy, line: `cd / && ${line}`, timeoutMs: 30_000 });
  if (exitCode !== 0)
    throw new TercetError("toolchain", "analyze needs Python 3", "Install it and try again.");
  const folder = join(run.store.home, "packages", `analysis-${hash("sha256", output).slice(0, 8)}`);
  if (existsSync(folder)) return folder;

  const lacking = /lacks:(.*)/.exec(output)?.[1]?.split(" ") ?? [];
  const needed = LIBRARIES.some((name) => lacking.includes(name)) ? LIBRARIES : [];
  const wanted = [...needed, ...lacking.filter((name) => name === SNIFFER)];
  if (wanted.length)
    await run.record.add({
      type: "note",
      node: "prepare",
      text: `installing ${wanted.join(", ")}, this once`,
    });
  await run.project.packages.inJob({ ...python, installer }, await run.base(), async (job) => {
    try {
      if (needed.length) await pipInstall(job, ["--only-binary=:all:", ...needed]);
    } catch (error) {
      run.signal?.throwIfAborted();
      throw new TercetError(
        "toolchain",
        `pip failed: ${messageOf(error)}`,
        `Run: pip install ${needed.join(" ")}`,
      );
    }
    if (wanted.includes(SNIFFER)) await pipInstall(job, [SNIFFER]).catch(() => run.signal?.throwIfAborted());
    mkdirSync(dirname(folder), { recursive: true });
    if (!existsSync(folder)) renameSync(job.folder, folder);
  });
  return folder;
}
