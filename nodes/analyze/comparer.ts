import { compareFigures, keyFigures, typedNumbers } from "./figures.ts";
import { runScript } from "./scripts.ts";
import type { Run } from "../../runtime/run.ts";
import { type Evidence, evidenceFrom } from "../../state/evidence.ts";
import type { State } from "../../state/graph-state.ts";
import { defineNode, joining, type Node } from "../../runtime/define-node.ts";

const READS = ["requirement", "plan", "outline", "drafts", "suite", "start", "notices"] as const;

async function gatherEvidence(
  run: Run,
  { requirement, plan, outline, drafts, suite, start }: Pick<State, (typeof READS)[number]>,
  doubts: Set<string>,
): Promise<Evidence> {
  const analysis = drafts.coder?.tree ?? start;
  const draft = await run.snapshots.graft(analysis, suite.tree, suite.files);
  const refuse = (id: string, message: string): Evidence =>
    evidenceFrom(draft, [{ id, status: "fail", message }], "check");
  // Each script runs on a tree that lacks the other, so neither can borrow the other's answer.
  const first = await runScript(run, analysis, "analysis.py");
  if ("error" in first) return refuse("analysis.py", first.error);
  for (const doubt of first.doubts) doubts.add(doubt);
  const names = keyFigures(plan);
  const missing = names.filter((name) => !(name in first.figures));
  if (missing.length) return refuse("key figures", `Publish ${missing.join(", ")} too.`);
  if (!/\{[^{}]+\}/.test(first.template))
    return refuse("report", "Give publish a report that has {placeholders} for its figures.");
  const columnNames = outline.match(/^- .*?(?= \()/gm);
  const typed = typedNumbers(
    first.template,
    [requirement, columnNames, plan.assumptions].flat().join("\n"),
    first.figures,
  );
  if (typed.length)
    return refuse(
      "report",
      `These numbers are typed in: ${typed.join(", ")}. Publish each as a figure, and use its {placeholder}.`,
    );

  const tree = await run.snapshots.graft(first.tree, suite.tree, suite.files);
  const second = await runScript(run, suite.tree, "check.py");
  const theirs = "error" in second ? {} : second.figures;
  const shared = names.length ? names : Object.keys(first.figures).filter((name) => name in theirs);
  if (shared.length && shared.every((name) => name in theirs))
    return evidenceFrom(tree, compareFigures(shared, first.figures, theirs), "acceptance");

  const problem =
    "error" in second
      ? second.error
      : `Publish these figures: ${(names.length ? names : Object.keys(first.figures)).join(", ")}`;
  const unchecked = evidenceFrom(tree, [{ id: "analysis.py", status: "pass" }], "check");
  return suite.repairs
    ? { ...unchecked, unproven: "The second computation gave no figures to compare" }
    : { ...unchecked, brokenSuite: problem };
}

/** Runs both scripts in the sandbox, makes the report from the first, and compares the key figures. */
export const comparer: Node<"verifier"> = joining(
  defineNode({
    name: "verifier",
    reads: READS,
    async run(state, { run }) {
      const doubts = new Set(state.notices);
      const evidence = await gatherEvidence(run, state, doubts);
      await run.record.add({ type: "evidence", evidence });
      return { candidate: evidence.tree, evidence, notices: [...doubts] };
    },
  }),
);
