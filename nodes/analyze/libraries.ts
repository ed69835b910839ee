import { createHash } from "node:crypto";
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { pipInstall } from "../../project/dependencies.ts";
import type { Run } from "../../runtime/run.ts";
import { shellWords } from "../../services/process.ts";
import { type Copy, removeFolder } from "../../services/workspace/copy.ts";
import { messageOf, TercetError } from "../../state/errors.ts";

const LIBRARIES = ["pandas", "matplotlib", "python_calamine", "clevercsv"];

/** The folder with the libraries that the user's Python lacks. They are installed once for each store and Python. */
export async function libraries(run: Run, copy: Copy): Promise<string> {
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
    await run.record.add({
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
