import { basename, extname } from "node:path";
import { shellWords } from "../../../services/process.ts";
import { parseJunit, withJunitFiles } from "../../junit.ts";
import type { Reported, Runner, RunnerOutput } from "../../runner.ts";
import { stepsOf } from "../../shell-line.ts";
import { splice } from "../../syntax.ts";
import type { ProjectView } from "../../view.ts";
import type { Program } from "./launchers.ts";

const IN_TESTS = /(^|\/)(tests?|src\/\w+Test)\/.*\.(java|kt|groovy|scala)$/;
const takes = (path: string): boolean => IN_TESTS.test(path) && /Test|Spec\./.test(basename(path));
const isProgram = (program: Program, word: string = ""): boolean =>
  [program, `${program}w`].includes(basename(word));

/** The classes in these files, nested ones too. */
function classesIn(files: string[], project: ProjectView): string[] {
  return files.flatMap((path) => {
    const [, within] = /^\s*package\s+([\w.]+)/m.exec(project.text(path)) ?? [];
    const name = [within ?? [], basename(path, extname(path))].flat().join(".");
    return [name, `${name}$*`];
  });
}

/** The launcher on the PATH takes a wrapper's place, since a wrapper would download. */
async function lineFor(program: Program, command: string, flags: string[]): Promise<string> {
  const edits = (await stepsOf(command)).flatMap(({ words: [first] }) =>
    first && isProgram(program, first.value) ? { ...first, text: shellWords([program, ...flags]) } : [],
  );
  return withJunitFiles(splice(command, edits), program === "mvn" ? "*-reports/TEST-*.xml" : "*/TEST-*.xml");
}

function parse({ reports, output, project }: RunnerOutput): Reported[] {
  const files = Map.groupBy(
    project.files.filter((path) => IN_TESTS.test(path)),
    (path) => basename(path, extname(path)),
  );
  const tests = parseJunit(reports, ({ classname = "", name }) => {
    const parts = classname.replace(/\$.*/, "").split(".");
    const found = files.get(parts.at(-1)!)?.filter((path) => `/${path}`.includes(`/${parts.join("/")}.`));
    return { group: classname, name, file: found?.length === 1 ? found[0] : undefined };
  });
  // Red tests do not fail the build here, so they must not be taken for the reason that it failed.
  const isBroken = /^\[ERROR\] Failed to execute goal|^BUILD FAILED/m.test(output);
  const isHidden = isBroken && tests.some(({ status }) => status === "fail");
  return isHidden ? [...tests, { status: "error", message: output }] : tests;
}

export const maven: Runner = {
  name: "maven",
  guide: "Java: the JUnit version in pom.xml, *Test.java under src/test/java of the module under test",
  starts: ([program, ...rest]) =>
    isProgram("mvn", program) &&
    rest.some((word) => /^((surefire:)?test|package|verify|install)$/.test(word)) &&
    !rest.some((word) => /^-D(skipTests|maven\.test\.skip)(=true)?$/.test(word)),
  takes,
  line: (command, files, project) =>
    lineFor("mvn", command, [
      "--batch-mode",
      "--quiet",
      "--fail-at-end",
      "-Dmaven.test.failure.ignore",
      ...(files
        ? [
            `-Dtest=${classesIn(files, project).join(",").replaceAll(".", "/")}`,
            "-Dsurefire.failIfNoSpecifiedTests=false",
            "-DfailIfNoTests=false",
          ]
        : []),
    ]),
  parse,
};

export const gradle: Runner = {
  name: "gradle",
  guide:
    "Java: the JUnit version in the Gradle build, *Test.java under src/test/java of the project under test",
  starts: ([program, ...rest]) =>
    isProgram("gradle", program) &&
    rest.some((word, index) => /(^|:)(test|check|build|\w+Test)$/.test(word) && rest[index - 1] !== "-x") &&
    !/(-x|--exclude-task) test\b/.test(rest.join(" ")),
  takes,
  line: (command, files = [], project) =>
    lineFor("gradle", command, [
      "--continue",
      "--console=plain",
      `-Dtercet.tests=${classesIn(files, project).join(",")}`,
    ]),
  building: { command: (command) => `${command} -x test` },
  parse,
};
