/** "error" is a file or package that could not load, or a runner that died: no test ran there. */
export type TestStatus = "pass" | "fail" | "skip" | "error";

export interface TestResult {
  /** `file::name`, or a file, a package or a command alone. Ids are compared whole, never by a part of their text. */
  id: string;
  /** From the project's top, if the runner tells. */
  file?: string;
  status: TestStatus;
  message?: string;
  /** How long it took, if the runner tells. */
  ms?: number;
  /** For a command that goes by exit code, or a test of several cases: each complaint, without line numbers. */
  findings?: string[];
}

export type Results = Map<string, TestResult>;

/** The parts of an id. `holder` is a file, a package or a class; `names` go from a test's suite down to the test. */
export interface TestRef {
  holder: string;
  names: string[];
}

export function idOf(holder: string, name?: string): string {
  return name === undefined ? holder : `${holder}::${name}`;
}

export function refOf(id: string): TestRef {
  const [holder = "", ...rest] = id.split("::");
  return { holder, names: rest.flatMap((name) => name.split(" > ")) };
}

export function isTest(id: string): boolean {
  return refOf(id).names.length > 0;
}

/** The name that a test has in its source: without its suites, its parameters, and the number that tells twins apart. */
export function declaredName(id: string): string {
  const name = (refOf(id).names.at(-1) ?? "").replace(/ #\d+$/, "");
  return /^\w+(?=[[(/]| \(.*\)$)/.exec(name)?.[0] ?? name;
}

/** Where two checks run the same test, a red result stands. */
export function byId(results: TestResult[]): Results {
  return new Map([...results, ...results.filter(isRed)].map((result) => [result.id, result]));
}

export function passes(results: Results, id: string): boolean {
  return results.get(id)?.status === "pass";
}

export function isRed(result: TestResult | undefined): boolean {
  return result?.status === "fail" || result?.status === "error";
}

export function passing(results: Results): string[] {
  return [...results.keys()].filter((id) => passes(results, id));
}

/** The tests among `ids` that a model or a person means by `words`: an id, whole parts of one, or else a file. */
export function testsNamed(words: string, ids: string[]): string[] {
  const partsOf = (id: string): string[] => id.split(/::| > /).map((part) => part.trim());
  const wanted = partsOf(words.trim().replace(/^\.\//, ""));
  const endsWith = (parts: string[]): boolean =>
    wanted.every((part, index) => parts.at(index - wanted.length) === part);
  const readings: ((id: string) => boolean)[] = [
    (id) => endsWith(partsOf(id)),
    (id) => isTest(id) && endsWith([...partsOf(id).slice(0, -1), declaredName(id)]),
    (id) => wanted.every((part, index) => partsOf(id)[index] === part),
    // A file that could not load stands for the tests in it.
    (id) => !isTest(id) && id === wanted[0],
    (id) =>
      [refOf(id).holder, refOf(id).holder.replace(/\.\w+$/, "")].some((path) =>
        `/${path}`.endsWith(`/${words}`),
      ),
    // Mocha joins a suite's name and a test's with a space, and models leave out a class between a file and its test.
    (id) =>
      id.endsWith(` ${words}`) || (partsOf(id)[0] === wanted[0] && partsOf(id).at(-1) === wanted.at(-1)),
  ];
  return readings.map((fits) => ids.filter(fits)).find((found) => found.length) ?? [];
}
