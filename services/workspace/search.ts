import { type ProcessResult, runProcess } from "../process.ts";
import type { Copy } from "./copy.ts";

/** ripgrep over a copy. It follows no links, and the copy holds no secrets and no ignored files. */
export async function ripgrep(copy: Copy, args: string[], maxBytes?: number): Promise<ProcessResult> {
  const { rgPath } = await import("@vscode/ripgrep");
  const flags = ["--no-config", "--hidden", "--no-ignore", "--glob=!{.git,node_modules,__pycache__,target}/"];
  return runProcess(rgPath, [...flags, ...args], { cwd: copy.dir, env: {}, timeoutMs: 30_000, maxBytes });
}
