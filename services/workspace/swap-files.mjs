// Replaces files in the current folder, all or none. Reads its work as JSON from stdin; see delivery.ts.
import fs from "node:fs";
import { dirname } from "node:path";
import { DatabaseSync } from "node:sqlite";

const { steps, folders, stage, lock } = JSON.parse(fs.readFileSync(0, "utf8"));
const undo = [];

function holds(path, content) {
  const stats = fs.lstatSync(path, { throwIfNoEntry: false });
  if (!stats || !content) return !stats && !content;
  return (
    (stats.isSymbolicLink() ? fs.readlinkSync(path, "buffer") : fs.readFileSync(path)).toString("base64") ===
    content.bytes
  );
}

function grant(path, { uid, gid }, mode) {
  if (process.getuid?.() === 0) fs.chownSync(path, uid, gid);
  fs.chmodSync(path, mode);
}

function prepare({ next, access }, file) {
  const bytes = Buffer.from(next.bytes, "base64");
  if (next.mode === "120000") return fs.symlinkSync(bytes, file);
  fs.writeFileSync(file, bytes, { mode: next.mode === "100755" ? 0o777 : 0o666 });
  if (!access) return;
  // Git records one permission bit; the others, and the owner, stay as the user set them.
  const { mode } = access;
  const changed = next.mode === "100755" ? mode | ((mode & 0o444) >> 2) : mode & ~0o111;
  grant(file, access, (mode & 0o100 ? "100755" : "100644") === next.mode ? mode : changed);
}

function makeFolder(path) {
  if (fs.existsSync(path)) return;
  makeFolder(dirname(path));
  fs.mkdirSync(path);
  if (Object.hasOwn(folders, path)) grant(path, folders[path], folders[path].mode);
}

function move(from, to) {
  makeFolder(dirname(to));
  fs.renameSync(from, to);
  try {
    for (let folder = dirname(from); folder !== "." && folder !== stage; folder = dirname(folder))
      fs.rmdirSync(folder);
  } catch {
    // The folder still holds something.
  }
}

function swap({ path, current, next }, file) {
  if (!holds(path, current)) {
    if (holds(path, next)) return;
    throw new Error(`${path} was edited just now`);
  }
  const backup = `${file}.old`;
  if (current && next) fs.cpSync(path, backup, { verbatimSymlinks: true, preserveTimestamps: true });
  move(...(next ? [file, path] : [path, backup]));
  undo.unshift(() => move(...(current ? [backup, path] : [path, file])));
}

// An earlier swap may have outlived its run, and still be at work.
const turn = new DatabaseSync(lock, { timeout: 600_000 });
turn.exec("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE");
try {
  fs.rmSync(stage, { recursive: true, force: true });
  fs.mkdirSync(stage, { mode: 0o700 });
  // If this process is killed, neither git nor a snapshot takes what it leaves for part of the project.
  fs.writeFileSync(`${stage}/.gitignore`, "*");
  // Removals go first: a file may take the place of a folder, or the other way round.
  steps.sort((a, b) => Boolean(a.next) - Boolean(b.next));
  steps.forEach((step, index) => step.next && prepare(step, `${stage}/${index}`));
  steps.forEach((step, index) => swap(step, `${stage}/${index}`));
} catch (error) {
  for (const step of undo) step();
  process.exitCode = 1;
  process.stderr.on("error", () => {}).write(error.message);
}
fs.rmSync(stage, { recursive: true, force: true });
turn.close();
