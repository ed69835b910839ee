import { homedir } from "node:os";
import { basename, join } from "node:path";
import type { Language } from "../../language.ts";
import { checkIn } from "../../steps.ts";
import { foldersWith } from "../../view.ts";
import { grammar } from "./grammar.ts";
import { installer } from "./installer.ts";
import { maven } from "./maven.ts";

export const java: Language = {
  name: "java",
  role: (path) => (path.endsWith(".java") ? "source" : basename(path) === "pom.xml" ? "manifest" : undefined),
  grammar: (path) => (path.endsWith(".java") ? grammar : undefined),
  testSettings(path, text) {
    if (/(^|\/)(junit-platform\.properties|\.mvn\/.+)$/.test(path))
      return { fixed: { "how tests are run": text } };
    if (basename(path) !== "pom.xml") return undefined;
    return {
      fixed: {
        "the test settings": text.match(
          /<artifactId>maven-surefire-plugin[^]*?<\/plugin>|<(skipTests|maven\.test\.\w+|testSourceDirectory)>.*/g,
        ),
      },
    };
  },
  components: async (project) =>
    foldersWith(project, "pom.xml")
      .slice(0, 1)
      .map((dir) => ({ dir, language: "java", checks: [checkIn(dir, "maven", "mvn test")] })),
  infer: async (path) => (maven.takes(path) ? checkIn(".", "maven", "mvn test") : undefined),
  guide: async () => maven.guide,
  runners: [maven],
  toolchain: {
    identify: "java --version | head -1; command -v mvn",
    variables: /^(JAVA_HOME|MAVEN_HOME)$/,
    folders: () => [process.env.JAVA_HOME ?? ""],
    caches: () => [join(homedir(), ".m2/repository")],
    env: () => ({ MAVEN_REPOSITORY: join(homedir(), ".m2/repository") }),
  },
  installer,
};
