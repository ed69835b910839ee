import { homedir } from "node:os";
import { basename, join } from "node:path";
import { realPath } from "../../../services/workspace/places.ts";
import { IS_MAC } from "../../../services/platform.ts";
import type { Language } from "../../language.ts";
import { checkIn } from "../../steps.ts";
import { components, GRADLE_SCRIPTS } from "./components.ts";
import { gradleTestSettings } from "./gradle-script.ts";
import { grammar } from "./grammar.ts";
import { installer } from "./installer.ts";
import { distributions, QUICK_START } from "./launchers.ts";
import { outdated, OUTPUT } from "./output.ts";
import { pomTestSettings } from "./pom.ts";
import { gradle, maven } from "./runners.ts";
import { globalSettings, localRepository } from "./settings.ts";

const MANIFEST = /(^|\/)(pom\.xml|(build|settings)\.gradle(\.kts)?|libs\.versions\.toml)$/;

export const java: Language = {
  name: "java",
  role(path) {
    if (path.endsWith(".java")) return /(^|\/)src\/(\w+Test|testFixtures)\//.test(path) ? "test" : "source";
    return MANIFEST.test(path) ? "manifest" : basename(path) === "gradle.lockfile" ? "lock" : undefined;
  },
  grammar: (path) => (path.endsWith(".java") ? grammar : undefined),
  testSettings(path, text) {
    if (/(^|\/)(junit-platform\.properties|testng\.xml|\.mvn\/[^/]+)$/.test(path))
      return { fixed: { "how tests are run": text } };
    if (/\.gradle(\.kts)?$/.test(path)) return gradleTestSettings(text);
    return basename(path) === "pom.xml" ? pomTestSettings(text) : undefined;
  },
  components,
  async infer(path, component) {
    if (!maven.takes(path)) return undefined;
    const isGradle = !component.has("pom.xml") && GRADLE_SCRIPTS.some((name) => component.has(name));
    return isGradle ? checkIn(".", "gradle", "gradle test") : checkIn(".", "maven", "mvn test");
  },
  guide: async () => maven.guide,
  runners: [maven, gradle],
  toolchain: {
    identify: "java --version | head -1; command -v mvn; command -v gradle",
    variables: /^(JAVA_HOME|MAVEN_HOME)$/,
    folders: () => [
      process.env.JAVA_HOME ?? "",
      join(homedir(), "Library/Java"),
      distributions("mvn"),
      distributions("gradle"),
    ],
    caches: () => [localRepository()],
    files: () => ({
      ...Object.fromEntries(globalSettings().map((path) => [path, "<settings/>"])),
      [join(realPath(homedir()), ".mavenrc")]: QUICK_START,
    }),
    keeps: { cache: ["gradle/caches", "gradle/native"], tree: OUTPUT, outdated, goesByTime: true },
    env: ({ cache }) => ({
      GRADLE_USER_HOME: join(cache, "gradle"),
      // An open port of macOS's sandbox is not open to an IPv4 address in IPv6's form.
      ...(IS_MAC && { JAVA_TOOL_OPTIONS: "-Djava.net.preferIPv4Stack=true" }),
    }),
  },
  installer,
};
