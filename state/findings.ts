import { type Evidence, type Failure, type Place, UNCHANGED_BEHAVIOUR, type Waiver } from "./evidence.ts";
import type { Outcome } from "./graph-state.ts";
import { gistOf } from "./result.ts";
import { objectionsOf } from "./review.ts";
import { isTest, testsNamed } from "./tests.ts";
import { type Case, isConfirmed } from "./verdict.ts";

const MAX_OUTPUT_LINES = 25;
const LEVELS = ["error", "warning", "notice"] as const;

/** One thing that a check has to tell the author of a change. */
export interface Finding extends Place {
  /** An error makes it FAIL, and a warning leaves it unverified. */
  level: (typeof LEVELS)[number];
  kind:
    | "regression"
    | "failing-test"
    | "weakened-test"
    | "changed-test"
    | "no-witness"
    | "not-executed"
    | "not-run"
    | "review";
  /** What is wrong, and what to do. */
  message: string;
  /** What the failing test printed. */
  output?: string;
  test?: string;
}

export interface CheckCase extends Case {
  evidence: Evidence;
  /** The files of the change. */
  files: string[];
  /** Whether the tests with which the reviewer backed its findings were run, and pass. */
  isRefuted?: boolean;
}

export function describeFinding({ file, line, message, output, command }: Finding): string {
  const details = [output, command && `$ ${command}`].filter(Boolean).join("\n");
  const place = file && (line || !message.startsWith(file)) ? `${file}${line ? `:${line}` : ""}: ` : "";
  return place + message + (details && `\n${details.replace(/^/gm, "    ")}`);
}

function shortened(output: string): string {
  const lines = output.trim().split("\n");
  const half = MAX_OUTPUT_LINES >> 1;
  return (
    lines.length > MAX_OUTPUT_LINES ? [...lines.slice(0, half), "[…]", ...lines.slice(-half)] : lines
  ).join("\n");
}

function ofFailure({ id, kind, message, place }: Failure, { reviews }: CheckCase): Finding {
  const finding = (level: Finding["level"], name: Finding["kind"], words: string): Finding => ({
    level,
    kind: name,
    message: `${id} ${words}`,
    output: shortened(message),
    ...place,
    ...(place?.command && { test: id }),
  });
  if (kind === "regression") return finding("error", "regression", "is broken by the change.");
  if (kind === "skipped") return finding("error", "weakened-test", "is now skipped. Have it run again.");
  if (kind === "weakened")
    return finding(
      "error",
      "weakened-test",
      "was weakened or removed, and its original fails on the new code. Put it back to see that, or have it assert the new behaviour.",
    );
  if (kind !== "acceptance") return finding("error", "failing-test", "fails.");
  // A test that was written blind convicts only once a reviewer has let it stand.
  const ruling = reviews.reviewer?.wrong_tests.find(({ name }) => testsNamed(name, [id]).length);
  if (ruling) return finding("warning", "failing-test", `fails, but may be wrong. ${ruling.reason}`.trim());
  return reviews.reviewer
    ? finding("error", "failing-test", "fails. It was written from the requirement.")
    : finding("warning", "failing-test", "fails. It was written from the requirement, and is not reviewed.");
}

function ofWaiver(waiver: Waiver, { reviews, requirement }: CheckCase): Finding {
  const { name, why, kind, place } = waiver;
  const level = isConfirmed(waiver, reviews.reviewer, requirement) ? "notice" : "warning";
  const finding = (named: Finding["kind"], fact: string, advice: string): Finding => ({
    level,
    kind: named,
    message:
      `${fact.replace(/\.$/, "")}. ${level === "notice" ? "The reviewer confirmed it." : advice}`.trim(),
    ...place,
  });
  if (kind === "not-run") return finding("not-run", `${name} ${why}`, "");
  if (kind === "not-shown")
    return finding(place ? "not-executed" : "no-witness", `${name} ${why}`, "Add a test for it.");
  if (name === UNCHANGED_BEHAVIOUR)
    return finding(
      "no-witness",
      "No test fails without the change",
      "Add one that does. If it is only a refactoring, say so in the requirement or the commit message.",
    );
  if (!reviews.reviewer)
    return finding("changed-test", `The diff ${why}`, "Undo that, or make sure that it is meant.");
  const refused = finding("changed-test", `The diff ${why}`, "The requirement does not call for that.");
  return level === "notice" ? refused : { ...refused, level: "error" };
}

