import { spawn, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { watchProcesses } from "../../services/sandbox/shared-host.ts";
import { asOnMac, BUGGY, FIXING, freePort, has, launch, scratch, TERCET, world } from "../support/world.ts";

const withServices = (...services: [string, number][]) => ({
  ...BUGGY,
  "tercet.toml": `[[component]]\ndir = "."\nservices = [${services.map(([start, port]) => `{ start = ${JSON.stringify(start)}, port = ${port} }`).join()}]\n`,
});

test.runIf(has("command -v redis-server && command -v lsof")).for([
  { system: "this system", env: {} },
  { system: "macOS's path", env: asOnMac() },
])(
  "with no sandbox on $system, a killed run's servers are told to quit, and not even a daemon stays",
  async ({ env }) => {
    const [redis, never, folder] = [await freePort(), await freePort(), scratch()];
    const files = withServices(
      [`redis-server --port ${redis} --daemonize yes --pidfile $TMPDIR/pid`, redis],
      [`trap 'touch ${folder}/tidied' QUIT; touch ${folder}/started; sleep 99`, never],
    );
    const { child } = (await world(FIXING, files, env)).start("run", "add", "--no-sandbox");
    const answers = () => spawnSync("redis-cli", ["-p", String(redis), "ping"]).status === 0;
    await expect.poll(() => existsSync(join(folder, "started")) && answers(), { timeout: 60_000 }).toBe(true);
    child.kill("SIGKILL");
    await expect
      .poll(() => [answers(), existsSync(join(folder, "tidied"))], { timeout: 20_000 })
      .toEqual([false, true]);
  },
);

test("the warden ends a child that is started while it looks, and whose environment tells nothing", async () => {
  const watch = watchProcesses(scratch());
  const sleeper = `sleep 9.${process.pid}`;
  const loop = `for n in $(seq 500); do env -i ${sleeper} & sleep 0.002; done`;
  const [program, ...args] = watch.around(["sh", "-c", loop]);
  spawn(program, args, { detached: true, stdio: "ignore" });
  const isLeft = () => spawnSync("pgrep", ["-f", `^${sleeper}$`]).status === 0;
  await expect.poll(isLeft).toBe(true);
  await watch[Symbol.asyncDispose]();
  await expect.poll(isLeft).toBe(false);
});

test.runIf(has("unshare -Urm mount -t tmpfs none /mnt"))(
  "a server that finds the disk full stops the run, and is no fault of the code or of tercet.toml",
  async () => {
    const home = scratch();
    const start = "head -c 30000000 /dev/zero > data; rm data; exit 1";
    const w = await world(FIXING, withServices([start, await freePort()]), { TERCET_HOME: home });
    const line = 'mount -t tmpfs -o size=20m none "$TERCET_HOME" && exec "$@"';
    const command = ["unshare", "-Urm", "sh", "-c", line, "sh", process.execPath, TERCET];
    const { json } = await launch([...command, "run", "add", "--no-sandbox", "--json"], w.dir, w.env).ended;
    expect(json).toMatchObject({
      status: "error",
      message: expect.stringMatching(/^The disk of .* is full/),
    });
  },
);
