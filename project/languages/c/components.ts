import { basename } from "node:path";
import { isInside } from "../../../services/workspace/paths.ts";
import type { Component } from "../../../state/project.ts";
import { checkIn } from "../../steps.ts";
import { foldersWith, type ProjectView } from "../../view.ts";
import { CORES, commandFor, hasTests, optionalParts } from "./cmake.ts";

const TEST_NAME = /^(tests?([-_.][\w.-]+)?|[\w.-]*tests?)\.(c|cc|cpp|cxx)$/i;
const PLAIN_WORD = /(^|[\W_])(at|con|de|fas|grea|la|pro|shor|smar)tests?\./i;
/** Builds that a project may keep beside another, so they count only for a user who has their program. */
const OTHER_BUILDS = [
  {
    top: "meson.build",
    lists: "meson.build",
    declares: /^\s*test\s*\(/m,
    program: "meson",
    command: "meson setup .meson && meson test -C .meson --print-errorlogs",
  },
  {
    top: "configure.ac",
    lists: "Makefile.am",
    declares: /^\s*(TESTS *\+?=|check-local:)/m,
    program: "autoreconf",
    command: `autoreconf -i && ./configure --quiet && VERBOSE=1 make -k -j${CORES} check`,
  },
];

export function isTestFile(path: string): boolean {
  return TEST_NAME.test(basename(path)) && !PLAIN_WORD.test(basename(path));
}

function outermost(project: ProjectView, name: string): string[] {
  const dirs = foldersWith(project, name);
  return dirs.filter((dir) => !dirs.some((other) => other !== dir && isInside(other, dir)));
}

export async function components(project: ProjectView): Promise<Component[]> {
  const checks = await Array.fromAsync(
    outermost(project, "CMakeLists.txt").filter((dir) => hasTests(project.within(dir))),
    async (dir) =>
      checkIn(dir, "ctest", commandFor(project.within(dir), await optionalParts(project.within(dir)))),
  );
  for (const { top, lists, declares, program, command } of OTHER_BUILDS) {
    for (const dir of outermost(project, top).filter((it) => !checks.some(({ dir = "." }) => dir === it))) {
      const folder = project.within(dir);
      const isTested = folder.files.some(
        (path) => basename(path) === lists && declares.test(folder.text(path)),
      );
      if (isTested && (await folder.ask(`${program} --version`))) checks.push(checkIn(dir, "exit", command));
    }
  }
  return checks.map((check) => ({ dir: check.dir ?? ".", language: "c", checks: [check] }));
}
