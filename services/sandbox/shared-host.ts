import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { IS_MAC } from "../platform.ts";
import { systemProgram } from "../process.ts";
import { tryFileLock } from "../store/sqlite.ts";

const WARDEN = fileURLToPath(new URL("./warden.mjs", import.meta.url));

interface Watch extends AsyncDisposable {
  mark: string;
  around(argv: string[]): string[];
}

/**
 * For a command that shares the host's processes. What runs by the words that `around` gives, or has `mark` in its
 * environment, is ended with all that it has started when this is disposed of or Tercet dies. Its servers have `held` open.
 */
export function watchProcesses(scratch: string, held?: string): Watch {
  const mark = randomUUID();
  const warden = spawn(process.execPath, [WARDEN], {
    cwd: "/",
    env: { PATH: "/usr/bin:/bin:/usr/sbin" },
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  const ended = once(warden, "exit").catch(() => {});
  warden.stdin.on("error", () => {}).write(JSON.stringify({ mark, held, scratch, isMac: IS_MAC }));
  return {
    mark,
    // macOS does not tell the environment of its own programs, so the group's first has the mark among its words.
    around: ([program = "", ...args]) => [
      "/bin/sh",
      "-c",
      `"$@"; exit $? # ${mark}`,
      "sh",
      systemProgram(program),
      ...args,
    ],
    async [Symbol.asyncDispose]() {
      warden.stdin.end();
      await ended;
    },
  };
}

/** On the host's loopback, the commands of all of a store's runs take turns with a service's port. */
export async function takePort(home: string, port: number, signal?: AbortSignal): Promise<AsyncDisposable> {
  for (;;) {
    const unlock = tryFileLock(home, `port-${port}`);
    if (unlock) return { [Symbol.asyncDispose]: unlock };
    await sleep(100);
    signal?.throwIfAborted();
  }
}
