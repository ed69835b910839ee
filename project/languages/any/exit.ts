import { parseJunit, withJunitFiles } from "../../junit.ts";
import type { Runner } from "../../runner.ts";
import { parseTap } from "./tap.ts";

const LOG = '"$TERCET_OUT/make"';

/** make stops at the first red line, which would hide the suites after it. So a red run is made again, to its end. */
function throughErrors(command: string): string {
  return /^g?make( [\w=./-]+)*$/.test(command)
    ? `if ${command} >${LOG} 2>&1; then cat ${LOG}; else code=$?; ${command} -i; exit $code; fi`
    : command;
}

/** A command of no known runner. Its exit code is its result, beside any TAP that it prints and JUnit XML that it writes. */
export const exit: Runner = {
  name: "exit",
  guide: "Add to the project's own tests, in their style, so that its test command runs yours",
  starts: () => false,
  takes: () => false,
  line: (command) => withJunitFiles(throughErrors(command)),
  parse: ({ reports, output }) => [
    ...parseTap(output),
    ...parseJunit(reports, ({ classname, name }) => ({
      name: classname && classname !== name ? `${classname} > ${name}` : name,
    })),
  ],
};
