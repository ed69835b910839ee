import { homedir } from "node:os";
import { join } from "node:path";
import type { Installer } from "../../installer.ts";

export const installer: Installer = {
  prefix: "maven",
  spec: /^\w[\w.-]*:\w[\w.-]*:\d[\w.-]*$/,
  registry: { files: () => [join(homedir(), ".m2/settings.xml")], variables: /^MAVEN_OPTS$/ },
  async add(job, spec, dir) {
    // Maven runs a project's extensions, so it is asked far from the project.
    await job.fetch(`cd /tmp && mvn -B -q dependency:get -Dartifact=${spec}`);
    const [group, artifact, version] = spec.split(":");
    const [path, text] = [join(dir, "pom.xml"), job.read(join(dir, "pom.xml"))];
    if (!text || text.includes(`<artifactId>${artifact}<`)) return [];
    const entry = `<dependency><groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version></dependency>`;
    // The project's own list, and not one inside these sections.
    const place = /<(dependencyManagement|build|profiles)>[^]*?<\/\1>|<dependencies>|<\/project>/g;
    const match = [...text.matchAll(place)].find(([, section]) => !section);
    const isList = match?.[0] === "<dependencies>";
    const at = (match?.index ?? 0) + (isList ? match[0].length : 0);
    job.write(
      path,
      text.slice(0, at) +
        (isList ? `\n    ${entry}` : `  <dependencies>\n    ${entry}\n  </dependencies>\n`) +
        text.slice(at),
    );
    return [];
  },
  sync: async () => ({}),
  refusal: () => undefined,
};
