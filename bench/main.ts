import { parseArgs } from "node:util";

export type Flags = Record<string, string | undefined>;

const BENCHMARKS: Record<string, () => Promise<{ default: (flags: Flags) => Promise<void> }>> = {
  history: () => import("./history.ts"),
  issues: () => import("./issues.ts"),
  providers: () => import("./providers.ts"),
  replay: () => import("./replay.ts"),
  patches: () => import("./patches.ts"),
  peers: () => import("./peers.ts"),
  speed: () => import("./speed.ts"),
  scale: () => import("./scale.ts"),
};

const names = ["arms", "cases", "data", "work", "only", "tasks", "limit", "concurrency", "pi", "split"];
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: Object.fromEntries(names.map((name) => [name, { type: "string" as const }])),
});
const benchmark = BENCHMARKS[positionals[0] ?? ""];
if (benchmark) await (await benchmark()).default(values);
else {
  console.error(
    `Usage: npm run bench -- ${Object.keys(BENCHMARKS).join("|")} [flags]. See docs/benchmarks.md.`,
  );
  process.exitCode = 2;
}
