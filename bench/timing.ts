import { fileURLToPath } from "node:url";
import { runProcess } from "../services/process.ts";

export const TERCET: string = fileURLToPath(new URL("../dist/tercet.js", import.meta.url));

// Node cannot ask for a child's resource use. A sandbox's processes outlive their parent by a moment, so this
// adopts them (PR_SET_CHILD_SUBREAPER), or their time would go uncounted.
const MEASURE = `import ctypes, os, resource, subprocess, sys, time
ctypes.CDLL(None).prctl(36, 1)
start = time.time()
child = subprocess.Popen(sys.argv[1:])
while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)).si_pid != child.pid: os.waitpid(ended.si_pid, 0)
seconds = time.time() - start
own = sum(map(int, open(f"/proc/{child.pid}/stat").read().rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")
code = child.wait()
try:
    while time.time() < start + seconds + 1: os.waitpid(-1, os.WNOHANG)[0] or time.sleep(0.002)
except ChildProcessError: pass
use = resource.getrusage(resource.RUSAGE_CHILDREN)
print("\\n", start * 1000, seconds, own, use.ru_utime + use.ru_stime, use.ru_maxrss / 1024, file=sys.stderr)
sys.exit(code)`;

export interface Timing {
  startedAt: number;
  seconds: number;
  ownCpu: number;
  /** With every process that it started: git, the sandbox, the tests. */
  cpu: number;
  /** Of the largest single process. */
  megabytes: number;
  stdout: string;
}

/** Runs a command that must end with `expected`, with no settings but those given. */
export async function timed(
  command: string[],
  options: { cwd: string; env: NodeJS.ProcessEnv; input?: string },
  expected: number | "any" = 0,
): Promise<Timing> {
  const env = {
    PATH: process.env.PATH,
    HOME: process.env.HOME,
    PYENV_ROOT: `${process.env.HOME}/.pyenv`,
    ...options.env,
  };
  const { exitCode, stdout, stderr } = await runProcess("python3", ["-c", MEASURE, ...command], {
    ...options,
    env,
  });
  if (expected !== "any" && exitCode !== expected)
    throw new Error(
      `${command.join(" ")} ended with ${exitCode}:\n${stderr.toString().slice(-2000)}${stdout.toString().slice(-2000)}`,
    );
  const [startedAt = NaN, seconds = NaN, ownCpu = NaN, cpu = NaN, megabytes = NaN] = stderr
    .toString()
    .trim()
    .split(/\s+/)
    .slice(-5)
    .map(Number);
  return { startedAt, seconds, ownCpu, cpu, megabytes, stdout: stdout.toString() };
}
