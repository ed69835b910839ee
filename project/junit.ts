import { XMLParser } from "fast-xml-parser";
import type { Reported } from "./runner.ts";

type Detail = string | { message?: string; "#text"?: string };

export interface TestCase {
  name: string;
  classname?: string;
  file?: string;
  failure?: Detail[];
  error?: Detail[];
  skipped?: Detail[];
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

export function parseJunit(
  reports: string[],
  identify: (test: TestCase) => Pick<Reported, "file" | "group" | "name">,
): Reported[] {
  return reports
    .flatMap((report) => casesOf(parser.parse(report)))
    .map((test): Reported => {
      const [detail] = test.failure ?? test.error ?? test.skipped ?? [];
      const message = typeof detail === "object" ? (detail["#text"] ?? detail.message) : detail;
      const failed = test.classname ? "fail" : "error";
      return {
        ...identify(test),
        status: test.failure || test.error ? failed : test.skipped ? "skip" : "pass",
        message,
      };
    });
}
