import { globSync, mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { IS_MAC } from "../../../services/platform.ts";
import { shellWords } from "../../../services/process.ts";
import type { ProjectView } from "../../view.ts";
import { gradleHome, localRepository } from "./settings.ts";

export type Program = "mvn" | "gradle";

const WRAPPERS: Record<Program, string> = {
  mvn: ".mvn/wrapper/maven-wrapper.properties",
  gradle: "gradle/wrapper/gradle-wrapper.properties",
};

export function distributions(program: Program): string {
  const mavenHome = process.env.MAVEN_USER_HOME ?? join(homedir(), ".m2");
  return join(program === "mvn" ? mavenHome : gradleHome(), "wrapper/dists");
}

/** The program that a folder's wrapper would start, if the user already has it. None is ever downloaded. */
export function wrapped(program: Program, folder: ProjectView): string | undefined {
  const [, name] =
    /^distributionUrl\s*=.*\/(\w[\w.-]*?)(-bin|-all)?\.(zip|tar\.gz)\s*$/m.exec(
      folder.text(WRAPPERS[program]),
    ) ?? [];
  const cwd = distributions(program);
  const [found] = name ? globSync(`${name}{,-bin,-all}/*/{,*/}bin/${program}`, { cwd }) : [];
  return found && join(cwd, found);
}

/** A build's own JVM ends before the optimising compiler pays. Without that compiler javac needs more stack. */
const QUICK = "-XX:TieredStopAtLevel=1 -Xss16m";
const IS_SMALL = `find . -name '*.java' -o -name '*.kt' -o -name '*.scala' | awk '!/java$/ || NR > 2000 { exit 1 }'`;

/** A `.mavenrc`. Tests get neither flag: they run in another JVM, unless a POM says otherwise, and it is not exported. */
export const QUICK_START = `[ -e .mvn/jvm.config ] || echo "$* $MAVEN_ARGS" | grep -qE 'fork|exec:' ||
  grep -rqsE --include=pom.xml --include=maven.config 'fork(Count|Mode)|exec-maven' . ||
  ! ${IS_SMALL} || MAVEN_OPTS="${QUICK} $MAVEN_OPTS"
`;

/** Gradle takes one set of flags, so these go before the project's, or before its defaults. */
const QUICK_GRADLE = `own=$(grep -s '^[^#]*org.gradle.jvmargs' gradle.properties)
case "$own $* $GRADLE_OPTS" in *\\\\*|*Xss*|*-Dorg.gradle.jvmargs*) ;; *)
  own=$(echo "$own" | sed 's/^[^=:]*[=:]//' | tr -d '\\r')
  if { [ "$PWD" = "$TERCET_TOP" ] || ls settings.gradle* >/dev/null 2>&1; } && ${IS_SMALL}; then
    set -- "-Dorg.gradle.jvmargs=${QUICK} \${own:--Xmx512m -XX:MaxMetaspaceSize=384m}" "$@"
  fi
esac
`;

const mavenSettings = (url: string): string => `<settings>
  <localRepository>\${env.XDG_CACHE_HOME}/maven</localRepository>
  <mirrors><mirror><id>tercet</id><mirrorOf>external:*</mirrorOf><url>${url}/libraries</url></mirror></mirrors>
</settings>`;

/** The runner sets `tercet.tests`, to the classes that it wants. Any other command runs tests as the project does. */
const gradleInit = (url: string): string => `
def redirect = { repositories ->
  repositories.withType(MavenArtifactRepository).configureEach { repository ->
    if (repository.url?.scheme == 'file') return
    repository.url = '${url}/' + (repository.url?.host == 'plugins.gradle.org' ? 'plugins' : 'libraries')
    repository.allowInsecureProtocol = true
  }
}
beforeSettings { settings ->
  redirect(settings.buildscript.repositories)
  settings.pluginManagement.repositories.gradlePluginPortal()
  redirect(settings.pluginManagement.repositories)
}
settingsEvaluated { redirect(it.dependencyResolutionManagement.repositories) }
allprojects { project ->
  redirect(project.buildscript.repositories)
  project.afterEvaluate { redirect(project.repositories) }
  // Only since Gradle 9, which may be standing in for an older wrapper, is it an error to find no test.
  project.tasks.withType(Test).configureEach {
    if (it.hasProperty('failOnNoDiscoveredTests')) it.failOnNoDiscoveredTests = false
  }
}
def wanted = System.getProperty('tercet.tests')
if (wanted != null) gradle.taskGraph.whenReady { graph ->
  graph.allTasks.findAll { it instanceof Test }.each { task ->
    task.ignoreFailures = true
    task.failFast = false
    task.outputs.doNotCacheIf('a rerun must run') { true }
    task.reports.junitXml.required.set(true)
    task.filter.failOnNoMatchingTests = false
    wanted.tokenize(',').each { task.filter.includeTestsMatching(it) }
  }
}`;

/** Writes the `mvn` and `gradle` that commands get, whose only repository is `url`. Gives the folder that they are in. */
export function writeLaunchers(folder: string, url: string, project: ProjectView): string {
  const [bin, settings, init] = [
    join(folder, "bin"),
    join(folder, "settings.xml"),
    join(folder, "init.gradle"),
  ];
  mkdirSync(bin);
  writeFileSync(settings, mavenSettings(url));
  writeFileSync(init, gradleInit(url));
  // macOS's sandbox cannot empty Maven's own settings file, which may hold passwords, and so closes it.
  const global = IS_MAC ? ["--global-settings", settings] : [];
  const flags: Record<Program, string[]> = {
    mvn: [...global, "--settings", settings, `-Dmaven.repo.local.tail=${localRepository()}`],
    gradle: ["--init-script", init, "--no-daemon"],
  };
  for (const program of ["mvn", "gradle"] as const) {
    const dirs = project.files
      .filter((path) => `/${path}`.endsWith(`/${WRAPPERS[program]}`))
      .map((path) => path.slice(0, -WRAPPERS[program].length))
      .sort((a, b) => b.length - a.length);
    const cases = dirs.flatMap((dir) => {
      const own = wrapped(program, project.within(join(dir, ".")));
      return own ? `  "$TERCET_TOP"${shellWords([`/${dir}`])}*) program=${shellWords([own])} ;;\n` : [];
    });
    const script = `#!/bin/sh
bin=${shellWords([bin])}
case "$PWD/" in
${cases.join("")}  *) program=$(PATH=\${PATH#*"$bin":}; command -v ${program}) ;;
esac
[ -n "$program" ] || { echo "${program}: not found. Install it, or run the project's wrapper once." >&2; exit 127; }
${program === "gradle" ? QUICK_GRADLE : ""}exec "$program" ${shellWords(flags[program])} "$@"
`;
    writeFileSync(join(bin, program), script, { mode: 0o755 });
  }
  return bin;
}
