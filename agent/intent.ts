import { basename, extname, matchesGlob, normalize } from "node:path";
import { withFolders } from "../services/workspace/access.ts";
import { isCode, roleOf } from "../project/files.ts";
import { commandsIn } from "../project/shell-line.ts";
import { GENERATED } from "./outline.ts";
import type { Change } from "../services/workspace/snapshots.ts";

// Tells a change that the coder meant from a side effect of trying something. A wrong "no" costs one more command,
// with a KEEP comment; a wrong "yes" costs the user's data. So naming a file is never enough: a trial does that too.

export const KEEP = "# keep:";

const REMOVING =
  /\b(?:delete|remove|drop|erase|discard|get rid of|clean up|move|rename|archive|relocate|replace)\b|删|移|重命名|改名|归档|去掉|清理/;
const REMAKING = /\b(?:re-?generate|re-?build|re-?format|format|refresh)\b|重新生成|格式化/;
/** What ends a verb's object: "remove the duplicates from a.csv" does not ask for a.csv to go. */
const OBJECT_ENDS =
  /(?<!\b(?:files?|everything|rid) )\b(?:from|in|inside|under|of)\b|\b(?:to|into|for|with|by|on|as|when|if|that|which|so|but|then|command|option)\b|\b(?:and|or) (?:keep|leave|read|use)\b|\bnot\b|[.;!?]\s|[。；，]|\n(?! *[-*] )/;
const DENIAL = /(?<!(?:not|n't|never|不要|别|勿) ?)/;

const REWRITER =
  /^(?:\S+ ){0,2}(?:\w\S*[/_:-])?(?:prettier|biome|\w*lint|\w*fmt|format\w*|tidy|protoc|(?:re|code)?gen(?:erat\w+)?)\b|^(?:sed|perl) .*(?<= )-\w*i/;
const MOVER = /^(?:git )?(?:rm|mv|rmdir|unlink)\b/;
const HARMLESS = /^(?:cd|ls|cat|head|tail|grep|mkdir|echo|true|git (?:status|diff))\b/;

/** A coder's shell line: the words of each command in it, and those after its KEEP comment. */
export interface Intent {
  commands: string[][];
  kept: string[];
}

export async function intentOf(line: string): Promise<Intent> {
  const comment = line.split(KEEP)[1]?.split("\n")[0] ?? "";
  return { commands: await commandsIn(line), kept: (await commandsIn(`: ${comment}`)).flat().slice(1) };
}

const asPath = (word: string): string => normalize(word).replace(/\/$/, "");

/** Whether one of the words gives the path, or a folder above it, by name or by pattern. */
export function covers(words: string[], path: string): boolean {
  return words
    .map(asPath)
    .some((word) =>
      withFolders(path).some((place) => place === word || (word.includes("*") && matchesGlob(place, word))),
    );
}

/** What the verb is applied to, at each place where the request uses it. */
function objectsOf(verb: RegExp, request: string): string[] {
  return request
    .toLowerCase()
    .split(new RegExp(`${DENIAL.source}(?:${verb.source})`))
    .slice(1)
    .map((rest) => rest.slice(0, rest.search(new RegExp(`${OBJECT_ENDS.source}|$`))));
}

function asksFor(verb: RegExp, request: string, path: string): boolean {
  const names = [...withFolders(path), basename(path)].map((place) => RegExp.escape(place));
  const name = new RegExp(
    `(?<![\\w/.-])(?:\\./)?(?:${names.join("|")}|\\S*\\*${RegExp.escape(extname(path) || "\0")})/?(?![\\w/*-]|\\.\\w)`,
    "i",
  );
  return objectsOf(verb, request).some((object) => name.test(object));
}

/** Whether a command changed a file of the user's on purpose. `fresh` are the files that this run has added. */
export function isMeant(
  change: Change,
  { commands, kept }: Intent,
  request: string,
  fresh: string[],
): boolean {
  const { path, before, after } = change;
  if (covers(kept, path) || before?.hash === after?.hash) return true;
  const steps = commands.filter((words) => !HARMLESS.test(words.join(" ")));

  if (after) {
    // Code is what tests and review look at. A program that this run wrote is on trial, whatever its name.
    if (isCode(path) || GENERATED.test(path) || roleOf(path) === "manifest") return true;
    const onlyRewrites = steps.every(
      (step) => REWRITER.test(step.join(" ")) && !fresh.some((own) => covers(step, own)),
    );
    return onlyRewrites || asksFor(REMAKING, request, path);
  }
  const isSingledOut = commands.flat().some((word) => `/${path}`.endsWith(`/${asPath(word)}`));
  if (asksFor(REMOVING, request, path) || (isSingledOut && isCode(path))) return true;
  // The request may describe what is to go without naming it.
  return (
    isSingledOut &&
    steps.every((step) => MOVER.test(step.join(" "))) &&
    objectsOf(REMOVING, request).length > 0
  );
}
