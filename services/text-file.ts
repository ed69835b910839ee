import { readFileSync } from "node:fs";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { messageOf, TercetError } from "../state/errors.ts";

/** Reads a file that a person saved for Tercet: `.env`, a requirement, a batch. Descriptor 0 is stdin. */
export function readUserText(path: string | 0): string {
  const name = path === 0 ? "The standard input" : path;
  let text: string;
  try {
    text = legacyHookDecode(readFileSync(path), "utf-8");
  } catch (error) {
    throw new TercetError("input", `${name} cannot be read (${messageOf(error)})`, "Check the path.");
  }
  if (text.includes("\uFFFD") || text.includes("\0")) {
    throw new TercetError("input", `${name} is not UTF-8 text`, "Save it as UTF-8 and try again.");
  }
  return text.replace(/\r\n?/g, "\n");
}
