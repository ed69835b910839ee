import { TercetError } from "../../state/errors.ts";
import { runTool, type ToolOptions } from "../run-tool.ts";

export interface GitOptions extends ToolOptions {
  index?: string;
  workTree?: string;
}

/** Runs git on one of Tercet's own repositories. No config, hook or filter of the user's or a model's applies. */
export async function git(gitDir: string, args: string[], options: GitOptions = {}): Promise<Buffer> {
  const env = {
    PATH: process.env.PATH,
    GIT_DIR: gitDir,
    GIT_WORK_TREE: options.workTree,
    GIT_INDEX_FILE: options.index,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_LITERAL_PATHSPECS: "1",
  };
  const result = await runTool("git", args, {
    cwd: options.workTree ?? gitDir,
    maxBytes: 2 ** 31,
    ...options,
    env,
  });
  if (result.exitCode === 127)
    throw new TercetError("toolchain", "git is not installed", "Install it and try again.");
  if (result.exitCode !== 0) {
    const cause = `git failed on the snapshot: ${result.stderr.toString().slice(0, 400)}`;
    throw new TercetError("store", cause, "Check free disk space and file permissions.");
  }
  return result.stdout;
}

export function splitNul(output: Buffer): string[] {
  return output.toString().split("\0").filter(Boolean);
}

export function joinNul(entries: string[]): string {
  return entries.map((entry) => `${entry}\0`).join("");
}
