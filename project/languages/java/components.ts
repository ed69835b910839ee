import { existsSync } from "node:fs";
import { join } from "node:path";
import { isInside } from "../../../services/workspace/paths.ts";
import type { Component } from "../../../state/project.ts";
import { checkIn } from "../../steps.ts";
import { foldersWith, type ProjectView } from "../../view.ts";
import { type Program, wrapped } from "./launchers.ts";
import { inPom, modulesOf, textOf } from "./pom.ts";
import { maven } from "./runners.ts";
import { gradleHome, localRepository } from "./settings.ts";

export const GRADLE_SCRIPTS = ["build.gradle", "build.gradle.kts"];
const GRADLE_SETTINGS = ["settings.gradle", "settings.gradle.kts"];
/** A build below these is a test's input, or part of the build around it. */
const NO_BUILD = /(^|\/)(src\/(it|main|test)|buildSrc|build-logic)(\/|$)/;
const COMPILES: Record<Program, string> = { mvn: "mvn -B -q test-compile", gradle: "gradle -q testClasses" };

/** The folders that Maven is started in. */
function reactors(project: ProjectView): string[] {
  const dirs = foldersWith(project, "pom.xml").filter((dir) => !NO_BUILD.test(dir));
  const pomIn = (dir: string): string => project.text(join(dir, "pom.xml"));
  try {
    const modules = dirs.flatMap((dir) =>
      modulesOf(pomIn(dir)).map((name) => join(dir, name.replace(/[^/]*\.xml$/, ""), ".")),
    );
    const roots = dirs.filter((dir) => !modules.includes(dir));
    // An example that takes the project from a registry would not run the changed code.
    const isExample = (dir: string): boolean => {
      const around = dirs.filter(
        (other) => other !== dir && (isInside(other, dir) || modules.includes(other)),
      );
      const names = around
        .filter((other) => !isInside(dir, other))
        .flatMap((it) => inPom(pomIn(it), "artifactId"));
      return (
        roots.some((other) => other !== dir && isInside(other, dir)) &&
        inPom(pomIn(dir), "dependencies/dependency").some((it) => names.includes(textOf(it, "artifactId")))
      );
    };
    return roots.filter((dir) => !isExample(dir));
  } catch {
    // Maven will say what is wrong with a POM that does not parse.
    return dirs.slice(0, 1);
  }
}

function gradleBuilds(project: ProjectView): string[] {
  const roots = foldersWith(project, ...GRADLE_SETTINGS);
  const alone = foldersWith(project, ...GRADLE_SCRIPTS).filter(
    (dir) => !roots.some((root) => isInside(root, dir)),
  );
  return [...roots, ...alone].filter((dir) => !NO_BUILD.test(dir));
}

/** Of two builds in one folder, the one that compiles. That which the user seems to run is tried first. */
async function choose(folder: ProjectView): Promise<Program> {
  const used = (program: Program, cache: string): number =>
    (wrapped(program, folder) ? 2 : 0) + Number(existsSync(cache));
  const [first, second]: [Program, Program] =
    used("gradle", join(gradleHome(), "caches")) > used("mvn", localRepository())
      ? ["gradle", "mvn"]
      : ["mvn", "gradle"];
  for (const program of [first, second])
    if ((await folder.ask(COMPILES[program], true)) !== undefined) return program;
  return first;
}

/** Whether the tests are a program that the build starts, which leaves no report. */
function testsAreAProgram(folder: ProjectView): boolean {
  const texts = folder.files
    .filter((path) => /(^|\/)src\/test\//.test(path) && /\.(java|kt|groovy|scala)$/.test(path))
    .map((path) => folder.text(path));
  return (
    texts.some((text) => /\bvoid main\s*\(/.test(text)) &&
    !texts.some((text) => /junit|testng|spock|kotlin\.test|kotest|scalatest/.test(text))
  );
}

export function components(project: ProjectView): Promise<Component[]> {
  const [forMaven, forGradle] = [reactors(project), gradleBuilds(project)];
  const all = [...new Set([...forMaven, ...forGradle])];
  const wanted = all.filter(
    (dir) =>
      !all.some((other) => other !== dir && isInside(other, dir)) ||
      project.within(dir).files.some((path) => maven.takes(path)),
  );
  return Array.fromAsync(wanted, async (dir) => {
    const isMaven =
      forMaven.includes(dir) && (!forGradle.includes(dir) || (await choose(project.within(dir))) === "mvn");
    const [runner, command] = isMaven ? ["maven", "mvn test"] : ["gradle", "gradle test"];
    const check = checkIn(dir, testsAreAProgram(project.within(dir)) ? "exit" : runner, command);
    return { dir, language: "java", checks: [check] };
  });
}
