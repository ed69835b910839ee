import { gunzipSync } from "node:zlib";
import { titleOf } from "./listings.ts";
import { print, printJson, printVerbatim } from "./output.ts";
import { Narrator } from "./progress.ts";
import { withStore } from "./store.ts";
import { printSummary } from "./summary.ts";

export const show = withStore(async ({ argument: id, flags }, { store }) => {
  const [{ spec, result }, events] = [await store.get(id), await store.events(id)];
  if (flags.json) return printJson({ ...result, requirement: spec.requirement, dir: spec.dir, events });
  if (flags.logs) {
    for (const { data } of await store.blobs(id, "log/%")) printVerbatim(gunzipSync(data).toString());
    return;
  }
  print(`${titleOf(spec.requirement)}\nin ${spec.dir}\n`);
  const narrator = new Narrator();
  for (const event of events) {
    const line = narrator.describe(event);
    if (line) print(line[0], process.stdout, line[1]);
  }
  printSummary(result, events);
});
