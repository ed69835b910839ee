import { randomUUID } from "node:crypto";
import { chmodSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { messageOf, TercetError } from "../state/errors.ts";

const UTF_16: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };

/** UTF-8, or UTF-16 if a byte order mark says so. */
export function decodeText(bytes: Buffer): string {
  return new TextDecoder(UTF_16[bytes.toString("hex", 0, 2)]).decode(bytes);
}

/** Reads a file that a person saved for Tercet: `.env`, a requirement, a batch. Descriptor 0 is stdin. */
export function readUserText(path: string | 0): string {
  const name = path === 0 ? "The standard input" : path;
  let text: string;
  try {
    text = decodeText(readFileSync(path));
  } catch (error) {
    throw new TercetError("input", `${name} cannot be read (${messageOf(error)})`, "Check the path.");
  }
  if (text.includes("\uFFFD") || text.includes("\0")) {
    throw new TercetError("input", `${name} is not UTF-8 text`, "Save it as UTF-8 and try again.");
  }
  return text.replace(/\r\n?/g, "\n");
}

/** Writes a file in one step, so that neither a kill nor a full disk costs what it held. */
export function replaceFile(path: string, text: string, mode?: number): void {
  const draft = `${path}.${randomUUID()}`;
  try {
    writeFileSync(draft, text, { flag: "wx", mode });
    // The umask may have taken some of it away.
    if (mode) chmodSync(draft, mode);
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}
