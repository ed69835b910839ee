// Replaces files in the current folder, all or none. Reads [{ path, current?, next? }] as JSON from stdin.
import fs from "node:fs";
import { dirname } from "node:path";

const steps = JSON.parse(fs.readFileSync(0, "utf8"));
const stage = `.tercet-${process.pid}`;
const undo = [];

function holds(path, content) {
  const stats = fs.lstatSync(path, { throwIfNoEntry: false });
  if (!stats || !content) return !stats && !content;
  return (
    (stats.isSymbolicLink() ? fs.readlinkSync(path, "buffer") : fs.readFileSync(path)).toString("base64") ===
    content.bytes
  );
}

function prepare({ path, current, next }, file) {
  const bytes = Buffer.from(next.bytes, "base64");
  if (next.mode === "120000") return fs.symlinkSync(bytes, file);
  fs.writeFileSync(file, bytes, { mode: next.mode === "100755" ? 0o777 : 0o666 });
  if (!current || current.mode === "120000") return;
  // Git records one permission bit; the others, and the owner, stay as the user set them.
  const { mode, uid, gid } = fs.statSync(path);
  const changed = next.mode === "100755" ? mode | ((mode & 0o444) >> 2) : mode & ~0o111;
  if (process.getuid?.() === 0) fs.chownSync(file, uid, gid);
  fs.chmodSync(file, next.mode === current.mode ? mode : changed);
}

function move(from, to) {
  fs.mkdirSync(dirname(to), { recursive: true });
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

try {
  fs.mkdirSync(stage);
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
