import { join } from "node:path";
import { isTestPath } from "../project/files.ts";
import { removeFolder } from "../services/workspace/copy.ts";
import { KEY } from "../test/support/model-server.ts";
import {
  type Case,
  type Files,
  filesOf,
  findFault,
  git,
  modelFor,
  readCases,
  requirementOf,
  withFault,
} from "./commits.ts";
import { markdownTable, median, Workbench } from "./harness.ts";
import type { Flags } from "./main.ts";
import { TERCET, timed, type Timing } from "./timing.ts";

const BRANCH = "tercet-bench";
const SLOW_S = 5;

interface Measure extends Pick<Timing, "seconds" | "cpu"> {
  status: string;
}

const ARMS = {
  first: "First run",
  later: "Later run",
  check: "`check --no-model`",
  untrue: "Failed: a new test",
  broken: "Failed: a fault",
};
type Row = Partial<Record<keyof typeof ARMS | "suite", Measure>>;

/** The second of two runs of the project's own command, with Go's stored test results left aside. */
async function warmSuite({ dir, test }: Case): Promise<Measure> {
  const run = (): Promise<Timing> =>
    timed(["sh", "-c", test], { cwd: dir, env: { ...process.env, CI: "true", GOFLAGS: "-count=1" } });
  await run();
  const { seconds, cpu } = await run();
  return { status: "pass", seconds, cpu };
}

/** A run in which the coder makes `files`. A failed iteration is timed from the coder's last request. */
async function measure(given: Case, home: string, files?: Files): Promise<Measure> {
  const model = await modelFor(given, files ?? new Map());
  const command = files
    ? ["run", requirementOf(given), "--branch", BRANCH, "--max-iterations", "1"]
    : ["check", "--no-model", "--base", `HEAD..${given.commit}`];
  const env = { ...process.env, TERCET_HOME: home, DEEPSEEK_BASE_URL: model.url, DEEPSEEK_API_KEY: KEY };
  try {
    const { startedAt, seconds, cpu, stdout } = await timed(
      [process.execPath, TERCET, ...command, "--dir", given.dir, "--json"],
      { cwd: join(home, ".."), env },
      "any",
    );
    const { status } = JSON.parse(stdout);
    const before = status === "fail" && files ? (model.of("coder").at(-1)!.at - startedAt) / 1000 : 0;
    return { status, seconds: seconds - before, cpu };
  } finally {
    model.close();
    git(given, "update-ref", "-d", `refs/heads/${BRANCH}`);
  }
}

async function rowFor(bench: Workbench, given: Case, fault: ReturnType<typeof findFault>): Promise<Row> {
  const home = join(bench.folder, `home-${given.id}`);
  await removeFolder(home);
  const files = filesOf(given);
  // The commit's tests, on code that has gained only a blank line.
  const untrue = (): Files =>
    new Map(
      [...files].map(([path, bytes]) => [
        path,
        isTestPath(path) ? bytes : Buffer.from(`${git(given, "show", `HEAD:${path}`).toString()}\n`),
      ]),
    );
  const isAdded = git(given, "diff", "--diff-filter=A", "--name-only", "HEAD", given.commit).length > 0;
  return {
    suite: await warmSuite(given),
    first: await measure(given, home, files),
    later: await measure(given, home, files),
    check: await measure(given, home),
    untrue: given.kind === "refactor" || isAdded ? undefined : await measure(given, home, untrue()),
    broken: fault ? await measure(given, home, withFault(given, fault)) : undefined,
  };
}

/** Times real commits through the command, against one warm run of each project's suite. */
export default async function speed(flags: Flags): Promise<void> {
  const bench = await Workbench.open({ ...flags, concurrency: "1" }, "speed");
  const cases = readCases(flags);
  const faults = await bench.rows("faults", cases, async (given) => findFault(given));
  const rows = await bench.rows("speed", cases, (given) =>
    rowFor(bench, given, faults[cases.indexOf(given)]!),
  );
  const arms = Object.keys(ARMS) as (keyof typeof ARMS)[];
  const ratio = (row: Row, arm: keyof Row, of: "seconds" | "cpu" = "seconds"): number =>
    (row[arm]?.[of] ?? NaN) / row.suite![of];
  const cell = (row: Row, arm: keyof Row): string =>
    row[arm] ? `${ratio(row, arm).toFixed(2)}× ${row[arm].status}` : "";
  const slow = rows.filter(({ suite }) => suite!.seconds > SLOW_S);
  const medians = (some: (keyof Row)[], of: "seconds" | "cpu"): string[] =>
    some.map((arm) => `${median(slow.map((row) => ratio(row, arm, of)).filter(Boolean)).toFixed(2)}×`);
  console.log(
    markdownTable([
      ["Repository", "Suite, s", ...Object.values(ARMS)],
      ...rows.map((row, at) => [
        cases[at]!.name,
        row.suite!.seconds.toFixed(1),
        ...arms.map((arm) => cell(row, arm)),
      ]),
      [`Median of those over ${SLOW_S} s`, "", ...medians(arms, "seconds")],
      ["The same, in CPU", "", ...medians(["first", "later", "check"], "cpu"), "", ""],
    ]),
  );
}
