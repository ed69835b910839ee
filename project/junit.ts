import { XMLParser } from "fast-xml-parser";
import { REPORT, type Reported } from "./runner.ts";

type Detail = string | { message?: string; "#text"?: string };

export interface TestCase {
  name: string;
  classname?: string;
  file?: string;
  time?: string;
  status?: string;
  failure?: Detail[];
  error?: Detail[];
  skipped?: Detail[];
  "system-out"?: string[];
}

interface Suite {
  testsuites?: Suite[];
  testsuite?: Suite[];
  testcase?: TestCase[];
}

const parser = new XMLParser({
  ignoreAttributes: false,
  attributeNamePrefix: "",
  parseTagValue: false,
  htmlEntities: true,
  isArray: (_name, _path, _isLeaf, isAttribute) => !isAttribute,
});

function casesOf(suite: Suite): TestCase[] {
  return [
    ...(suite.testcase ?? []),
    ...[...(suite.testsuites ?? []), ...(suite.testsuite ?? [])].flatMap(casesOf),
  ];
}

export function parseJunit(reports: string[], identify: (test: TestCase) => Partial<Reported>): Reported[] {
  return reports
    .flatMap((report) => casesOf(parser.parse(report)))
    .map((test): Reported => {
      const [detail] = test.failure ?? test.error ?? test.skipped ?? [];
      const message = typeof detail === "object" ? (detail["#text"] ?? detail.message) : detail;
      // An error outside any class is how pytest reports a file that could not load.
      const failed = test.failure || test.classname ? "fail" : "error";
      // CTest and GoogleTest mark a disabled test by its status alone.
      const isSkipped = test.skipped ?? /^(disabled|notrun)$/.test(test.status ?? "");
      return {
        status: test.failure || test.error ? failed : isSkipped ? "skip" : "pass",
        message,
        ms: Number(test.time) * 1000 || 0,
        ...identify(test),
      };
    });
}

/** A line that runs `command`, and then reports the JUnit XML that it wrote in files that fit `pattern`. */
export function withJunitFiles(command: string, pattern: string = "*.xml"): string {
  const mark = '"$TERCET_OUT/started"';
  const skipped = "\\( -name node_modules -o -name .git -o -name .venv \\) -prune";
  const written = `-type f -path '${pattern}' -newer ${mark} -exec grep -q '<testsuite' {} \\;`;
  // The pause is for file systems whose clock moves in steps.
  return `: >${mark}; sleep 0.01; (\n${command}\n); code=$?
find . ${skipped} -o ${written} -exec cat {} + >>${REPORT} 2>/dev/null; exit $code`;
}
