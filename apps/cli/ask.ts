import { createInterface } from "node:readline/promises";
import { print } from "./output.ts";

export const canAsk = (): boolean => Boolean(process.stdin.isTTY && process.stderr.isTTY);

/** Asks at the terminal. Gives nothing after Ctrl-C or Ctrl-D. A secret is not echoed. */
export async function askUser(question: string, isSecret: boolean = false): Promise<string | undefined> {
  // This turns the terminal's own echo off, so it comes before the question.
  const terminal = createInterface({
    input: process.stdin,
    output: isSecret ? undefined : process.stderr,
    terminal: true,
  });
  print(question, process.stderr, "bold");
  if (isSecret) process.stderr.write("> ");
  const closed = new Promise<undefined>((resolve) => terminal.on("close", () => resolve(undefined)));
  const answer = await Promise.race([terminal.question("> ").catch(() => undefined), closed]);
  terminal.close();
  if (isSecret || answer === undefined) process.stderr.write("\n");
  return answer?.trim();
}
