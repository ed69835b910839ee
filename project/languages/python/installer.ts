import { homedir } from "node:os";
import { join } from "node:path";
import { parse } from "smol-toml";
import { shellWords } from "../../../services/process.ts";
import type { Installer, InstallJob } from "../../installer.ts";

const SPEC = /^[a-z\d][\w.-]*(?<!\.whl|\.gz|\.zip)(\[[\w,-]+\])?([<>=~]=\d[\w.]*)?$/i;
const nameOf = (spec: string): string =>
  (/^[\w.-]+/.exec(spec)?.[0] ?? "").toLowerCase().replace(/[-_.]+/g, "-");

function declaredIn(path: string, text: string): string[] {
  if (path.endsWith(".toml"))
    return (parse(text) as { project?: { dependencies?: string[] } }).project?.dependencies ?? [];
  return text
    .split("\n")
    .map((line) => line.replace(/(^|\s)#.*/, "").trim())
    .filter(Boolean);
}

/** Uses the user's own pip, far from the project, which could hold a module of that name. pyenv's shim would try to write. */
export function pipInstall(job: InstallJob, words: string[]): Promise<string> {
  return job.fetch(
    `cd / && "$(python3 -c 'import sys; print(sys.executable)')" -m pip install --upgrade --target ${shellWords([job.folder, ...words])}`,
  );
}

export const installer: Installer = {
  prefix: "pip",
  spec: SPEC,
  registry: {
    files: () => [
      "/etc/pip.conf",
      ...[".config/pip/pip.conf", ".pip/pip.conf", ".netrc"].map((path) => join(homedir(), path)),
      process.env.PIP_CONFIG_FILE ?? "",
    ],
    variables: /^PIP_/,
  },
  async add(job, spec, dir) {
    const [project, requirements] = [join(dir, "pyproject.toml"), join(dir, "requirements.txt")];
    const isBuiltIn = await job.project.ask(
      shellWords([
        "python3",
        "-I",
        "-c",
        "import sys; sys.exit(sys.argv[1] not in sys.stdlib_module_names)",
        spec,
      ]),
    );
    const declared = [project, requirements].flatMap((path) => declaredIn(path, job.read(path)));
    if (isBuiltIn !== undefined || declared.some((other) => nameOf(other) === nameOf(spec))) return [];
    const list = /^\[project\]\r?\n(?:(?!^\[)[^])*?^dependencies *= *\[/m;
    if (list.test(job.read(project)))
      job.write(project, job.read(project).replace(list, `$&\n    "${spec}",`));
    else job.write(requirements, `${job.read(requirements).replace(/[^\n]$/, "$&\n")}${spec}\n`);
    return [requirements];
  },
  async sync(job) {
    const wanted = job.changed.flatMap((path) =>
      declaredIn(path, job.read(path)).filter(
        (spec) => !declaredIn(path, job.usersFile(path)).includes(spec),
      ),
    );
    if (!wanted.length) return {};
    const version = await job.project.ask(`python3 -c 'import sys; print(*sys.version_info[:2], sep=".")'`);
    await pipInstall(job, ["--only-binary=:all:", `--python-version=${version?.trim()}`, ...wanted]);
    return { paths: { PYTHONPATH: [job.folder] } };
  },
  refusal(path, before, after) {
    const old = declaredIn(path, before);
    const odd = declaredIn(path, after).find((spec) => !old.includes(spec) && /^[-.]|[@/\\]/.test(spec));
    return odd && `${odd} is not a registry package`;
  },
};
