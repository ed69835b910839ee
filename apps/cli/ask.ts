import { createInterface } from "node:readline/promises";
import { print } from "./output.ts";

/** Asks at the terminal. Empty if the user gave no answer. A secret is not echoed. */
export async function askUser(question: string, isSecret: boolean = false): Promise<string> {
  print(question, process.stderr);
  const terminal = createInterface({
    input: process.stdin,
    output: isSecret ? undefined : process.stderr,
    terminal: true,
  });
  const closed = new Promise<string>((resolve) =>
    terminal.on("close", () => resolve("")).on("SIGINT", () => resolve("")),
  );
  const answer = await Promise.race([terminal.question("> ").catch(() => ""), closed]);
  terminal.close();
  return answer.trim();
}
