import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { afterApproval, afterJudge, edgeOf } from "../../graphs/routes.ts";
import { decide, updateFor } from "../../state/decision.ts";
import { NO_EVIDENCE } from "../../state/evidence.ts";
import { Review } from "../../state/review.ts";
import { upgrade } from "../../state/upgrade.ts";
import { verdictOf } from "../../state/verdict.ts";

const SEEDED = { seed: 20270105, numRuns: 500 };
const QUOTE = "return the sum";
const review = (verdict, extra = {}) => Review.parse({ verdict, ...extra });
const evidence = (extra = {}) => ({ ...NO_EVIDENCE, tree: "new", passed: 1, witnesses: ["t::a"], ...extra });
const failure = (id, kind = "acceptance") => ({ id, kind, message: "no" });
const waiver = (kind, name = "t") => ({ name, why: "why", kind });
const judged = (extra = {}): any => ({
  requirement: "add must return the sum",
  isChanged: true,
  hasFailed: false,
  evidence: evidence(),
  reviews: { reviewer: review("PASS") },
  disputes: 0,
  ...extra,
});
const says = (extra) => ({ reviews: { reviewer: review("PASS", extra) } });
const failing = (...ids) => ({
  evidence: evidence({ failed: ids.length, failures: ids.map((id) => failure(id)) }),
});
const needing = (kind) => ({ evidence: evidence({ waivers: [waiver(kind)] }) });

describe("the verdict", () => {
  test.each([
    ["tests and review agree", {}, "pass"],
    ["a test fails", failing("t::a"), "fail"],
    ["another reviewer objects", { reviews: { reviewer: review("PASS"), security: review("FAIL") } }, "fail"],
    ["a PASS has a blocking finding", says({ findings: ["bug"] }), "fail"],
    ["a PASS has advice", says({ findings: [{ message: "nit", blocking: false }] }), "pass"],
    ["nobody reviewed", { reviews: {} }, "fail"],
    ["nothing changed", { isChanged: false }, "fail"],
    ["the tree has failed before", { hasFailed: true }, "fail"],
    ["nothing was run", { evidence: null }, "unverified"],
    ["no test is a witness", { evidence: evidence({ unproven: "No witness" }) }, "unverified"],
    ["the acceptance tests are broken", { evidence: evidence({ brokenSuite: "x" }) }, "bad-tests"],
    [
      "a failing test is ruled wrong",
      { ...failing("t::a"), ...says({ wrong_tests: [{ name: "a", quote: QUOTE }] }) },
      "bad-tests",
    ],
    [
      "the ruling's quote is invented",
      { ...failing("t::a"), ...says({ wrong_tests: [{ name: "a", quote: "never said" }] }) },
      "fail",
    ],
    [
      "the ruling names a part of a name",
      { ...failing("t::add_db"), ...says({ wrong_tests: [{ name: "add", quote: QUOTE }] }) },
      "fail",
    ],
    [
      "it is the third ruling",
      { disputes: 2, ...failing("t::a"), ...says({ wrong_tests: [{ name: "a", quote: QUOTE }] }) },
      "fail",
    ],
    ["a changed test is not confirmed", needing("changed-tests"), "fail"],
    [
      "it is confirmed with no quote",
      { ...needing("changed-tests"), ...says({ confirmed: [{ name: "t" }] }) },
      "fail",
    ],
    [
      "it is confirmed",
      { ...needing("changed-tests"), ...says({ confirmed: [{ name: "t", quote: QUOTE }] }) },
      "pass",
    ],
    [
      "a test of it is confirmed",
      { ...needing("changed-tests"), ...says({ confirmed: [{ name: "t::a", quote: QUOTE }] }) },
      "pass",
    ],
    [
      "its whole line is confirmed",
      { ...needing("changed-tests"), ...says({ confirmed: [{ name: "t: changes it", quote: QUOTE }] }) },
      "pass",
    ],
    ["a refactoring is not confirmed", needing("no-difference"), "unverified"],
    ["a test could not run", needing("not-run"), "unverified"],
    ["the reviewer clears it", { ...needing("not-run"), ...says({ confirmed: [{ name: "t" }] }) }, "pass"],
  ])("when %s", (_, extra, expected) => {
    expect(verdictOf(judged(extra)).is).toBe(expected);
  });

  const name = fc.constantFrom("t", "t::a", "a", "u");
  const ruling = fc.record({ name, quote: fc.constantFrom(QUOTE, "", "invented") });
  const anyReview = fc
    .record({
      verdict: fc.constantFrom("PASS", "PASS", "FAIL"),
      confirmed: fc.array(ruling, { maxLength: 3 }),
      wrong_tests: fc.array(ruling, { maxLength: 1 }),
    })
    .map((given) => Review.parse(given));
  const anyCase = fc
    .record({
      reviews: fc.record({ reviewer: anyReview, security: anyReview }, { requiredKeys: [] }),
      evidence: fc
        .record({
          failures: fc.subarray([failure("t::a"), failure("u::b", "regression")]),
          waivers: fc.subarray([waiver("changed-tests"), waiver("not-run", "u")]),
          unproven: fc.constantFrom(undefined, undefined, "No witness"),
        })
        .map(evidence),
    })
    .map(judged);

  test("is PASS only with no failure, no gap, every waiver named and every review PASS", async () => {
    let passes = 0;
    await fc.assert(
      fc.property(anyCase, (given) => {
        if (verdictOf(given).is !== "pass") return;
        passes++;
        expect([given.evidence.failures, given.evidence.unproven]).toEqual([[], undefined]);
        expect(Object.values<any>(given.reviews).map(({ verdict }) => verdict)).not.toContain("FAIL");
        const named = given.reviews.reviewer.confirmed.map((each) => each.name.split("::")[0]);
        for (const each of given.evidence.waivers) expect(named).toContain(each.name);
      }),
      SEEDED,
    );
    expect(passes).toBeGreaterThan(0);
  });

  test("is never made PASS by what a second reviewer says", async () => {
    await fc.assert(
      fc.property(anyCase, anyReview, (given, extra) => {
        if (verdictOf({ ...given, reviews: { ...given.reviews, extra } }).is === "pass")
          expect(verdictOf(given).is).toBe("pass");
      }),
      SEEDED,
    );
  });
});

