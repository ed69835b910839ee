import { copyFileSync, existsSync, readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { entriesOf } from "../../../services/sandbox/host-view.ts";
import { TercetError } from "../../../state/errors.ts";
import type { Toolchain } from "../../language.ts";

/** A project chooses where its environment's links lead, so only a real installation of Python is shown for them. */
function isInstalledPython(program: string): boolean {
  if (!existsSync(program)) return false;
  const libraries = entriesOf(join(dirname(realpathSync(program)), "../lib"), /^(python|pypy)/);
  return libraries.some((folder) => existsSync(join(folder, "os.py")));
}

export const toolchain: Toolchain = {
  identify: `python3 -c 'import sys; print(sys.executable, sys.prefix, sys.base_prefix, sys.version)'`,
  variables: /^(PYENV_(ROOT|VERSION)|VIRTUAL_ENV|PYTHONUSERBASE)$/,
  folders: () => [
    ...entriesOf(join(process.env.PYTHONUSERBASE ?? join(homedir(), ".local"), "lib"), /^python/),
    join(homedir(), "Library/Python"),
    process.env.UV_PYTHON_INSTALL_DIR ??
      join(process.env.XDG_DATA_HOME ?? join(homedir(), ".local/share"), "uv/python"),
  ],
  unconfined: { PYTHONDONTWRITEBYTECODE: "1" },
  keeps: { tree: ["__pycache__", ".mypy_cache"], goesByTime: true },
  relocate(folder, moves) {
    const start = join(folder, "sitecustomize.py");
    if (!existsSync(start)) copyFileSync(new URL("./relocate.py", import.meta.url), start);
    return { paths: { PYTHONPATH: [folder] }, env: { TERCET_MOVES: moves.flat().join("\n") } };
  },
  inside(folder) {
    if (!existsSync(join(folder, "pyvenv.cfg"))) return undefined;
    const python = join(folder, "bin/python3");
    const home = /^home *= *(.+)$/m.exec(readFileSync(join(folder, "pyvenv.cfg"), "utf8"))?.[1]?.trim() ?? "";
    const programs = [python, join(home, "python3")].filter(isInstalledPython);
    if (entriesOf(join(folder, "bin"), /^python3$/).length && !isInstalledPython(python)) {
      const isOwn = existsSync(python) && realpathSync(python).startsWith(`${folder}/`);
      // Otherwise the next Python on the PATH would quietly take its place.
      if (!isOwn)
        throw new TercetError(
          "toolchain",
          `${python} does not lead to an installed Python`,
          "Make that virtual environment again, or remove it.",
        );
    }
    return { bin: "bin", programs };
  },
};
