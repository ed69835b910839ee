import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { shellWords } from "../../../services/process.ts";
import { messageOf } from "../../../state/errors.ts";
import type { InstallJob } from "../../installer.ts";
import { FROM_REGISTRY, nameOf } from "./manifest.ts";
import { settingsOf, stringsAt } from "./settings.ts";

/** What the project's own programs print goes on to the user's pip, so only plain requirements get through. */
export const Requirements = z
  .array(z.string())
  .transform((lines) => lines.filter((line) => FROM_REGISTRY.test(line)));
const Built = z.object({
  lacking: Requirements,
  wheel: z.string().regex(/^[\w.+!-]*$/),
  requires: Requirements,
  made: z.array(z.string()),
});

/** Far from the project, which could hold a module named pip or choose the Python. pyenv's shim would try to write. */
const START = `cd / && python=$(python3 -c 'import sys; print(sys.executable)')`;
const HAS_PIP = `"$python" -c 'import pip' 2>/dev/null`;
const UV = `uv pip install --no-python-downloads --compile-bytecode \${python:+--python "$python"}`;
const WITHOUT_WHEEL =
  /(?:No matching distribution found for|for your environment:|The user requested \(constraint\)|Wheels are required for)\s+`?([\w.-]+(?:[<>=~!][\w<>=~!.,*]+)?)|([\w.-]+(?:==[\w.]+)?) has no (?:usable )?wheels/g;
const MAX_BUILDS = 8;

/** The words that run one of the Python programs beside this file. It comes as text, so no build can change it. */
export function helper(url: URL, ...words: string[]): string {
  return shellWords(["-c", readFileSync(url, "utf8"), ...words]);
}

export function lastJson(output: string): unknown {
  return JSON.parse(output.split("\n").findLast((line) => line.startsWith("{")) ?? "");
}

/** Installs into the job's folder, for the user's own Python, with their pip or else their uv. */
export function pipInstall(job: InstallJob, words: string[]): Promise<string> {
  const rest = `--upgrade --target ${shellWords([job.folder, ...words])}`;
  return job.fetch(`${START}; if ${HAS_PIP}; then "$python" -m pip install ${rest}; else ${UV} ${rest}; fi`);
}

/** The Python that a project's checks use, and where its packages come from. */
export interface Target {
  python: string;
  markers: Record<string, string>;
  /** Options that name the project's own indexes. */
  indexes: string[];
  prefersUv: boolean;
}

/** Gets wheels for a project's Python without starting it. Whatever has to be built is built offline. */
export class Wheels {
  private readonly job: InstallJob;
  private readonly target: Target;
  /** The folders of the wheels that were built, by package. */
  private readonly built = new Map<string, string>();

  constructor(job: InstallJob, target: Target) {
    this.job = job;
    this.target = target;
  }

  /** No build can guess its name, and leave a link there. */
  private newFolder(): string {
    return join(this.job.folder, randomUUID());
  }

  private pip(...words: string[]): string {
    const { markers, indexes } = this.target;
    const script = new URL("./run_pip.py", import.meta.url);
    return `"$python" ${helper(script, JSON.stringify(markers), ...words, ...indexes, `--python-version=${markers.python_full_version?.match(/^[\d.]+/)?.[0]}`)}`;
  }

  private async fetch(words: string[], limits: string[]): Promise<string> {
    const { markers, indexes, prefersUv } = this.target;
    const folder = this.newFolder();
    const links = [...this.built.values()].map((place) => `--find-links=${place}`);
    const common = ["--only-binary=:all:", `--target=${folder}`, ...links, ...words];
    const uv = `${UV} ${shellWords([...common, ...indexes, `--python-version=${markers.python_version}`])}`;
    const pip = this.pip("install", "--no-user", "--no-warn-conflicts", "--progress-bar=off", ...common);
    await this.job.fetch(
      [
        `${START}; printf '%s\\n' ${shellWords(["", ...limits])} >"$HOME/limits.txt"`,
        `if ${prefersUv ? "! command -v uv >/dev/null" : HAS_PIP}; then ${pip} -c "$HOME/limits.txt"; else ${uv} -c "$HOME/limits.txt"; fi || exit`,
        // Their programs are to run on the project's Python, not on the one that installed them.
        `find ${shellWords([join(folder, "bin")])} -type f -exec sed -i.old '1s|^#!.*python.*|#!/usr/bin/env python3|' {} + 2>/dev/null; true`,
      ].join("\n"),
    );
    return folder;
  }

  /** Gives the new folder that the packages lie in. */
  async install(words: string[], limits: string[] = []): Promise<string> {
    try {
      return await this.fetch(words, limits);
    } catch (error) {
      const named = Array.from(
        messageOf(error).replace(/\s+/g, " ").matchAll(WITHOUT_WHEEL),
        ([, pip, uv]) => (pip ?? uv)!,
      );
      for (const spec of named.filter(
        (each) => !this.built.has(nameOf(each)) && this.built.size < MAX_BUILDS,
      ))
        if (await this.buildFromSource(spec, [...words, ...limits])) return this.install(words, limits);
      throw error;
    }
  }

  private async buildFromSource(spec: string, others: string[]): Promise<boolean> {
    const [name, folder] = [nameOf(spec), this.newFolder()];
    const ranges = [spec, ...others].flatMap(
      (line) => (nameOf(line) === name && /^[^;]*?([<>=~!][^;)]*)/.exec(line)?.[1]) || [],
    );
    try {
      await this.job.fetch(`${START}; ${this.pip("source", name + ranges.join(), folder)}`);
    } catch {
      return false;
    }
    this.built.set(name, folder);
    const enter = `cd ${shellWords([folder])}/unpacked/*/`;
    const unpack = `python3 -c 'import shutil, sys; shutil.unpack_archive(sys.argv[1], "unpacked")' source.* 2>/dev/null`;
    const settings = await this.job.build(
      `cd ${shellWords([folder])} && ${unpack} && ${enter} && { cat pyproject.toml 2>/dev/null; true; }`,
    );
    await this.build(settings, enter, folder, false).catch((error: unknown) => {
      throw new Error(`${name} has no wheel for this Python, and does not build: ${messageOf(error)}`);
    });
    return true;
  }

  private async build(
    pyproject: string,
    enter: string,
    out: string,
    isEditable: boolean,
  ): Promise<z.output<typeof Built>> {
    const system = settingsOf("pyproject.toml", pyproject)["build-system"] ?? {
      requires: ["setuptools"],
    };
    const [backend = "setuptools.build_meta:__legacy__"] = stringsAt(system, "build-backend");
    const python = `"$(command -v ${shellWords([this.target.python])} || echo python3)"`;
    const tools: string[] = [];
    let lacking = Requirements.parse(stringsAt(system, "requires"));
    // A backend may ask for more once it is there.
    for (let round = 0; round < 2; round++) {
      if (lacking.length) tools.push(await this.install(lacking));
      const question = JSON.stringify({
        backend,
        backendPath: stringsAt(system, "backend-path"),
        tools,
        out,
        isEditable,
      });
      const built = Built.parse(
        lastJson(
          await this.job.build(
            `${enter} && ${python} ${helper(new URL("./build_wheel.py", import.meta.url), question)}`,
          ),
        ),
      );
      if (built.wheel) return built;
      lacking = built.lacking;
    }
    throw new Error(`its build needs ${lacking.join(", ")}`);
  }

  /** Installs the project in `dir` as editable: its metadata, its commands, and the modules that its build makes. */
  async installProject(dir: string): Promise<{ folder: string; requires: string[]; made: string[] }> {
    const out = this.newFolder();
    const { wheel, requires, made } = await this.build(
      this.job.read(join(dir, "pyproject.toml")),
      `cd ${shellWords([`./${dir}`])}`,
      out,
      true,
    );
    return { folder: await this.fetch(["--no-deps", join(out, wheel)], []), requires, made };
  }
}
