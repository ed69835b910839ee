import { z } from "zod";
import type { Run } from "../../runtime/run.ts";
import type { Copy } from "../../services/workspace/copy.ts";
import { projectPath } from "../../services/workspace/paths.ts";
import type { ToolSpec } from "../../state/chat.ts";

/** Where a role works, and what it may write there. */
export interface ToolContext {
  run: Run;
  copy: Copy;
  /** Gives the reason if this role may not write `text` to `path`. */
  forbids?: (path: string, text: string) => string | undefined | Promise<string | undefined>;
  /** The tree whose lock files the copy began with. By default, the user's folder. */
  start?: string;
  /** The words that say which files may go or be made anew. By default, the run's requirement. */
  request?: string;
  /** Gathers the files that were put back after a command. */
  putBack?: string[];
}

export interface Tool extends ToolSpec {
  writes: boolean;
  call(input: unknown, desk: ToolContext): Promise<string>;
}

export interface ToolDefinition<Input extends z.ZodObject> {
  name: string;
  description: string;
  input: Input;
  writes?: boolean;
  /** Throw an ordinary `Error` to tell the model what went wrong. */
  run(input: z.output<Input>, desk: ToolContext): string | Promise<string>;
}

export function defineTool<Input extends z.ZodObject>(definition: ToolDefinition<Input>): Tool {
  const { name, description, input, writes = false } = definition;
  const { $schema: _version, ...parameters } = z.toJSONSchema(input, { io: "input" });
  return {
    name,
    description,
    parameters,
    writes,
    async call(given, desk) {
      const parsed = input.safeParse(given);
      if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
      return definition.run(parsed.data, desk);
    },
  };
}

/** The real place of a path that a model gave. A link is checked both by its own name and by its target's. */
export function locate({ run, copy }: ToolContext, given: string): string {
  return projectPath(copy.resolve(projectPath(given, run.spec.dir)), run.spec.dir);
}

export async function save(desk: ToolContext, path: string, bytes: Buffer): Promise<void> {
  const reason = await desk.forbids?.(path, bytes.toString());
  if (reason) throw new Error(reason);
  desk.copy.seen.wrote(desk.copy.text(path), bytes.toString());
  desk.copy.write(path, bytes);
}
