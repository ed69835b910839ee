import { markdownTable } from "./harness.ts";
import type { Flags } from "./main.ts";
import { commands, interfaces, startUp } from "./scale/commands.ts";
import {
  batch,
  change,
  csv,
  file,
  loop,
  repository,
  store,
  stream,
  tasks,
  tests,
  turns,
} from "./scale/sizes.ts";

const CASES = {
  startUp,
  interfaces,
  commands,
  repository,
  turns,
  change,
  file,
  stream,
  tests,
  store,
  csv,
  loop,
  tasks,
  batch,
};

/** Each case runs the built command as a user would, against a mock with no latency. `--only a,b` picks cases. */
export default async function scale({ only }: Flags): Promise<void> {
  console.log(markdownTable([["Case", "Result"]]));
  for (const [name, measure] of Object.entries(CASES)) {
    if (only && !only.split(",").includes(name)) continue;
    for await (const line of measure()) console.log(`| ${line.join(" | ")} |`);
  }
}
