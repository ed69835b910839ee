import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { shellWords } from "../../../services/process.ts";
import { isInside } from "../../../services/workspace/paths.ts";
import type { Installer, InstallJob } from "../../installer.ts";
import { directives, modulesOf, testedModules, workspaceOf } from "./modules.ts";
import { settings, settingsFile } from "./toolchain.ts";

/** Loads every import and compiles nothing. Stamping would start whichever version control the folder suggests. */
const LOAD = "go list -buildvcs=false -deps -test -f ''";
const LISTINGS = ["go.mod", "go.sum", "go.work.sum"];

/** Those of `dirs` whose imports do not all load offline. */
async function lacking({ project }: InstallJob, dirs: string[]): Promise<string[]> {
  const asked = dirs.filter((dir) => /\brequire\b/.test(project.text(join(dir, "go.mod"))));
  const probes = asked.map((dir, index) => {
    const alone = workspaceOf(dir, project)?.lists ? "" : "GOWORK=off";
    return `(cd ${shellWords([`./${dir}`])} && ${alone} ${LOAD} ./...) >/dev/null 2>&1 || echo ${index}`;
  });
  const failed = probes.length ? (await project.ask(probes.join("\n")))?.split("\n") : [];
  return asked.filter((_, index) => failed?.includes(String(index)) ?? true);
}

/** The folders outside the project that a go.mod or a go.work takes code from. */
function foreignFolders(path: string, text: string): string[] {
  return [...directives(text, "replace"), ...directives(text, "use")]
    .map((words) => words.at(-1)!)
    .filter((target) => target.startsWith("/") || !isInside(".", join(dirname(path), target)));
}

export const installer: Installer = {
  prefix: "go",
  spec: /^[a-z\d][\w.-]*\.[a-z]+(\/\w[\w.-]*)+(@(v[\w.+-]+|latest))?$/i,
  registry: {
    files: () => [settingsFile(), ...[".netrc", ".gitconfig"].map((name) => join(homedir(), name))],
    variables: /^(GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|INSECURE|VCS|AUTH)|NETRC)$/,
    get env() {
      // A name that the proxy lacks would lead to a host of the model's choice. GOPRIVATE still goes direct.
      const { GOPROXY = "https://proxy.golang.org" } = settings();
      return { GOENV: settingsFile(), GOPROXY: GOPROXY.replace(/[,|]direct$/, "") };
    },
  },
  followsImports: true,
  async add(job, spec, near) {
    const modules = modulesOf(job.project);
    const { dir } = modules.find((module) => module.dir === near) ?? modules[0] ?? { dir: near };
    if (!job.read(join(dir, "go.mod"))) await job.build("go mod init app", dir);
    await job.fetch(`GOWORK=off ${shellWords(["go", "get", spec])}`, dir);
    return LISTINGS.map((name) => join(dir, name));
  },
  async sync(job) {
    const { project, changed, present } = job;
    const edited = modulesOf(project)
      .map(({ dir }) => dir)
      .filter((dir) => changed.includes(join(dir, "go.mod")));
    const others = testedModules(project).flatMap(({ dir }) => (edited.includes(dir) ? [] : dir));
    const [created, folders]: [string[], string[]] = [[], []];
    for (const dir of [...edited, ...(await lacking(job, others))]) {
      const workspace = workspaceOf(dir, project);
      // Unlike `go mod tidy`, this drops nothing. With -e, faults in the code are left for the tests to report.
      const complete = `GOWORK=off ${LOAD} -e -mod=mod ./...`;
      // A workspace's module may not stand alone, since its neighbours need not be published.
      const line = workspace?.lists
        ? `${edited.includes(dir) ? `${complete}; ` : ""}${LOAD} -e -mod=readonly ./...`
        : `${complete} && GOWORK=off go mod download`;
      // A module whose packages cannot be had fails its own check, and stands in the way of no other.
      await job.fetch(`${line} || ${!edited.includes(dir) && dir !== others[0]}`, dir);

      const top = workspace?.lists ? workspace.dir : dir;
      const vendor = join(top, "vendor");
      created.push(join(dir, "go.sum"), join(top, "go.work.sum"));
      if (!project.has(join(vendor, "modules.txt")) && !present.includes(vendor)) continue;
      await job.fetch(workspace?.lists ? "go work vendor -e" : "GOWORK=off go mod vendor -e", top);
      if (present.includes(vendor)) folders.push(vendor);
      else created.push(...(await job.build(`find ${shellWords([vendor])} -type f || true`)).split("\n"));
    }
    return { created: created.filter((path) => path && job.read(path)), folders };
  },
  refusal(path, before, after) {
    const added = foreignFolders(path, after).find(
      (folder) => !foreignFolders(path, before).includes(folder),
    );
    return added && `${added} is a folder outside the project`;
  },
};
