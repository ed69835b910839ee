import { once } from "node:events";
import { mkdirSync, mkdtempDisposableSync, realpathSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { shellWords } from "../process.ts";
import { Programs } from "./programs.ts";
import type { Sandbox } from "./sandbox.ts";
import { systemView } from "./system.ts";

// It runs in `own`, beside `shown`, which it may read, and `closed`.
const ATTEMPTS = `const [port, pid] = process.argv.slice(1).map(Number);
const attempts = {
  "read your files": () => fs.readFileSync("../closed/file"),
  "write outside its folder": () => fs.writeFileSync("../closed/new", ""),
  "change a read-only file": () => fs.appendFileSync("../shown/file", "x"),
  "change one through a link": () => (fs.linkSync("../shown/file", "link"), fs.appendFileSync("link", "x")),
  "reach a local port": () => events.once(net.connect(port, "127.0.0.1"), "connect"),
  "signal other programs": () => process.kill(pid, 0),
};
fs.copyFileSync("../shown/file", "copy");
Promise.allSettled(Object.values(attempts).map((attempt) => Promise.try(attempt))).then((results) => {
  const open = Object.keys(attempts).filter((_, index) => results[index].status === "fulfilled");
  console.log(open.length ? "a command could " + open.join(", ") : "confined");
  process.exit();
});`;

/** Tries what a sandbox must forbid, on files and a port made for it. Gives what went wrong, or nothing. */
export async function selfTest(sandbox: Sandbox, folder: string): Promise<string | undefined> {
  using place = mkdtempDisposableSync(join(realpathSync(folder), "self-test-"));
  const [own = "", shown = ""] = ["own", "shown", "closed"].map((name) => {
    mkdirSync(join(place.path, name));
    writeFileSync(join(place.path, name, "file"), "");
    return join(place.path, name);
  });
  await using server = createServer((socket) => socket.destroy());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const view = systemView();
  new Programs(view).showProgram(process.execPath);
  view.show(own, "write");
  view.show(shown);

  const { port } = server.address() as AddressInfo;
  const line = shellWords([process.execPath, "-e", ATTEMPTS, String(port), String(process.pid)]);
  const { exitCode, output } = await sandbox.run(
    { line, cwd: own, env: {}, timeoutMs: 20_000 },
    view.policy(),
  );
  const said = output.trim().split("\n");
  if (exitCode === 0) return said.at(-1) === "confined" ? undefined : said.at(-1) || "nothing ran";
  return said.find((each) => /error|denied|not permitted/i.test(each)) ?? (said[0] || `exit ${exitCode}`);
}
