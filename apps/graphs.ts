import { TercetError } from "../state/errors.ts";
import type { Graph } from "../runtime/drive.ts";

const GRAPHS: Record<string, () => Promise<{ graph: Graph }>> = {
  code: () => import("../graphs/code.ts"),
  check: () => import("../graphs/check.ts"),
  basic: () => import("../graphs/basic.ts"),
  write: () => import("../graphs/write.ts"),
  analyze: () => import("../graphs/analyze.ts"),
};

/** Loads a built-in graph. `own` is the graph of the script that was started, if there is one. */
export async function graphNamed(name: string, own?: Graph): Promise<Graph> {
  if (own && (own.name ?? "custom") === name) return own;
  const load = Object.hasOwn(GRAPHS, name) && GRAPHS[name];
  if (load) return (await load()).graph;
  const remedy = `Built in: ${Object.keys(GRAPHS).join(", ")}. For a graph of your own, give this command to its script.`;
  throw new TercetError("usage", `There is no built-in graph "${name}"`, remedy);
}
