import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { freePort, scratch } from "./world.ts";

const debian = existsSync("/usr/lib/postgresql")
  ? readdirSync("/usr/lib/postgresql").map((version) => `/usr/lib/postgresql/${version}/bin`)
  : [];
export const bin = [...process.env.PATH!.split(":"), ...debian].find((folder) =>
  existsSync(join(folder, "initdb")),
);

export async function startPostgres() {
  const [folder, port] = [scratch(), await freePort()];
  chmodSync(folder, 0o777);
  // PostgreSQL refuses to run as root.
  const user = process.getuid!() === 0 ? { uid: 65534, gid: 65534 } : {};
  const tool = (name, ...args) =>
    execFileSync(join(bin!, name), ["-D", "data", ...args], { cwd: folder, stdio: "ignore", ...user });
  const control = (action) =>
    tool("pg_ctl", action, "-m", "fast", "-l", "log", "-o", `-h 127.0.0.1 -p ${port} -k ${folder} -F`);
  tool("initdb", "-U", "tercet", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync");
  control("start");
  onTestFinished(() => void control("stop"));
  return { port, url: `postgres://tercet@127.0.0.1:${port}/postgres`, restart: () => control("restart") };
}
