// A run calls git and ripgrep dozens of times. Node takes longer to fork than they take to work, so shells that
// stay open start them.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import {
  hostEnvironment,
  killGroup,
  MAX_OUTPUT_BYTES,
  type ProcessOptions,
  type ProcessResult,
  runProcess,
  shellWords,
  systemProgram,
} from "./process.ts";

export type ToolOptions = Omit<ProcessOptions, "signal">;

/** Some shells read their commands one byte at a time. */
const MAX_LINE = 2 ** 16;
const MAX_SHELLS = 4 * availableParallelism();
const IDLE_MS = 30_000;

class Shell {
  static readonly open = new Set<Shell>();
  isBusy = false;
  /** Its variables, as JSON. */
  readonly variables: string;
  private readonly child;
  /** Ends each command's output on both streams, followed by three digits of its exit code. */
  private readonly mark = randomUUID();
  private readonly idle = setTimeout(() => this.isBusy || this.close(), IDLE_MS).unref();

  constructor(variables: string) {
    this.variables = variables;
    this.child = spawn("/bin/sh", [], { cwd: "/", env: JSON.parse(variables), detached: true });
    for (const part of [this.child, ...this.child.stdio])
      (part as Socket)
        .on("error", () => {})
        .on("close", () => this.close())
        .unref();
    Shell.open.add(this);
  }

  private close(): void {
    if (Shell.open.delete(this)) killGroup(this.child);
  }

  async run(line: string, { timeoutMs, maxBytes = MAX_OUTPUT_BYTES }: ToolOptions): Promise<ProcessResult> {
    const { child, mark } = this;
    const size = mark.length + 3;
    let stoppedFor: ProcessResult["stoppedFor"];
    let exitCode: number | null = null;
    const stop = (reason: "time" | "output"): void => {
      stoppedFor ??= reason;
      this.close();
    };
    const read = (pipe: typeof child.stdout): Promise<Buffer> =>
      new Promise((done) => {
        const chunks: Buffer[] = [];
        let [bytes, tail] = [0, ""];
        const end = (length: number): void => {
          pipe.removeAllListeners("data").off("close", cutShort);
          done(Buffer.concat(chunks, length));
        };
        const cutShort = (): void => end(Math.min(bytes, maxBytes));
        pipe.on("close", cutShort).on("data", (chunk: Buffer) => {
          chunks.push(chunk);
          bytes += chunk.length;
          tail = (tail + chunk.subarray(-size).toString("latin1")).slice(-size);
          if (bytes - size > maxBytes) return stop("output");
          if (!tail.startsWith(mark) || tail.length < size) return;
          exitCode = Number(tail.slice(-3));
          end(bytes - size);
        });
      });

    this.isBusy = true;
    // While a command runs, this timer also keeps Node alive.
    const timer = setTimeout(stop, timeoutMs ?? 2 ** 31 - 1, "time");
    child.stdin.write(`${line}; set -- $?; cd /; printf ${mark}%03d $1; printf ${mark}%03d $1 >&2\n`);
    const [stdout, stderr] = await Promise.all([read(child.stdout), read(child.stderr)]);
    clearTimeout(timer);
    this.isBusy = false;
    this.idle.refresh();
    return { exitCode: stoppedFor ? null : exitCode, stoppedFor, stdout, stderr };
  }
}

/** As `runProcess`, for a program of the system's that ends by itself and leaves no other behind. */
export function runTool(program: string, args: string[], options: ToolOptions): Promise<ProcessResult> {
  const { cwd = ".", env = hostEnvironment(), input = "" } = options;
  if (typeof input !== "string" || input.length > MAX_LINE) return runProcess(program, args, options);
  // Git's variables differ from call to call. The others are those of the shell.
  const { own = [], shared = [] } = Object.groupBy(
    Object.entries(env).filter(([, value]) => value !== undefined),
    ([name]) => (/^GIT_\w+$/.test(name) ? "own" : "shared"),
  );
  const escaped = input.replaceAll("\\", "\\\\").replaceAll("\0", "\\0000");
  const line = [
    `cd -P ${shellWords([resolve(cwd)])} &&`,
    input ? `printf %b ${shellWords([escaped])} |` : "</dev/null",
    ...own.map(([name, value]) => `${name}=${shellWords([value!])}`),
    shellWords([systemProgram(program), ...args]),
  ].join(" ");
  const variables = JSON.stringify(Object.fromEntries(shared));
  const alike = [...Shell.open].filter((shell) => shell.variables === variables);
  const idle = alike.find((shell) => !shell.isBusy);
  return line.length > MAX_LINE || line.includes("\0") || (!idle && alike.length >= MAX_SHELLS)
    ? runProcess(program, args, options)
    : (idle ?? new Shell(variables)).run(line, options);
}
