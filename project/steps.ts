import { basename, join } from "node:path";
import { shellWords } from "../services/process.ts";
import type { Check } from "../state/project.ts";
import type { Runner } from "./runner.ts";
import { stepsOf } from "./shell-line.ts";

const LINTER =
  /^(eslint|xo|standard|semistandard|biome|oxlint|prettier|tsd|tstyche|attw|stylelint|markdownlint(-cli2)?|cspell|knip|publint|ruff|mypy|pyright|flake8|pylint|black|isort|golangci-lint|shellcheck)$/;

function lints(words: string[]): boolean {
  const tool = words.find((word) => !/^(npx|pnpm|yarn|exec|uv|poetry|run|python3?|-.*)$/.test(word)) ?? "";
  return LINTER.test(basename(tool)) || words.includes("--noEmit");
}

/** A line that a step stands for, as `npm run lint` stands for that script. */
export interface Expansion {
  line: string;
  dir: string;
  isLint?: boolean;
}

export interface LineReader {
  runners: Runner[];
  expand?(words: string[], dir: string): Expansion[] | undefined;
}

interface PlacedStep {
  text: string;
  dir: string;
  runner?: string;
  isLint?: boolean;
}

async function placeSteps(
  { line, dir, isLint }: Expansion,
  reader: LineReader,
  depth: number,
): Promise<PlacedStep[]> {
  const placed: PlacedStep[] = [];
  for (const step of await stepsOf(line)) {
    const words = step.words.map(({ value }) => value);
    const [program = "", folder = ""] = words;
    const isPlain = step.from === step.words[0]?.from && step.to === step.words.at(-1)?.to;
    const inner = isPlain && depth < 8 ? reader.expand?.(words, dir) : undefined;
    if (
      program === "cd" &&
      /^\w[\w./-]*$|^\.\.?(\/[\w./-]*)?$/.test(folder) &&
      !join(dir, folder).startsWith("..")
    )
      dir = join(dir, folder, ".");
    else if (inner)
      for (const part of inner) placed.push(...(await placeSteps({ isLint, ...part }, reader, depth + 1)));
    else {
      const runner = reader.runners.find((each) => each.starts(words))?.name;
      placed.push({ text: step.text, dir, runner, isLint: !runner && (isLint || lints(words)) });
    }
  }
  return placed;
}

/**
 * A project's test line as checks that are judged alone, so that a red step hides no other. A step that is neither
 * a linter nor a known runner prepares those after it, as a build does, unless it is the last.
 */
export async function checksOf(start: Expansion, reader: LineReader): Promise<Check[]> {
  const steps = await placeSteps(start, reader, 0);
  const last = steps.findLast(({ isLint }) => !isLint);
  const before: PlacedStep[] = [];
  return steps.flatMap((step): Check | [] => {
    const { text, dir, runner, isLint } = step;
    if (!runner && !isLint && step !== last) {
      before.push(step);
      return [];
    }
    const setup = before.map((other) =>
      other.dir === dir ? other.text : `(cd "$TERCET_TOP"/${shellWords([other.dir])} && ${other.text})`,
    );
    return {
      ...checkIn(dir, runner ?? "exit", text, isLint ? "lint" : "tests"),
      ...(setup.length > 0 && { setup: setup.join(" && ") }),
    };
  });
}

export function checkIn(
  dir: string,
  runner: string,
  command: string,
  origin: Check["origin"] = "tests",
): Check {
  return { runner, command, origin, ...(dir !== "." && { dir }) };
}
