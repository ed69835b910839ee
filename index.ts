export { graph as analyze } from "./graphs/analyze.ts";
export { graph as basic } from "./graphs/basic.ts";
export { graph as check, checkGraph } from "./graphs/check.ts";
export { graph as code, codeGraph } from "./graphs/code.ts";
export {
  afterApproval,
  afterInstall,
  afterJudge,
  afterMerge,
  afterSimpleJudge,
  afterTester,
  passOrFail,
} from "./graphs/routes.ts";
export { type DriveOptions, type Graph, resumeGraph, runGraph, streamGraph } from "./runtime/drive.ts";
export { snapshotFolder } from "./runtime/snapshot-folder.ts";
export { runAsScript } from "./graphs/script.ts";
export { graph as write } from "./graphs/write.ts";

export { approve } from "./nodes/approve.ts";
export { CODER, coder, coderWith } from "./nodes/coder.ts";
export { defineNode, joining, type Node } from "./runtime/define-node.ts";
export { deliver } from "./nodes/deliver.ts";
export { install } from "./nodes/install.ts";
export { judge } from "./nodes/judge.ts";
export { planner, plannerWith } from "./nodes/planner.ts";
export { prepare, snapshotFor } from "./nodes/prepare.ts";
export { reviewer, reviewerWith } from "./nodes/reviewer.ts";
export { tester } from "./nodes/tester.ts";
export { verifier } from "./nodes/verifier.ts";

export { describeChange } from "./agent/change.ts";
export type { Context } from "./runtime/context.ts";
export { askJson, converse } from "./agent/loop.ts";
export { readFile } from "./agent/tools/read-file.ts";
export { askReview, REVIEW_FORMAT } from "./agent/review.ts";
export { search } from "./agent/tools/search.ts";
export { defineTool, type Tool } from "./agent/tools/tool.ts";

export type { Script } from "./state/chat.ts";
export { decide, type Decision } from "./state/decision.ts";
export { type Verdict, verdictOf } from "./state/verdict.ts";
export { TercetError } from "./state/errors.ts";
export type { RunEvent } from "./state/events.ts";
export type { Finding } from "./state/findings.ts";
export { Input, State } from "./state/graph-state.ts";
export type { RunRequest } from "./state/options.ts";
export type { RunResult } from "./state/result.ts";
