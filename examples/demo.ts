import { drive } from "../apps/cli/drive.ts";
import { graph } from "../graphs/code.ts";
import { openHost, runGraph } from "../runtime/drive.ts";
import { REPLIES, REQUIREMENT } from "./demo-replies.ts";

console.error(`This demo calls no model. Its replies are canned: a language model wrote them for the demo, with one
bug on purpose, and they are in examples/demo-replies.ts. The graph, the sandbox and the test runs are real.

${REQUIREMENT}
`);
const host = await openHost();
await drive(graph, host, false, (options) =>
  runGraph(graph, { requirement: REQUIREMENT }, { ...options, script: REPLIES }),
);
await host.store.db.close();