describe("the decision", () => {
  const FAIL = { is: "fail", objections: ["t::a fails"], waived: [] } as any;
  const attempts = (extra = {}): any => ({
    base: "old",
    candidate: "new",
    ...failing("t::a"),
    drafts: { coder: { tree: "new" } },
    iteration: 0,
    seen: [],
    stall: { failures: "", count: 0 },
    best: null,
    suite: { tree: "old", files: [], repairs: 0, disputes: 0 },
    ...extra,
  });
  const LIMITS = { maxIterations: 5, canEscalate: false };

  test.each([
    ["a pass", { is: "pass", waived: [] }, {}, "PASS", "deliver"],
    ["a gap", { is: "unverified", gap: "x", waived: [] }, {}, "STOP", "deliver"],
    ["broken tests", { is: "bad-tests", why: "x", ruled: [] }, {}, "BAD_TESTS", "mend"],
    ["a first failure", FAIL, {}, "FAIL", "code"],
    ["a failure with no draft at all", FAIL, { drafts: {} }, "FAIL", "code"],
    ["the same failure twice", FAIL, { stall: { failures: "t::a", count: 0 } }, "FAIL", "restart"],
    ["the same failure three times", FAIL, { stall: { failures: "t::a", count: 1 } }, "REPLAN", "plan"],
    ["the same tree twice", FAIL, { seen: ["new"] }, "FAIL", "restart"],
    [
      "that after a fresh attempt",
      FAIL,
      { seen: ["new"], stall: { failures: "t::a", count: 1 } },
      "STOP",
      "deliver",
    ],
    ["the cap", FAIL, { iteration: 4 }, "STOP", "deliver"],
    ["a coder that loops", FAIL, { drafts: { coder: { tree: "new", looped: true } } }, "STOP", "deliver"],
    [
      "a coder that gives up",
      FAIL,
      { drafts: { coder: { tree: "new", cannot: "no API" } } },
      "STOP",
      "deliver",
    ],
  ])("after %s", (_, verdict: any, extra, edge, next) => {
    const decision = decide(verdict, attempts(extra), LIMITS);
    expect([decision.edge, updateFor(decision, verdict, attempts(extra)).next]).toEqual([edge, next]);
  });

  test("ends every run within its cap, on the edge that the router reads back, and with PASS only for a pass", async () => {
    const verdicts = fc.constantFrom(
      FAIL,
      FAIL,
      FAIL,
      FAIL,
      { is: "pass", waived: [] },
      { is: "unverified", gap: "x", waived: [] },
    );
    const step = fc.record({
      verdict: verdicts,
      candidate: fc.constantFrom("a", "b", "c", "d"),
      id: fc.constantFrom("t::a", "t::b"),
    });
    await fc.assert(
      fc.property(fc.array(step, { minLength: 5, maxLength: 5 }), (steps) => {
        let state = attempts();
        for (const { verdict, candidate, id } of steps) {
          if (state.outcome) break;
          state = { ...state, ...failing(id), candidate, drafts: { coder: { tree: candidate } } };
          const decision = decide(verdict, state, LIMITS);
          state = { ...state, ...updateFor(decision, verdict, state) };
          expect([edgeOf(state), decision.edge === "PASS"]).toEqual([decision.edge, verdict.is === "pass"]);
        }
        expect(state.next).toBe("deliver");
      }),
      SEEDED,
    );
  });
});

test("routers give labels, and a Send for each of several coders", () => {
  expect((["code", "plan", "deliver"] as const).map((next) => afterApproval({ next }))).toEqual([
    "GO",
    "REVISE",
    "DECLINED",
  ]);
  expect(afterJudge({ next: "code", coders: 1 } as any)).toEqual(["FAIL"]);
  expect(afterJudge({ next: "code", coders: 2 } as any)).toMatchObject([
    { args: { lane: "1" } },
    { args: { lane: "2" } },
  ]);
});

test("a checkpoint of 0.1.0 gets its waivers' kinds, and the tests that were ruled wrong", () => {
  const old = evidence({
    failures: [failure("t::a"), failure("t::ab")],
    waivers: [{ name: "t" }, { name: "unchanged-behaviour" }],
  });
  expect(
    upgrade({ evidence: old, next: "mend", suite: {}, feedback: 'a is ruled wrong by "sum". Why.' } as any),
  ).toMatchObject({
    evidence: { waivers: [{ kind: "changed-tests" }, { kind: "no-difference" }] },
    suite: { ruled: ["t::a"] },
  });
});
