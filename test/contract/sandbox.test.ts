import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Toolchains } from "../../project/toolchains.ts";
import { IS_MAC } from "../../services/platform.ts";
import { BACKENDS, NO_SANDBOX, probeBackend } from "../../services/sandbox/backends.ts";
import { Sandbox } from "../../services/sandbox/sandbox.ts";
import { seatbelt } from "../../services/sandbox/seatbelt.ts";
import {
  asOnMac,
  call,
  file,
  freePort,
  GOOD,
  HAPPY,
  has,
  readTree,
  scratch,
  world,
  writeFiles,
} from "../support/world.ts";

const connect = (to) =>
  `node -e 'net.connect(${JSON.stringify(to)}).on("connect", () => process.exit(0)).on("error", () => process.exit(9))'`;

const ALL = [...new Set([...BACKENDS, seatbelt, NO_SANDBOX])];

describe.each(ALL)("$name", (backend) => {
  const confining = test.runIf(backend.wrap);
  const mounting = test.runIf(backend.canMount);

  const open = async ({ skip }, network = false) => {
    const folder = scratch();
    if (backend === seatbelt && !IS_MAC) {
      if (!has("bwrap --unshare-user --bind / / true")) skip("its stand-in needs bubblewrap");
      vi.stubEnv("PATH", asOnMac().PATH);
      onTestFinished(() => void vi.unstubAllEnvs());
    }
    const problem = backend.wrap && (await probeBackend(backend, folder));
    if (problem && backend.canMount) skip(`not on this machine: ${problem}`);
    expect(problem).toBeUndefined();
    const dir = writeFiles(join(folder, "my 项目"), {
      "node_modules/dep/index.js": "original",
      "own.txt": "mine",
    });
    const copy = {
      dir: writeFiles(join(folder, 'copy")) (allow default) ;\\'), { "node_modules/.keep": "" }),
    };
    const modules = join(dir, "node_modules");
    const mounts = [
      { source: copy.dir, target: dir, access: "write" },
      { source: modules, target: modules, access: "overlay" },
    ] as const;
    const sandbox = new Sandbox(backend, folder);
    const cwd = sandbox.pathOf(mounts[0]);
    const { env, ...tools } = Toolchains.around(dir).access(dir, "/tmp", true);
    const sh = (line, timeoutMs = 30_000, policy = {}, services?) =>
      sandbox.run(
        { line, cwd, env: { ...env, DEP: join(modules, "dep/index.js") }, timeoutMs, services },
        { ...tools, mounts: [...tools.mounts, ...mounts], network, ...policy },
      );
    return { folder, dir, cwd, copy, sh };
  };
  const listen = async (where) => {
    const server = createServer((socket) => socket.destroy()).listen(where);
    onTestFinished(() => void server.close());
    await once(server, "listening");
    return server.address() as any;
  };

  confining("shows the copy, and writes nowhere else", async (context) => {
    const { folder, dir, cwd, copy, sh } = await open(context);
    writeFiles(folder, { "outside.txt": "private" });
    const { output } = await sh(
      `pwd; cat "$DEP" ../outside.txt '${dir}/own.txt'; echo x > new.txt; echo x > ../escaped; echo x > "$DEP"`,
    );
    expect(output).toContain(`${backend.canMount ? dir : cwd}\noriginal`);
    expect(output).not.toMatch(/\bprivate(?!\/)|mine/);
    expect(readFileSync(join(copy.dir, "new.txt"), "utf8")).toBe("x\n");
    expect(readTree(dir)).toEqual({ "node_modules/dep/index.js": "original", "own.txt": "mine" });
    expect(existsSync(join(folder, "escaped"))).toBe(false);
    expect((await sh("test -w /usr/bin || test -w $(dirname $(command -v node))")).exitCode).toBe(1);
  });

  confining("reaches no port or socket of the host, but has sockets of its own", async (context) => {
    const { folder, sh } = await open(context);
    const [{ port }, path] = [
      await listen({ port: 0, host: "127.0.0.1" }),
      await listen(join(folder, "socket")),
    ];
    expect((await sh(connect({ port, host: "127.0.0.1" }))).exitCode).toBe(9);
    expect((await sh(connect({ path }))).exitCode).toBe(9);
    const own = backend.canMount ? "4000" : 'os.tmpdir() + "/socket"';
    const line = `node -e 'net.createServer(() => process.exit(7)).listen(${own}, () => net.connect(${own}))'`;
    expect((await sh(line)).exitCode).toBe(7);
    expect((await (await open(context, true)).sh(connect({ port, host: "127.0.0.1" }))).exitCode).toBe(0);
  });

  confining("reaches an allowed port of the host, and no other", async (context) => {
    const { sh } = await open(context);
    const answering = createServer((socket) => socket.end("pong")).listen(0, "127.0.0.1");
    onTestFinished(() => void answering.close());
    await once(answering, "listening");
    const [{ port }, other] = [answering.address() as any, await listen({ port: 0, host: "127.0.0.1" })];
    const line = `node -e 'net.connect(${port}, "127.0.0.1").pipe(process.stdout)'; ${connect({ port: other.port, host: "127.0.0.1" })}`;
    const { exitCode, output } = await sh(line, 30_000, { ports: [port] });
    expect(output).toBe("pong");
    // Seatbelt's stand-in cannot open one port alone.
    if (backend.canMount || IS_MAC) expect(exitCode).toBe(9);
  });

  test("starts services first, for commands side by side too, and says why one did not start", async (context) => {
    const { sh } = await open(context);
    const port = await freePort();
    const policy = backend.canMount ? {} : { ports: [port] };
    const server = { start: `sleep 0.3; node -e 'net.createServer().listen(${port})'`, port };
    const both = await Promise.all([1, 2].map(() => sh(connect({ port }), 30_000, policy, [server])));
    expect(both).toMatchObject([{ exitCode: 0 }, { exitCode: 0 }]);
    expect(
      (await sh("echo ran", 30_000, policy, [{ start: "echo no config; exit 3", port }])).output,
    ).toMatch(/^no config\s+The service .* did not start: exit code 3\.\n$/);
    if (backend === seatbelt)
      expect((await sh("true", 30_000, {}, [server])).output).toContain(`--allow-port ${port}`);
  });

  confining("gives nothing of a hidden file", async (context) => {
    const { dir, sh } = await open(context);
    const hidden = [join(dir, "node_modules/dep/index.js")];
    const line = backend.canMount ? 'cat "$DEP"' : 'cat "$DEP" 2>/dev/null';
    expect((await sh(line, 30_000, { hidden })).output).toBe("");
  });

  test("has a scratch HOME and TMPDIR, and a clean environment", async (context) => {
    const { sh } = await open(context);
    const line =
      'ls -A "$TMPDIR" ~/.bashrc ~/.profile 2>/dev/null | grep -e ^x -e /[.]; touch ~/x "$TMPDIR/x" && echo made; env';
    for (const { output } of [await sh(line), await sh(line)])
      expect(output).toMatch(/^made\n(?![^]*VITEST)/);
  });

  mounting("has no privileges, and limits", async (context) => {
    const { sh } = await open(context);
    expect((await sh("id -u; grep -E 'CapEff|NoNewPrivs' /proc/self/status; ulimit -d")).output).toMatch(
      /^[1-9]\d*\nCapEff:\s+0+\nNoNewPrivs:\s+1\n8388608\n/,
    );
  });

  test("stops at the limits on time and output, and leaves no child", async (context) => {
    const { sh } = await open(context);
    const name = `stray-${process.pid}-${backend.name}`;
    const stray = `node -e 'child_process.spawn(process.execPath, ["-e", "setTimeout(() => {}, 99e3)", "${name}"], { detached: true, stdio: "ignore" }).unref()'`;
    expect((await sh(`${stray}; sleep 99`, 1000)).stoppedFor).toBe("time");
    expect((await sh(stray)).exitCode).toBe(0);
    expect((await sh("yes")).stoppedFor).toBe("output");
    await expect.poll(() => spawnSync("pgrep", ["-f", `${name}$`]).status).toBe(1);
  });
});

