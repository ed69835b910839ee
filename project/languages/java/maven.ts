import { basename } from "node:path";
import { shellWords } from "../../../services/process.ts";
import { parseJunit } from "../../junit.ts";
import { REPORT, type Runner, testCheck } from "../../runner.ts";

const FLAGS =
  '-B -q -o -Dmaven.repo.local="$MAVEN_REPOSITORY" -Dmaven.test.failure.ignore -Dsurefire.failIfNoSpecifiedTests=false';
const REPORTS = "find . -path '*/surefire-reports/TEST-*.xml'";

export const maven: Runner = {
  name: "maven",
  testFile: /(^|\/)src\/test\/java\/.*(Test[^/]*|Tests?)\.java$/,
  guide: "Java: the JUnit version in pom.xml, *Test.java under src/test/java",
  detect: async ({ files }) => (files.includes("pom.xml") ? [testCheck("maven", "mvn test")] : []),
  infer: async () => "mvn test",
  line(command, files) {
    const only = files
      ? shellWords([`-Dtest=${files.map((path) => basename(path, ".java")).join(",")}`])
      : "";
    return `${REPORTS} -delete; ${command} ${FLAGS} ${only}; code=$?; ${REPORTS} -exec cat {} + >${REPORT}; exit $code`;
  },
  parse: ({ reports }) => parseJunit(reports, ({ classname, name }) => `${classname}::${name}`),
  missing: { pattern: /in offline mode|mvn: not found/, install: "mvn test" },
};
