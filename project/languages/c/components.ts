import { basename } from "node:path";
import { isInside } from "../../../services/workspace/paths.ts";
import type { Component } from "../../../state/project.ts";
import { checkIn } from "../../steps.ts";
import { foldersWith, type ProjectView } from "../../view.ts";
import { commandFor, hasTests } from "./cmake.ts";

const TEST_NAME = /^(tests?([-_.][\w.-]+)?|[\w.-]*tests?)\.(c|cc|cpp|cxx)$/i;
const PLAIN_WORD = /(^|[\W_])(at|con|de|fas|grea|la|pro|shor|smar)tests?\./i;
/** Meson leaves JUnit XML in its build folder. */
const MESON = "meson setup .meson && meson test -C .meson --print-errorlogs";

export function isTestFile(path: string): boolean {
  return TEST_NAME.test(basename(path)) && !PLAIN_WORD.test(basename(path));
}

function outermost(project: ProjectView, name: string): string[] {
  const dirs = foldersWith(project, name);
  return dirs.filter((dir) => !dirs.some((other) => other !== dir && isInside(other, dir)));
}

/** Many projects keep a Meson build beside their own, so it counts only for a user who has Meson. */
async function hasMesonTests(folder: ProjectView): Promise<boolean> {
  const declares = (path: string): boolean =>
    basename(path) === "meson.build" && /^\s*test\s*\(/m.test(folder.text(path));
  return folder.files.some(declares) && (await folder.ask("meson --version")) !== undefined;
}

export async function components(project: ProjectView): Promise<Component[]> {
  const checks = outermost(project, "CMakeLists.txt")
    .filter((dir) => hasTests(project.within(dir)))
    .map((dir) => checkIn(dir, "ctest", commandFor(project.within(dir))));
  for (const dir of outermost(project, "meson.build"))
    if (!checks.some((check) => (check.dir ?? ".") === dir) && (await hasMesonTests(project.within(dir))))
      checks.push(checkIn(dir, "exit", MESON));
  return checks.map((check) => ({ dir: check.dir ?? ".", language: "c", checks: [check] }));
}
