import { readFileSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { briefing, showDocument } from "../../agent/briefing.ts";
import { fenced } from "../../agent/outline.ts";
import type { Context } from "../../runtime/context.ts";
import type { Run } from "../../runtime/run.ts";
import { isSecret } from "../../services/workspace/paths.ts";
import { estimateTokens } from "../../state/chat.ts";
import { messageOf, TercetError } from "../../state/errors.ts";
import type { Update } from "../../state/graph-state.ts";
import { wordsOf } from "./formats.ts";
import { DOCUMENT, filesNamed } from "./named-files.ts";

const MAX_BYTES = 200 * 2 ** 20;
/** The rest of the context is for the text, as it was and as it is, and for the plan. */
const SHARE_OF_CONTEXT = 0.6;
const WORKS_FROM =
  /summar|translat|\b(from|based on|using|according to|read)\b|根据|依据|基于|总结|概括|摘要|翻译|参考/i;

export interface Sources {
  read: { name: string; text: string }[];
  /** A sentence for each file, or part of one, that the brief names and no model sees. */
  unread: string[];
}

async function readNamed(run: Run): Promise<Sources> {
  const { requirement, dir, out = "", sources: folder, encoding } = run.spec;
  const sources: Sources = { read: [], unread: [] };
  const missing: string[] = [];
  for (const { name, path } of filesNamed(requirement, folder ? [folder, dir] : [dir])) {
    if (!path) {
      if (!name.endsWith(out)) missing.push(name);
      continue;
    }
    const real = realpathSync(path);
    if (real === join(dir, out)) continue;
    if (isSecret(path) || isSecret(real)) {
      sources.unread.push(`${name} was not read, since it may hold secrets`);
      continue;
    }
    try {
      if (statSync(real).size > MAX_BYTES) throw new Error(`it is over ${MAX_BYTES / 2 ** 20} MiB`);
      const { text, gap } = await wordsOf(name, readFileSync(real), encoding);
      if (!text.trim()) throw new Error("it holds no text, and a scan needs OCR first");
      sources.read.push({ name, text });
      if (gap) sources.unread.push(`Part of ${name} was not read: ${gap}`);
    } catch (error) {
      const cause = `${name} was not read: ${messageOf(error)}`;
      const remedy =
        "Save it as UTF-8 text, .docx, .xlsx or PDF, or name its encoding, as in --encoding gbk.";
      if (DOCUMENT.test(name)) throw new TercetError("input", cause, remedy);
      sources.unread.push(cause);
    }
  }
  // An article about robots.txt needs no such file.
  if (missing.length && !sources.read.length && WORKS_FROM.test(requirement)) {
    const cause = `${missing.join(", ")} was not read: there is no such file in ${folder ?? dir}`;
    throw new TercetError("input", cause, "Correct the name, or give its folder with --sources.");
  }
  sources.unread.push(...missing.map((name) => `${name} was not read, since there is no such file`));
  return sources;
}

/** Reads the sources once. Before any model call, it refuses what the writer could not be shown whole. */
export async function gatherSources({ run, note }: Context, base: string): Promise<Update> {
  const { out = "" } = run.spec;
  if (/\.(docx?|pdf|odt|pptx?|xlsx?)$/i.test(out))
    throw new TercetError(
      "usage",
      `${out} would hold plain text`,
      "Choose an --out that ends in .md or .txt.",
    );
  using copy = await run.copy("checks", base);
  showDocument(run, copy, out);

  const sources = await readNamed(run);
  const sizes = sources.read.map(({ name, text }) => ({ name, tokens: estimateTokens(text) }));
  const room = Math.floor(run.model.inputTokens * SHARE_OF_CONTEXT);
  if (sizes.reduce((sum, { tokens }) => sum + tokens, 0) > room) {
    const listed = sizes.map(({ name, tokens }) => `${name} (${tokens})`).join(", ");
    const cause = `The sources are too long to be read whole, at over ${room} tokens: ${listed}`;
    throw new TercetError("input", cause, "Name fewer, or use a model with a larger TERCET_CONTEXT_TOKENS.");
  }
  for (const { name, text } of sources.read) await note(`read ${name}: ${text.length} characters`);
  await run.record.put("sources", await run.secrets.maskAll(sources));
  return { notices: sources.unread };
}

export async function sourcesOf(run: Run): Promise<Sources> {
  return (await run.record.get<Sources>("sources")) ?? { read: [], unread: [] };
}

/** The text at `--out` in a tree. */
export async function textIn(run: Run, tree: string): Promise<string> {
  using copy = await run.copy("reading", tree);
  return copy.text(run.spec.out ?? "").replaceAll("\r\n", "\n");
}

/** A prompt that starts with what every role works from, so that the provider's cache holds over the drafts. */
export async function briefingWithSources(
  run: Run,
  base: string,
  rest: Parameters<typeof briefing>[0],
): Promise<string> {
  const [{ read, unread }, before] = await Promise.all([sourcesOf(run), textIn(run, base)]);
  return briefing({
    Sources: read.map(({ name, text }) => `${name}\n${fenced(text)}`),
    "Not read": unread,
    [`${run.spec.out} as the user has it now`]: before.trim() && fenced(before),
    Requirement: run.spec.requirement,
    ...rest,
  });
}