/** The first file of the change that a reviewer's words name, with its line if they give one. */
function placeIn(message: string, files: string[]): Place {
  const named = Array.from(
    message.matchAll(/([\w./@-]*\w)(?:(?::|,? lines? )(\d+))?/g),
    ([, word, line]) => ({
      file: files.find((path) => `/${path}`.endsWith(`/${word}`)),
      ...(line && { line: Number(line) }),
    }),
  );
  return named.find(({ file }) => file) ?? {};
}

/** All that stands against a change, or is not shown, the gravest first. */
export function findingsOf(judged: CheckCase): Finding[] {
  const { evidence, reviews, files, isRefuted } = judged;
  const { failures, waivers, unproven, idle = [], lines } = evidence;
  const said = (level: Finding["level"], message: string): Finding => ({
    level,
    kind: "review",
    message,
    ...placeIn(message, files),
  });
  // A FAIL for tests that the reviewer itself doubts is no objection of its own.
  const remarks = Object.values(reviews).flatMap((review) => {
    const objections = failures.length && !review.findings.length ? [] : objectionsOf(review);
    const advice = review.verdict === "PASS" || review.findings.some(({ blocking }) => blocking);
    return [
      ...objections.map((message) =>
        isRefuted && review.findings.some((it) => it.test && it.message === message)
          ? said("warning", `${message}\nBut the reviewer's test of this passes.`)
          : said("error", message),
      ),
      ...review.findings.flatMap(({ blocking, message }) =>
        advice && !blocking ? said("notice", message) : [],
      ),
    ];
  });
  const all: Finding[] = [
    ...failures.map((failure) => ofFailure(failure, judged)),
    ...remarks,
    ...idle.map(({ id, place }): Finding => ({
      level: waivers.some(({ name }) => name === UNCHANGED_BEHAVIOUR) || unproven ? "warning" : "notice",
      kind: "no-witness",
      message: `${id} passes without the change too, so it does not show that the change works.`,
      ...place,
      ...(isTest(id) && { test: id }),
    })),
    ...waivers.map((waiver) => ofWaiver(waiver, judged)),
    ...(unproven
      ? [{ level: "warning", kind: "no-witness", message: `${unproven.replace(/\.$/, "")}.` } as const]
      : []),
  ];
  const unrun = (failures.length ? [] : (lines?.notExecuted ?? []))
    .filter(
      ({ file, from }) => !all.some((it) => it.file === file && it.line! <= from && from <= it.endLine!),
    )
    .map(({ file, from, to }): Finding => ({
      level: "notice",
      kind: "not-executed",
      message: `No test runs ${to > from ? "these lines" : "this line"}.`,
      file,
      line: from,
      endLine: to,
    }));
  return [...all, ...unrun].sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level));
}

function shownBy({ kind, witnesses, fault }: Evidence): string {
  const count = witnesses.length;
  if (kind === "docs") return "No code changed";
  if (kind === "upgrade") return "They ran on the new packages";
  if (kind === "tests") return fault ? "The new tests catch a planted fault" : "Only tests changed";
  if (!count) return "They run the changed code, and see no difference";
  return count === 1 ? `${witnesses[0]} fails without the change` : "Some fail without the change";
}

/** The one verdict of a check. */
export function outcomeOf(findings: Finding[], evidence: Evidence): Outcome {
  const [first, ...rest] = findings.filter(({ level }) => level !== "notice");
  if (!first) {
    const { passed, oldFailures } = evidence;
    const old = oldFailures.length ? ` Failing before and still: ${oldFailures.join(", ")}.` : "";
    const message = `${passed} ${passed === 1 ? "check passes" : "checks pass"}. ${shownBy(evidence)}.${old}`;
    return { status: "pass", message };
  }
  const gist = gistOf(first.message);
  const where = first.file && !gist.includes(first.file) ? `${first.file}: ` : "";
  const more = rest.length ? ` (And ${rest.length} more ${rest.length > 1 ? "findings" : "finding"}.)` : "";
  return { status: first.level === "error" ? "fail" : "unverified", message: where + gist + more };
}
