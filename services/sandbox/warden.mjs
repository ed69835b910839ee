// Ends one command's processes where no PID namespace does. Its input names the command, and closes when the command
// has ended or Tercet has died.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync, rmSync } from "node:fs";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const { mark, held, scratch, isMac } = await json(process.stdin);
const GRACE_MS = 1000;

// Tercet waits for the warden, and lsof can wait for ever on a network drive.
const LISTING = { encoding: "utf8", maxBuffer: Infinity, timeout: 30_000, killSignal: "SIGKILL" };
const linesOf = (program, ...args) => spawnSync(program, args, LISTING).stdout?.split("\n") ?? [];

function inProc(read) {
  return readdirSync("/proc").flatMap((name) => {
    try {
      return /^\d+$/.test(name) ? read(Number(name)) : [];
    } catch {
      // It has ended, or is another user's.
      return [];
    }
  });
}

/** Whether the process was still there. */
function send(signal, pid) {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}

/** Each process's ids, with its words and its environment as `text`; and the processes that have `held` open. */
const byPrograms = {
  all: () =>
    linesOf("ps", "-A", process.platform === "darwin" ? "-E" : "e", "-ww", "-o", "pid,ppid,pgid,command").map(
      (text) => {
        const [pid, parent, group] = text.trim().split(/ +/, 3).map(Number);
        return { pid, parent, group, text };
      },
    ),
  holders: () => linesOf("lsof", "-t", "--", held).filter(Boolean).map(Number),
};
/** A small container has neither of those programs. */
const byFiles = {
  all: () =>
    inProc((pid) => {
      const [stat, ...texts] = ["stat", "cmdline", "environ"].map((name) =>
        readFileSync(`/proc/${pid}/${name}`, "latin1"),
      );
      const [, parent, group] = stat
        .slice(stat.lastIndexOf(")") + 2)
        .split(" ", 3)
        .map(Number);
      return { pid, parent, group, text: texts.join() };
    }),
  holders: () => inProc((pid) => (readlinkSync(`/proc/${pid}/fd/3`) === held ? pid : [])),
};
const processes = isMac ? byPrograms : byFiles;

/** The `known` ones, those with the mark, and their groups and children. */
function findProcesses(known) {
  const all = processes.all();
  const found = new Set([...known, ...all.filter(({ text }) => text.includes(mark)).map(({ pid }) => pid)]);
  for (const id of found)
    for (const { pid, parent, group } of all) if (parent === id || group === id) found.add(pid);
  return found;
}

// A server may write its title over its environment, so it is known by a file that it has open.
let servers = held ? processes.holders() : [];
// A PostgreSQL that is killed leaves its shared memory behind, of which macOS has 32 pieces in all.
for (const pid of servers) send("SIGQUIT", pid);
for (const until = Date.now() + GRACE_MS; servers.length && Date.now() < until; await sleep(20))
  servers = servers.filter((pid) => send(0, pid));

const ended = new Set();
// One may start another meanwhile, which is then known only by the group of one that has been ended.
for (let fresh; (fresh = findProcesses([...servers, ...ended]).difference(ended)).size;)
  for (const pid of fresh) {
    ended.add(pid);
    send("SIGKILL", pid);
  }
rmSync(scratch, { recursive: true, force: true });
