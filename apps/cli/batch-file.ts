import { resolve } from "node:path";
import { z } from "zod";
import { readUserText } from "../../services/text-file.ts";
import { realPath } from "../../services/workspace/places.ts";
import { TercetError } from "../../state/errors.ts";

const MAX_JOBS = 200_000;
const FORMAT = 'Write one object a line: {"id", "requirement", "dir"}.';

const Line = z.strictObject({
  id: z.union([z.string().min(1), z.number()]).optional(),
  requirement: z.string(),
  dir: z.string().min(1).nullish(),
  checks: z.array(z.string()).optional(),
});

export interface JobLine {
  id: string | number;
  line: number;
  /** False if `id` was made from the line's number. */
  hasId: boolean;
  requirement: string;
  dir?: string;
  checks?: string[];
}

export type BatchLine = JobLine | (Pick<JobLine, "id" | "line"> & { problem: string });

/** Every line that is not blank, as a job or as what is wrong with it. */
export function readBatchFile(path: string): BatchLine[] {
  const texts = readUserText(path).split("\n");
  if (texts.filter((text) => text.trim()).length > MAX_JOBS)
    throw new TercetError("input", `${path} has over ${MAX_JOBS} jobs`, "Split it.");
  const firstUse = new Map<string, number>();
  const lines = texts.flatMap((text, index): BatchLine | [] => {
    const line = index + 1;
    let id: string | number = `line-${line}`;
    if (!text.trim()) return [];
    try {
      const given = JSON.parse(text.trim());
      id = Line.shape.id.catch(undefined).parse(given?.id) ?? id;
      const { dir, ...job } = Line.parse(given);
      if (firstUse.has(String(id)))
        throw new Error(`its id is already used on line ${firstUse.get(String(id))}`);
      firstUse.set(String(id), line);
      return { ...job, id, line, hasId: job.id !== undefined, dir: dir ? realPath(resolve(dir)) : undefined };
    } catch (error) {
      const cause =
        error instanceof z.ZodError
          ? error.issues.map(({ path: field, message }) => `${field.join(".")} ${message}`.trim()).join("; ")
          : (error as Error).message;
      return { id, line, problem: `Line ${line} is not a job: ${cause}. ${FORMAT}` };
    }
  });
  if (!lines.length) throw new TercetError("input", `${path} holds no jobs`, FORMAT);
  return lines;
}
