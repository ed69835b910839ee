import { basename } from "node:path";
import { diffArrays } from "diff";
import type { Run } from "../runtime/run.ts";
import { shellWords } from "../services/process.ts";
import { runLine } from "./shell.ts";

/** A script of the tester's that prints what the code does with unusual inputs. It has no expected values, and is not delivered. */
export const PROBE = "probe.sh";
const MAX_CHARS = 6000;
const MAX_LINE_CHARS = 300;

export function isProbe(path: string): boolean {
  return basename(path) === PROBE;
}

export async function keepProbe(run: Run, script: string): Promise<void> {
  await run.record.put("probe", await run.secrets.mask(script));
}

export function probeOf(run: Run): Promise<string | undefined> {
  return run.record.get<string>("probe");
}

/** A long line keeps its input and its last words, which for a traceback are the error. */
function linesOf(output: string): string[] {
  const half = MAX_LINE_CHARS / 2;
  return output
    .trimEnd()
    .split("\n")
    .map((line) => (line.length > MAX_LINE_CHARS ? `${line.slice(0, half)}[…]${line.slice(-half)}` : line));
}

/** The lines that differ, each beside its counterpart. */
function disagreement(own: string[], other: string[], name: string): string[] {
  if (own.length === other.length)
    return own.flatMap((line, index) =>
      line === other[index] ? [] : [`${name}: ${other[index]}`, `new: ${line}`],
    );
  return diffArrays(other, own).flatMap(({ added, removed, value }) =>
    added || removed ? value.map((line) => `${added ? "new" : name}: ${line}`) : [],
  );
}

/** Where each of `others` disagrees with `tree` on the probe, then the rest. Nothing without a probe or a sandbox. */
export async function runProbe(
  run: Run,
  tree: string,
  others: Record<string, string>,
): Promise<string | undefined> {
  const script = await probeOf(run);
  if (!script || !run.spec.sandbox) return undefined;
  const line = shellWords(["bash", "-c", await run.secrets.restore(script)]);
  const outputOn = async (one: string): Promise<string[]> => {
    using copy = await run.copy("probe", one);
    return linesOf((await runLine(run, copy, line)).output);
  };
  const own = await outputOn(tree);
  const differences = (
    await Array.fromAsync(Object.entries(others), async ([name, other]) =>
      disagreement(own, await outputOn(other), name),
    )
  ).flat();
  const agreed = own.filter((text) => !differences.includes(`new: ${text}`));
  const heading =
    Object.keys(others).length && agreed.length
      ? [`The new code and the ${Object.keys(others).join(" and the ")} both print:`]
      : [];
  const text = [...differences, ...heading, ...agreed].join("\n");
  return text.length > MAX_CHARS ? `${text.slice(0, MAX_CHARS)}\n[cut]` : text;
}
