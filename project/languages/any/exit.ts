import { basename, extname } from "node:path";
import { shellWords } from "../../../services/process.ts";
import { parseJunit, withJunitFiles } from "../../junit.ts";
import type { Runner } from "../../runner.ts";
import type { ProjectView } from "../../view.ts";
import { parseTap } from "./tap.ts";

export const MAKEFILES = ["GNUmakefile", "makefile", "Makefile"];
const LOG = '"$TERCET_OUT/make"';
const MAX_OUTPUTS = 1000;

/** make stops at the first red line, which would hide the suites after it. So a red run is made again, to its end. */
function throughErrors(command: string): string {
  return /^g?make( [\w=./-]+)*$/.test(command)
    ? `if ${command} >${LOG} 2>&1; then cat ${LOG}; else code=$?; ${command} -i; exit $code; fi`
    : command;
}

/** A tree keeps no times, so make would take build output that git does not ignore for new, and test that. */
function ageOutputs(project: ProjectView): string {
  const rules = MAKEFILES.map((name) => project.text(name)).join();
  const isProgram = (path: string): boolean =>
    !extname(path) &&
    (rules.includes(basename(path)) || ["c", "cc", "cpp"].some((end) => project.has(`${path}.${end}`))) &&
    project.text(path).includes("\0");
  const outputs = project.files.filter((path) => /\.(o|a|so|dylib)$/.test(path) || isProgram(path));
  return outputs.length ? `touch -t 198001020000 -- ${shellWords(outputs.slice(0, MAX_OUTPUTS))}; ` : "";
}

/** A command of no known runner. Its exit code is its result, beside any TAP that it prints and JUnit XML that it writes. */
export const exit: Runner = {
  name: "exit",
  guide: "Add to the project's own tests, in their style, so that its test command runs yours",
  starts: () => false,
  takes: () => false,
  line: (command, _files, project) =>
    withJunitFiles((/\bg?make\b/.test(command) ? ageOutputs(project) : "") + throughErrors(command)),
  parse: ({ reports, output }) => [
    ...parseTap(output),
    ...parseJunit(reports, ({ classname, name }) => ({
      name: classname && classname !== name ? `${classname} > ${name}` : name,
    })),
  ],
};
