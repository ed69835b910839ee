import { basename, join } from "node:path";
import type { Installer } from "../../installer.ts";
import { foldersWith } from "../../view.ts";
import { GRADLE_SCRIPTS } from "./components.ts";
import { settingsIn, withGradleDependency } from "./gradle-script.ts";
import { writeLaunchers } from "./launchers.ts";
import { inPom, NEW_POM, textOf, withDependency } from "./pom.ts";
import { Repository } from "./repository.ts";

const FOR_TESTS = /^(junit|org\.(junit|mockito|assertj|hamcrest|testng|testcontainers)|net\.jqwik)\b/;

/** The places other than the registry that a manifest takes packages from. */
function sourcesIn(path: string, text: string): string[] {
  if (basename(path) !== "pom.xml")
    return settingsIn(text)
      .filter((statement) => /\b(repositories|sourceControl)\b/.test(statement))
      .flatMap((statement) => statement.match(/\w+:\/\/[^\s"']+|\bflatDir\b/g) ?? []);
  const repositories = inPom(text, "repositories/repository", "pluginRepositories/pluginRepository");
  return [
    ...repositories.map((repository) => textOf(repository, "url")),
    ...inPom(text, "dependencies/dependency").map((dependency) => textOf(dependency, "systemPath")),
  ].filter(Boolean);
}

/**
 * Maven and Gradle run a project's plugins and scripts even to resolve, so neither is ever given to `fetch`. They get
 * what they lack while they run in the sandbox, from a repository on the loopback that holds the credentials for them.
 */
export const installer: Installer = {
  prefix: "maven",
  spec: /^\w[\w.-]*:\w[\w.-]*:\d[\w.-]*$/,
  registry: { files: () => [], variables: /^$/ },
  async add(job, spec, dir) {
    const [group = "", artifact = "", version = ""] = spec.split(":");
    const pom = [...group.split("."), artifact, version, `${artifact}-${version}.pom`].join("/");
    if (!(await new Repository().get(pom))) throw new Error("the registry has no such version");
    const wanted = { group, artifact, version, isForTests: FOR_TESTS.test(group) };
    const found = ["pom.xml", ...GRADLE_SCRIPTS]
      .map((name) => join(dir, name))
      .filter((path) => job.read(path));
    const created = found.length ? [] : [join(dir, "pom.xml")];
    for (const path of [...found, ...created]) {
      const edit = path.endsWith(".xml") ? withDependency : withGradleDependency;
      job.write(path, edit(job.read(path).replaceAll("\r\n", "\n") || NEW_POM, wanted));
    }
    return created;
  },
  async sync(job) {
    const server = await new Repository().serve();
    job.keep(server);
    const paths = { PATH: [writeLaunchers(job.folder, server.url, job.project)] };
    const installed = { ports: [server.port], paths };
    // Asked to update no module, Gradle keeps each locked version unless the script now wants another.
    for (const dir of job.changed.length ? foldersWith(job.project, "gradle.lockfile") : [])
      await job.build("gradle --quiet dependencies --update-locks none:none", dir, installed);
    return installed;
  },
  refusal(path, before, after) {
    const known = sourcesIn(path, before);
    const added = sourcesIn(path, after).find((source) => !known.includes(source));
    return added && `${added} is a new source of packages`;
  },
};
