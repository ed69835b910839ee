import { chmodSync } from "node:fs";
import { delimiter, join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { type ProjectView, viewOf } from "../../project/view.ts";
import { scratch, sh, writeFiles } from "./world.ts";

export const view = (files: Record<string, string>, ask: ProjectView["ask"] = async () => undefined) =>
  viewOf({ files: Object.keys(files), text: (path) => files[path], ask });

/** The user's shell has these variables until the test ends. */
export function exported(variables: Record<string, string>) {
  // What a toolchain needs of the host is worked out once for each PATH.
  const PATH = [process.env.PATH, scratch()].join(delimiter);
  for (const [name, value] of Object.entries({ PATH, ...variables })) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** Puts a script for `cc` and `gcc` first on the PATH. It starts a compiler that needs its own prefix's files. */
export function compilerElsewhere() {
  const real = sh("command -v cc")("/").trim();
  const folder = scratch();
  const wrapper = `#!/bin/sh\nexec ${folder}/prefix/bin/other-cc "$@"\n`;
  const programs = {
    "path/cc": wrapper,
    "path/gcc": wrapper,
    "prefix/bin/other-cc": `#!/bin/sh\n. "$(dirname "$0")/../lib/specs"\nexec "$real" "$@"\n`,
  };
  writeFiles(folder, { ...programs, "prefix/lib/specs": `real=${real}\n` });
  for (const path of Object.keys(programs)) chmodSync(join(folder, path), 0o755);
  exported({ PATH: [join(folder, "path"), process.env.PATH].join(delimiter) });
}

export const crate = (name: string, rest = "") =>
  `[package]\nname = "${name}"\nversion = "0.1.0"\nedition = "2024"\n${rest}`;

export const goTestFile = (name: string, condition: string, imports = "") =>
  `package app\n\nimport "testing"\n${imports}\nfunc Test${name}(t *testing.T) {\n\tif !(${condition}) {\n\t\tt.Fatal("wrong")\n\t}\n}\n`;
