import { isUtf8 } from "node:buffer";
import { isTestPath, syntaxOf } from "../project/files.ts";
import { declaredName } from "../state/tests.ts";
import { mentions } from "../verify/findings.ts";
import { isDocument } from "../verify/kind.ts";
import type { Run } from "../runtime/run.ts";
import type { Copy } from "../services/workspace/copy.ts";
import { decodeText } from "../services/text-file.ts";
import { estimateTokens } from "../state/chat.ts";
import { messageOf, TercetError } from "../state/errors.ts";
import { fenced, filesNamedIn } from "./outline.ts";
import { linesAbout, namedLines, showFiles } from "./show-files.ts";
import type { Failure } from "../state/evidence.ts";

const MAX_FILE_TOKENS = 16_000;

/** Titled sections for a prompt. Empty ones are left out. */
export function briefing(sections: Record<string, string | string[] | false | undefined>): string {
  return Object.entries(sections)
    .map(([title, body]) => [title, Array.isArray(body) ? body.join("\n") : body])
    .filter(([, body]) => body)
    .map(([title, body]) => `# ${title}\n${body}`)
    .join("\n\n");
}

function roomForFiles(run: Run): number {
  return Math.min(MAX_FILE_TOKENS, run.model.inputTokens / 3);
}

/** The file that a role's reply will replace. It is shown whole, or the run stops. A draft of its own always fits. */
export function showDocument(run: Run, copy: Copy, path: string, isDraft: boolean = false): string {
  try {
    const bytes = copy.read(path);
    if (!bytes) return "";
    const text = decodeText(bytes).replaceAll("\r\n", "\n");
    if (text.includes("\0") || (text.includes("\uFFFD") && !isUtf8(bytes)))
      throw new Error("it is not UTF-8 text");
    if (!isDraft && estimateTokens(text) > roomForFiles(run))
      throw new Error(`it is too long, at over ${Math.floor(roomForFiles(run))} tokens`);
    return `${path}\n${fenced(text)}`;
  } catch (error) {
    const cause = `${path} would be replaced, and cannot be shown to the writer: ${messageOf(error)}`;
    throw new TercetError("input", cause, "Choose another --out, or give a shorter file, saved as UTF-8.");
  }
}

/** The files that `text` names, so that a model need not spend a call on reading them. */
export function namedFiles(run: Run, copy: Copy, files: string[], text: string): Promise<string> {
  // The room goes to the code before its tests.
  const paths = filesNamedIn(text, files).sort((a, b) => Number(isTestPath(a)) - Number(isTestPath(b)));
  // A text that the user names may be the specification. One that only the plan names gets a line or two added.
  const asked = filesNamedIn(run.spec.requirement, files);
  const focus = (path: string, content: string): Promise<number[]> | number[] =>
    isDocument(path) && !asked.includes(path) ? linesAbout(text, content) : namedLines(text)(path, content);
  return showFiles(copy, paths, { tokens: roomForFiles(run), focus });
}

/** The source of the tests that `failures` are about, or all of a file that did not load. */
export async function quoteTests(
  run: Run,
  copy: Copy,
  paths: string[],
  failures: Failure[],
): Promise<string> {
  const names = failures.map(({ id }) => ` ${declaredName(id)}`);
  const quotes = await Array.fromAsync(paths, async (path) => {
    const source = copy.text(path);
    const failing = (await syntaxOf(path, source)).tests.filter((test) =>
      names.some((name) => name.endsWith(` ${test.name}`)),
    );
    if (failing.length) return failing.map(({ from, to }) => source.slice(from, to));
    return failures.some(({ id, message }) => mentions(`${id} ${message}`, path)) ? source : [];
  });
  return quotes
    .flat()
    .join("\n")
    .trim()
    .slice(0, Math.min(MAX_FILE_TOKENS, run.model.inputTokens / 2));
}

/** The project's instructions for agents: the top one, and those above the files that `text` names. */
export function projectRules(copy: Copy, files: string[], text: string): string {
  const named = filesNamedIn(text, files);
  const applies = (path: string): boolean =>
    path === "AGENTS.md" || named.some((file) => file.startsWith(path.slice(0, -"AGENTS.md".length)));
  const rules = files.filter((path) => /(^|\/)AGENTS\.md$/.test(path) && applies(path));
  return rules.map((path) => copy.text(path).trim().slice(0, 16_000)).join("\n\n");
}
