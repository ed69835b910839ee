import { showDocument } from "../../agent/briefing.ts";
import type { Context } from "../../runtime/context.ts";
import type { Update } from "../../state/graph-state.ts";

/** Refuses, before any model call, a document that the writer could not be shown. */
export async function checkShowable({ run }: Context, base: string): Promise<Update> {
  using copy = await run.copy("checks", base);
  showDocument(run, copy, run.spec.out ?? "");
  return {};
}
