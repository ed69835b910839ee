import { fileURLToPath } from "node:url";
import { runProcess } from "../services/process.ts";

export const TERCET: string = fileURLToPath(new URL("../dist/tercet.js", import.meta.url));

// Node cannot ask for a child's resource use, and `time` is not on every machine.
const MEASURE = `import resource, subprocess, sys, time
start = time.time()
code = subprocess.call(sys.argv[1:])
use = resource.getrusage(resource.RUSAGE_CHILDREN)
print("\\n", start * 1000, time.time() - start, use.ru_utime + use.ru_stime, use.ru_maxrss / 1024, file=sys.stderr)
sys.exit(code)`;

export interface Timing {
  startedAt: number;
  seconds: number;
  /** Of the process and all that it waited for. */
  cpu: number;
  /** Of the largest single process. */
  megabytes: number;
  stdout: string;
}

/** Runs a command that must end with `expected`, with no settings but those given. */
export async function timed(command: string[], options: { cwd: string; env: Record<string, string> }, expected: number = 0): Promise<Timing> {
  const env = { PATH: process.env.PATH, HOME: process.env.HOME, PYENV_ROOT: `${process.env.HOME}/.pyenv`, ...options.env };
  const { exitCode, stdout, stderr } = await runProcess("python3", ["-c", MEASURE, ...command], { cwd: options.cwd, env });
  if (exitCode !== expected) throw new Error(`${command.join(" ")} ended with ${exitCode}:\n${stderr.toString().slice(-2000)}${stdout.toString().slice(-2000)}`);
  const [startedAt = NaN, seconds = NaN, cpu = NaN, megabytes = NaN] = stderr.toString().trim().split(/\s+/).slice(-4).map(Number);
  return { startedAt, seconds, cpu, megabytes, stdout: stdout.toString() };
}
