import { extname } from "node:path";
import { messageOf } from "../state/errors.ts";

/** The tools that read these allow comments. */
const JSONC =
  /(^|\/)(\.(vscode|devcontainer|zed)\/.*|\.[^/]+|([jt]sconfig|appsettings|api-extractor)[^/]*|deno|biome|turbo|devcontainer|typedoc|tslint|cspell|wrangler|renovate|nx|project|angular|pyrightconfig|language-configuration)\.json$/;

function json(text: string): void {
  try {
    JSON.parse(text);
  } catch (error) {
    // Logs and exports often hold one value a line.
    const lines = text.split("\n").filter((line) => line.trim());
    if (lines.length < 2 || !lines.every((line) => /^\{.*\}\s*$/.test(line))) throw error;
    for (const line of lines) JSON.parse(line);
  }
}

async function jsonc(text: string): Promise<void> {
  const { default: strip } = await import("strip-json-comments");
  JSON.parse(strip(text, { trailingCommas: true }).trim() || "{}");
}

async function toml(text: string): Promise<void> {
  (await import("smol-toml")).parse(text, { integersAsBigInt: true });
}

async function yaml(text: string): Promise<void> {
  const [error] = (await import("yaml")).parseAllDocuments(text).flatMap(({ errors }) => errors);
  if (error) throw error;
}

async function xml(text: string): Promise<void> {
  const result = (await import("fast-xml-parser")).XMLValidator.validate(text);
  if (result !== true) throw new Error(`${result.err.msg} (line ${result.err.line})`);
}

type Reader = (text: string) => unknown;

/** By extension, the strictest first. */
const READERS: Record<string, Reader[]> = {
  ".json": [json, jsonc],
  ".jsonc": [jsonc],
  ".toml": [toml],
  ".yaml": [yaml],
  ".yml": [yaml],
  ".xml": [xml],
  ".svg": [xml],
};

/** Why a data file does not parse. It is held to the strictest form that its old version had, if it had one. */
export async function whyUnreadable(path: string, now: string, old?: string): Promise<string | undefined> {
  const errorIn = (read: Reader, text: string): Promise<string | undefined> =>
    Promise.try(read, text.replace(/^\uFEFF/, "")).then(() => undefined, messageOf);
  for (const read of JSONC.test(path) ? [jsonc] : (READERS[extname(path)] ?? [])) {
    const error = await errorIn(read, now);
    if (!error || !old?.trim() || !(await errorIn(read, old))) return error;
  }
  return undefined;
}
