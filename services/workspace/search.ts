import type { ProcessResult } from "../process.ts";
import { runTool } from "../run-tool.ts";
import type { Copy } from "./copy.ts";

/** ripgrep over a copy. It follows no links, and the copy holds no ignored files. */
export async function ripgrep(
  copy: Pick<Copy, "dir">,
  args: string[],
  maxBytes?: number,
  input?: string,
): Promise<ProcessResult> {
  const { rgPath } = await import("@vscode/ripgrep");
  const flags = ["--no-config", "--hidden", "--no-ignore", "--glob=!{.git,node_modules,__pycache__,target}/"];
  return runTool(rgPath, [...flags, ...args], {
    cwd: copy.dir,
    env: { PATH: process.env.PATH },
    timeoutMs: 30_000,
    maxBytes,
    input,
  });
}
