import { basename } from "node:path";
import { diffLines } from "diff";
import type { Run } from "../runtime/run.ts";
import { shellWords } from "../services/process.ts";
import { excerpt } from "../services/sandbox/excerpt.ts";
import { runLine } from "./shell.ts";

/** A script of the tester's that prints what the code does with unusual inputs. It has no expected values, and is not delivered. */
export const PROBE = "probe.sh";
const MAX_CHARS = 3000;

export function isProbe(path: string): boolean {
  return basename(path) === PROBE;
}

export async function keepProbe(run: Run, script: string): Promise<void> {
  await run.record.put("probe", await run.secrets.mask(script));
}

/** The lines of `output` and `other` that differ. */
export function disagreement(output: string, other: string, name: string): string {
  const parts = diffLines(other, output, { ignoreNewlineAtEof: true }).filter(
    ({ added, removed }) => added || removed,
  );
  return parts
    .map(({ added, value }) => value.trimEnd().replace(/^/gm, added ? "new: " : `${name}: `))
    .join("\n");
}

/** What the probe prints on `tree`, and where each of `others` disagrees. Nothing without a probe or a sandbox. */
export async function runProbe(
  run: Run,
  tree: string,
  others: Record<string, string>,
): Promise<string | undefined> {
  const script = await run.record.get<string>("probe");
  if (!script || !run.spec.sandbox) return undefined;
  const outputOn = async (one: string): Promise<string> => {
    using copy = await run.copy("probe", one);
    return (await runLine(run, copy, shellWords(["bash", "-c", await run.secrets.restore(script)]))).output;
  };
  const output = await outputOn(tree);
  const differences = await Array.fromAsync(Object.entries(others), async ([name, other]) => {
    const text = disagreement(output, await outputOn(other), name);
    return text
      ? `Where the ${name} code differs:\n${excerpt(text, MAX_CHARS)}`
      : `The ${name} code prints the same.`;
  });
  return [excerpt(output, MAX_CHARS), ...differences].join("\n");
}
