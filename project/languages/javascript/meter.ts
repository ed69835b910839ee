import { readFileSync } from "node:fs";
import { hash } from "node:crypto";
import { decode } from "@jridgewell/sourcemap-codec";
import { z } from "zod";
import {
  type Coverage,
  linesOf,
  type Meter,
  overwriting,
  type Shape,
  type Statement,
  statementsIn,
} from "../../coverage.ts";
import { nearIn } from "../../syntax.ts";
import { CODE } from "./command.ts";
import { grammar } from "./grammar.ts";

const FUNCTION = /^((generator_)?function(_declaration|_expression)?|arrow_function|method_definition)$/;
const STATEMENT = /^(?!empty)\w+_statement$|^(lexical|variable|class|(generator_)?function)_declaration$/;
const ONLY_TYPES = /^(export|import)\s+(default\s+)?(type|interface|declare)\b/;
/** What Jest and Vitest put before a module's first line, unknown to its source map. */
const WRAPPER = /^(\(\{"Object\.<anonymous>":function\(.*?\)\{|'use strict';async \(.*?\)=>\{\{)/;

const Functions = z.array(
  z.object({
    isBlockCoverage: z.boolean(),
    ranges: z.array(z.object({ startOffset: z.int(), endOffset: z.int(), count: z.number() })).min(1),
  }),
);
const Script = z.object({
  /** The measured files in it, each with its place among the map's sources. */
  held: z.array(z.object({ file: z.int(), at: z.int() })),
  source: z.string(),
  mappings: z.string().optional(),
});
const Fact = z
  .object({
    hasStarted: z.boolean(),
    /** Code ran that may have come from any file; from outside the project, for strays. */
    isPartial: z.boolean(),
    hasStrays: z.boolean(),
    unsure: z.int(),
    loaded: z.string(),
    counts: z.array(z.tuple([z.string(), Functions])),
  })
  .partial();

function shapeOf(path: string): Shape {
  return {
    grammar: grammar(path)!.name,
    isStatement(node) {
      const { type, parent } = node;
      if (parent?.type === "arrow_function")
        return type !== "statement_block" && node.id === parent.childForFieldName("body")?.id;
      return STATEMENT.test(type) && parent?.type !== "ambient_declaration" && !ONLY_TYPES.test(node.text);
    },
    scopeOf: ({ type, parent }, outer) =>
      FUNCTION.test(type) ? { name: "", isIncidental: !!outer && parent!.type === "arguments" } : undefined,
  };
}

function lineStarts(text: string): number[] {
  return [0, ...Array.from(text.matchAll(/\r\n|[\n\r\u2028\u2029]/g), (end) => end.index + end[0].length)];
}

/** Gives where in a script a statement of `text` starts. Nothing, if the script is transformed and has no map. */
function placesIn(
  { source, mappings }: z.infer<typeof Script>,
  at: number,
  text: string,
): ((statement: Statement) => number[]) | undefined {
  if (mappings === undefined) {
    // Node puts spaces in the place of types.
    const blank = (code: string): string => code.replace(/./g, " ");
    const start = source.includes(text)
      ? source.indexOf(text)
      : blank(source).startsWith(blank(text))
        ? 0
        : -1;
    return start < 0 ? undefined : ({ from }) => [start + from];
  }
  const [generated, original] = [lineStarts(source), lineStarts(text)];
  generated[0] = WRAPPER.exec(source)?.[0].length ?? 0;
  const places = new Map<number, number[]>();
  for (const [row, segments] of decode(mappings).entries())
    for (const [column, origin, line, start] of segments)
      if (origin === at) places.getOrInsert(original[line!]! + start!, []).push(generated[row]! + column);
  return ({ from, to }) => {
    let first = from;
    while (first < to && !places.has(first)) first++;
    // A map may pass over the bracket with which an arrow function starts.
    const lead = text.slice(from, first);
    return first < to
      ? places.get(first)!.map((place) => place - (source.endsWith(lead, place) ? lead.length : 0))
      : [];
  };
}

function functionsNear(functions: z.infer<typeof Functions>) {
  const numbered = [...functions.entries()];
  return nearIn(numbered, ([, { ranges }]) => ({ from: ranges[0]!.startOffset, to: ranges[0]!.endOffset }));
}

/** By the innermost range around it. Where a function starts, the code around it runs, which defines it. */
function hasRunAt(place: number, near: ReturnType<typeof functionsNear>): boolean {
  let [hasRun, size] = [false, Infinity];
  for (const [index, { ranges }] of near(place)) {
    const { startOffset: start, endOffset: end } = ranges[0]!;
    if (place < start || place >= end || (place === start && (index || place))) continue;
    for (const { startOffset, endOffset, count } of ranges)
      if (startOffset <= place && place < endOffset && endOffset - startOffset <= size)
        [hasRun, size] = [count > 0, endOffset - startOffset];
  }
  return hasRun;
}

async function read(
  files: { path: string; text: string }[],
  left: (prefix: string) => Buffer[],
  isPartial: boolean,
): Promise<Coverage> {
  const scripts = new Map(
    left("script-").map((record) => [
      `script-${hash("sha1", record)}`,
      Script.parse(JSON.parse(String(record))),
    ]),
  );
  const logs = left("lines-node-").map((log) =>
    String(log)
      .trim()
      .split("\n")
      .map((line) => Fact.parse(JSON.parse(line))),
  );
  const facts = logs.flat();
  if (!facts.some(({ hasStarted, loaded }) => hasStarted ?? loaded)) return {};
  // What a process loaded after its last report may have run.
  const lost = logs.flatMap((log) => log.slice(log.findLastIndex(({ counts }) => counts) + 1));
  const unsure = new Set([
    ...facts.map((fact) => fact.unsure),
    ...lost.flatMap(({ loaded }) => (loaded ? scripts.get(loaded)!.held.map(({ file }) => file) : [])),
  ]);
  const counted = Map.groupBy(
    facts.flatMap(({ counts = [] }) => counts),
    ([name]) => scripts.get(name)!,
  );

  const coverage: Coverage = {};
  for (const [index, { path, text }] of files.entries()) {
    const statements = await statementsIn(text, shapeOf(path));
    const states = new Map<Statement, boolean>();
    for (const [script, counts] of counted)
      for (const { at } of script.held.filter(({ file }) => file === index)) {
        const placesOf = placesIn(script, at, text);
        // V8 has no counters inside a function that came from a cache of compiled code.
        const exact = counts
          .map(([, functions]) => functions)
          .filter((functions) =>
            functions.every(({ isBlockCoverage, ranges }) => isBlockCoverage || !ranges[0]!.count),
          )
          .map(functionsNear);
        if (!placesOf || exact.length < counts.length) unsure.add(index);
        for (const statement of statements)
          for (const place of placesOf?.(statement) ?? [])
            states.set(statement, states.get(statement) || exact.some((near) => hasRunAt(place, near)));
      }
    const lines = linesOf(statements, (statement) => states.get(statement));
    const isDoubtful =
      isPartial ||
      unsure.has(index) ||
      facts.some((fact) => fact.isPartial ?? (fact.hasStrays && !states.size));
    if (!isDoubtful || !lines.missed.length) coverage[path] = lines;
  }
  return coverage;
}

export const javascriptMeter: Meter = {
  takes: (path) => CODE.test(path) && !/\.d\.[cm]?ts$/.test(path),
  async start(job) {
    const files = job.files.map((path) => ({ path, text: job.project.text(path) }));
    job.put("record-lines.cjs", readFileSync(new URL("./record-lines.cjs", import.meta.url)));
    job.put("measured.json", JSON.stringify({ top: job.top, files }));
    return {
      variables: { NODE_OPTIONS: '--require \\"$TERCET_OUT/record-lines.cjs\\" ' },
      around: (line) => `export NODE_DISABLE_COMPILE_CACHE=1\n${line}`,
      read: (left) => read(files, left, job.mentions(overwriting("NODE_OPTIONS"))),
    };
  },
};
