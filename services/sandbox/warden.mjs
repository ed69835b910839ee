// Ends one command's processes where no PID namespace does. Its input names the command, and closes when the command
// has ended or Tercet has died.
import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { json } from "node:stream/consumers";

const { mark, held, scratch } = await json(process.stdin);
const linesOf = (program, ...args) =>
  spawnSync(program, args, { encoding: "utf8", maxBuffer: Infinity }).stdout?.split("\n") ?? [];

/** Those with the mark in their words or their environment or with the file open, and their groups and children. */
function findProcesses() {
  const withEnvironment = process.platform === "darwin" ? "-E" : "e";
  const all = linesOf("ps", "-A", withEnvironment, "-ww", "-o", "pid,ppid,pgid,command").map((line) => {
    const [pid, parent, group] = line.trim().split(/ +/, 3).map(Number);
    return { pid, parent, group, isMarked: line.includes(mark) };
  });
  // A server that makes itself a daemon may write its title over its environment.
  const holders = held ? linesOf("lsof", "-t", "--", held).filter(Boolean).map(Number) : [];
  const found = new Set([...all.filter(({ isMarked }) => isMarked).map(({ pid }) => pid), ...holders]);
  for (const id of found)
    for (const { pid, parent, group } of all) if (parent === id || group === id) found.add(pid);
  return found;
}

const ended = new Set();
// One may start another meanwhile.
for (let fresh; (fresh = findProcesses().difference(ended)).size;) {
  for (const pid of fresh) {
    ended.add(pid);
    try {
      process.kill(pid, "SIGKILL");
    } catch {
      // It is already gone.
    }
  }
}
rmSync(scratch, { recursive: true, force: true });
