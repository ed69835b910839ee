import { isAbsolute, join, normalize } from "node:path";
import { z } from "zod";
import { messageOf, TercetError } from "../state/errors.ts";

export const CONFIG_FILE = "tercet.toml";

const line = z.string().trim().min(1);
const path = line
  .transform((given) => join(normalize(given.replaceAll("\\", "/")), "."))
  .refine((given) => !isAbsolute(given) && given.split("/")[0] !== "..", "it must lie inside the project");

const Configured = z.strictObject({
  dir: path,
  setup: line.optional(),
  test: line.optional(),
  checks: z.array(line).optional(),
  env: z
    .record(
      z.string().regex(/^[A-Za-z_]\w*$/),
      z.union([z.string(), z.number(), z.boolean()]).transform(String),
    )
    .optional(),
  env_files: z.array(path).optional(),
  services: z.array(z.strictObject({ start: line, port: z.int().min(1024).max(65_535) })).optional(),
});
export type Configured = z.output<typeof Configured>;

const Config = z.strictObject({ component: z.array(Configured, "write it as [[component]]").default([]) });

/** The components that a project's own file describes. It is data from the repository, and cannot open the sandbox. */
export async function readConfig(text: string, holds: (dir: string) => boolean): Promise<Configured[]> {
  if (!text) return [];
  const refuse = (cause: string): never => {
    throw new TercetError(
      "input",
      `${CONFIG_FILE} is not usable: ${cause}`,
      "Correct it; docs/projects.md lists the keys.",
    );
  };
  const { parse } = await import("smol-toml");
  let data: unknown;
  try {
    data = parse(text.replace(/\r\n?/g, "\n"));
  } catch (error) {
    refuse(messageOf(error));
  }
  const parsed = Config.safeParse(data);
  if (!parsed.success)
    return refuse(
      parsed.error.issues
        .map((issue) => `${z.core.toDotPath(issue.path)}: ${issue.message}`.replace(/^: /, ""))
        .join("; "),
    );
  for (const [index, { dir }] of parsed.data.component.entries())
    if (!holds(dir)) refuse(`component[${index}].dir: the project has no files in ${dir}`);
  return parsed.data.component;
}