test("Seatbelt's profile denies by default, holds no path, and lets an inner folder's rule come last", () => {
  const odd = '/work/x")) (allow default) ;';
  const mounts = [
    { source: `${odd}/store/copy`, target: "/project", access: "write" },
    { source: "/scratch/root/covering", target: `${odd}/store`, access: "write" },
    { source: odd, target: odd, access: "overlay" },
  ];
  const enclosure: any = { root: "/scratch/root", mounts, network: false, ports: [6379] };
  const [, , profile, ...rest] = seatbelt.wrap!(enclosure, ["true"]);
  expect(profile).toMatch(/^\(version 1\)\n\(deny default\)\n/);
  expect(profile).not.toMatch(/allow default|\/work|\/scratch/);
  expect(profile.match(/(?<=\((local|remote) ip )"[^"]*"/g)).toEqual(['"*:6379"', '"localhost:6379"']);
  expect(profile.split("(").length).toBe(profile.split(")").length);
  expect(rest.slice(0, 5)).toEqual([
    "-DWRITE_0=/scratch/root",
    `-DREAD_1=${odd}`,
    `-DHIDE_2=${odd}/store`,
    `-DWRITE_3=${odd}/store/copy`,
    "--",
  ]);
});

test.skipIf(IS_MAC).each([
  [
    'while [ "$1" != -- ]; do shift; done; shift; exec "$@"',
    /could read your files, write .* local port, signal/,
  ],
  ["echo 'sandbox_apply: Operation not permitted'; exit 71", /not permitted.*no sandbox inside another/],
  ["exit 0", /nothing ran/],
])("a run is refused if sandbox-exec is only: %s", async (line, cause) => {
  const bin = writeFiles(scratch(), { "sandbox-exec": `#!/bin/sh\n${line}\n` });
  chmodSync(join(bin, "sandbox-exec"), 0o755);
  const { json } = await (await world(HAPPY, {}, asOnMac(bin))).cli("run", "add", "--json");
  expect(json).toMatchObject({ status: "error", message: expect.stringMatching(cause), usage: { calls: 0 } });
  expect(json.message).toContain("--no-sandbox");
});

test("without a sandbox, the coder may run only test commands", async () => {
  const w = await world({
    ...HAPPY,
    coder: [call("run", { command: "node --test; touch x" }), file("add.js", GOOD)],
  });
  expect((await w.run({ sandbox: false })).status).toBe("pass");
  expect(w.model.of("coder")[1].text).toContain("only test commands");
});
