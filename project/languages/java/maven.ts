import { basename } from "node:path";
import { shellWords } from "../../../services/process.ts";
import { parseJunit } from "../../junit.ts";
import { REPORT, type Runner } from "../../runner.ts";

const FLAGS =
  '-B -q -o -Dmaven.repo.local="$MAVEN_REPOSITORY" -Dmaven.test.failure.ignore -Dsurefire.failIfNoSpecifiedTests=false';
const REPORTS = "find . -path '*/surefire-reports/TEST-*.xml'";

export const maven: Runner = {
  name: "maven",
  takes: (path) => /(^|\/)src\/test\/java\/.*(Test[^/]*|Tests?)\.java$/.test(path),
  guide: "Java: the JUnit version in pom.xml, *Test.java under src/test/java",
  starts: ([program]) => program === "mvn",
  line(command, files) {
    const only = files
      ? shellWords([`-Dtest=${files.map((path) => basename(path, ".java")).join(",")}`])
      : "";
    return `${REPORTS} -delete; ${command} ${FLAGS} ${only}; code=$?; ${REPORTS} -exec cat {} + >${REPORT}; exit $code`;
  },
  parse: ({ reports }) => parseJunit(reports, ({ classname, name }) => ({ group: classname, name })),
};
