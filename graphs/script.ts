import { existsSync, realpathSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { Graph } from "../runtime/drive.ts";

/** If the calling file is the one that Node was started with, gives it the whole command line, for its graph. */
export function runAsScript(fileUrl: string, graph: Graph): void {
  const started = process.argv[1] ?? "";
  if (!existsSync(started) || realpathSync(started) !== fileURLToPath(fileUrl)) return;
  // The one import that points upwards. It is not awaited, since the command line may import the caller.
  void import("../apps/cli/program.ts").then(({ main }) => main(graph));
}
