// Go's build cache in two layers (see `go doc cmd/go/internal/cacheprog`). The user's is only read, and what a check
// compiles is kept in the first folder for the next check. Both have the layout that `go` itself gives a cache.
import {
  closeSync,
  mkdirSync,
  openSync,
  readFileSync,
  readSync,
  renameSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";

const folders = process.argv.slice(2);
const hex = (id) => Buffer.from(id, "base64").toString("hex");
const pathOf = (folder, id, kind) => join(folder, id.slice(0, 2), `${id}-${kind}`);
const answer = (reply) => process.stdout.write(`${JSON.stringify(reply)}\n`);

/** Go finds a test's stored result by this list of what it read, which leaves out servers and child processes. */
function isTestLog(path) {
  const [file, start] = [openSync(path), Buffer.alloc(11)];
  readSync(file, start);
  closeSync(file);
  return start.toString() === "# test log\n";
}

function get(folder, action) {
  try {
    const [, , output, size] = readFileSync(pathOf(folder, action, "a"), "utf8").split(/ +/);
    const [DiskPath, Size] = [pathOf(folder, output, "d"), Number(size)];
    if (statSync(DiskPath).size === Size && !isTestLog(DiskPath))
      return { OutputID: Buffer.from(output, "hex").toString("base64"), Size, DiskPath };
  } catch {
    return undefined;
  }
}

function write(path, data) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.${process.pid}`, data);
  renameSync(`${path}.${process.pid}`, path);
  return path;
}

answer({ ID: 0, KnownCommands: ["get", "put", "close"] });
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
async function next() {
  const { done, value } = await lines.next();
  return done ? undefined : value ? JSON.parse(value) : next();
}
for (let request; (request = await next());) {
  const { ID, Command, ActionID = "", OutputID, BodySize = 0 } = request;
  const action = hex(ActionID);
  if (Command === "put") {
    const body = Buffer.from(BodySize ? await next() : "", "base64");
    const DiskPath = write(pathOf(folders[0], hex(OutputID), "d"), body);
    write(pathOf(folders[0], action, "a"), `v1 ${action} ${hex(OutputID)} ${BodySize} 0\n`);
    answer({ ID, DiskPath });
  } else answer({ ID, ...(get(folders[0], action) ?? get(folders[1], action) ?? { Miss: true }) });
}
