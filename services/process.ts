import { type ChildProcess, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join, resolve as resolvePath } from "node:path";

export const MAX_OUTPUT_BYTES: number = 64 * 2 ** 20;

export interface ProcessOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  input?: string | Buffer;
  timeoutMs?: number;
  maxBytes?: number;
  signal?: AbortSignal;
}

export interface ProcessResult {
  /** Null if a signal ended it. 127 if the program is missing. */
  exitCode: number | null;
  stoppedFor?: "time" | "output";
  stdout: Buffer;
  stderr: Buffer;
}

/** Tercet's environment without the secrets that it reads itself, for the user's own programs. */
export function hostEnvironment(): NodeJS.ProcessEnv {
  return Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/_API_KEY$|^TERCET_|^GIT_/.test(name)),
  );
}

/** The PATH may lead into a project, through `npx` or an active environment, so the system's own program comes first. */
export function systemProgram(name: string): string {
  if (isAbsolute(name)) return name;
  const isProjects = (folder: string): boolean =>
    folder.includes("/node_modules/") ||
    existsSync(join(folder, "../pyvenv.cfg")) ||
    dirname(folder) === process.cwd();
  const folders = ["/usr/bin", "/bin", ...(process.env.PATH ?? "").split(delimiter).filter(isAbsolute)];
  const found = folders.find(
    (folder) => existsSync(join(folder, name)) && (folders.indexOf(folder) < 2 || !isProjects(folder)),
  );
  return resolvePath(found ?? "/usr/bin", name);
}

export function killGroup({ pid }: ChildProcess): void {
  try {
    if (pid) process.kill(-pid, "SIGKILL");
  } catch {
    // The group is already gone.
  }
}

/** Runs a program in a process group of its own, and ends that whole group. */
export function runProcess(
  program: string,
  args: string[],
  options: ProcessOptions = {},
): Promise<ProcessResult> {
  const { cwd, env = hostEnvironment(), input, timeoutMs, signal, maxBytes = MAX_OUTPUT_BYTES } = options;
  signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    const stdin = input === undefined ? "ignore" : "pipe";
    const child = spawn(systemProgram(program), args, {
      cwd,
      env,
      detached: true,
      stdio: [stdin, "pipe", "pipe"],
    });
    const output = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
    let bytes = 0;
    let stoppedFor: ProcessResult["stoppedFor"];
    let pipeTimer: NodeJS.Timeout | undefined;

    const kill = (): void => killGroup(child);
    const stop = (reason: "time" | "output"): void => {
      stoppedFor ??= reason;
      kill();
    };
    const timer = timeoutMs ? setTimeout(stop, timeoutMs, "time") : undefined;
    signal?.addEventListener("abort", kill);

    for (const name of ["stdout", "stderr"] as const) {
      child[name]?.on("data", (chunk: Buffer) => {
        bytes += chunk.length;
        if (bytes > maxBytes) stop("output");
        else output[name].push(chunk);
      });
    }
    // A program may exit without reading its input.
    child.stdin?.on("error", () => {}).end(input);
    child.on("error", (error) => output.stderr.push(Buffer.from(error.message)));
    child.on("exit", () => {
      kill();
      // Without a sandbox, a child that left the group could hold the pipes open for ever.
      pipeTimer = setTimeout(() => setImmediate(() => child.stdio.forEach((pipe) => pipe?.destroy())), 5000);
    });
    child.on("close", (code) => {
      clearTimeout(timer);
      clearTimeout(pipeTimer);
      signal?.removeEventListener("abort", kill);
      if (signal?.aborted) return reject(signal.reason);
      const exitCode = child.pid ? code : 127;
      resolve({
        exitCode,
        stoppedFor,
        stdout: Buffer.concat(output.stdout),
        stderr: Buffer.concat(output.stderr),
      });
    });
  });
}

export function shellWords(words: string[]): string {
  return words
    .map((word) => (/^[\w./=@:,+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
    .join(" ");
}
