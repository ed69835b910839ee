import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { Toolchains } from "../../project/toolchains.ts";
import { BACKENDS, probeBackend } from "../../services/sandbox/backends.ts";
import { Sandbox } from "../../services/sandbox/sandbox.ts";
import { call, file, GOOD, HAPPY, readTree, scratch, world, writeFiles } from "../support/world.ts";

const connect = (to) =>
  `node -e 'net.connect(${JSON.stringify(to)}).on("connect", () => process.exit(0)).on("error", () => process.exit(9))'`;

describe.each(BACKENDS)("$name", (backend) => {
  const open = async ({ skip }, network = false) => {
    const folder = scratch();
    const problem = await probeBackend(backend, folder);
    if (problem) skip(`not on this machine: ${problem}`);
    const dir = writeFiles(join(folder, "my 项目"), {
      "node_modules/dep/index.js": "original",
      "own.txt": "mine",
    });
    const copy = { dir: writeFiles(join(folder, "copy"), { "node_modules/.keep": "" }) };
    const modules = join(dir, "node_modules");
    const mounts = [
      { source: copy.dir, target: dir, access: "write" },
      { source: modules, target: modules, access: "overlay" },
    ];
    const { env, ...tools } = Toolchains.around(dir).access(dir, "/tmp", true);
    const sh = (line, timeoutMs = 30_000, policy = {}, services?) =>
      new Sandbox(backend, folder).run(
        { line, cwd: dir, env, timeoutMs, services },
        { ...tools, mounts: [...tools.mounts, ...mounts] as any, network, ...policy },
      );
    return { folder, dir, copy, sh };
  };
  const listen = async (where) => {
    const server = createServer((socket) => socket.destroy()).listen(where);
    onTestFinished(() => void server.close());
    await once(server, "listening");
    return server.address() as any;
  };

  test("shows the copy at the project's path, and writes nowhere else", async (context) => {
    const { folder, dir, copy, sh } = await open(context);
    writeFiles(folder, { "outside.txt": "private" });
    const { output } = await sh(
      `pwd; cat node_modules/dep/index.js ../outside.txt; echo x > new.txt; echo x > ../escaped; echo x > node_modules/dep/index.js`,
    );
    expect(output).toContain(`${dir}\noriginal`);
    expect(output).not.toContain("private");
    expect(readFileSync(join(copy.dir, "new.txt"), "utf8")).toBe("x\n");
    expect(readTree(dir)).toEqual({ "node_modules/dep/index.js": "original", "own.txt": "mine" });
    expect(existsSync(join(folder, "escaped"))).toBe(false);
    expect((await sh("test -w /usr/bin || test -w $(dirname $(command -v node))")).exitCode).toBe(1);
  });

  test("has a loopback of its own, and no host socket", async (context) => {
    const { folder, sh } = await open(context);
    const [{ port }, path] = [
      await listen({ port: 0, host: "127.0.0.1" }),
      await listen(join(folder, "socket")),
    ];
    expect((await sh(connect({ port, host: "127.0.0.1" }))).exitCode).toBe(9);
    expect((await sh(connect({ path }))).exitCode).toBe(9);
    expect(
      (
        await sh(
          `node -e 'net.createServer(() => process.exit(7)).listen(4000, () => net.connect(4000, "localhost"))'`,
        )
      ).exitCode,
    ).toBe(7);
    expect((await (await open(context, true)).sh(connect({ port, host: "127.0.0.1" }))).exitCode).toBe(0);
  });

  test("reaches an allowed port of the host, and no other", async (context) => {
    const { sh } = await open(context);
    const answering = createServer((socket) => socket.end("pong")).listen(0, "127.0.0.1");
    onTestFinished(() => void answering.close());
    await once(answering, "listening");
    const [{ port }, other] = [answering.address() as any, await listen({ port: 0, host: "127.0.0.1" })];
    const line = `node -e 'net.connect(${port}, "127.0.0.1").pipe(process.stdout)'; ${connect({ port: other.port, host: "127.0.0.1" })}`;
    expect(await sh(line, 30_000, { ports: [port] })).toMatchObject({ exitCode: 9, output: "pong" });
  });

  test("starts services first, and says why one did not start", async (context) => {
    const { sh } = await open(context);
    const server = { start: `sleep 0.3; node -e 'net.createServer().listen(4000)'`, port: 4000 };
    expect((await sh(connect({ port: 4000 }), 30_000, {}, [server])).exitCode).toBe(0);
    expect(
      (await sh("echo ran", 30_000, {}, [{ start: "echo no config; exit 3", port: 4000 }])).output,
    ).toMatch(/^no config\s+The service .* did not start: exit code 3\.\n$/);
  });

  test("shows a hidden file as empty", async (context) => {
    const { dir, sh } = await open(context);
    const hidden = [join(dir, "node_modules/dep/index.js")];
    expect((await sh("wc -c < node_modules/dep/index.js", 30_000, { hidden })).output).toBe("0\n");
  });

  test("has a scratch HOME, no privileges, and limits", async (context) => {
    const { output } = await (
      await open(context)
    ).sh(
      "touch ~/x; ls ~/x ~/.bashrc ~/.profile 2>/dev/null | wc -l; id -u; grep -E 'CapEff|NoNewPrivs' /proc/self/status; ulimit -d; env",
    );
    expect(output).toMatch(/^1\n[1-9]\d*\nCapEff:\s+0+\nNoNewPrivs:\s+1\n8388608\n/);
    expect(output).not.toContain("VITEST");
  });

  test("stops at the limits on time and output, and leaves no child", async (context) => {
    const { sh } = await open(context);
    const seconds = 7000 + BACKENDS.indexOf(backend);
    expect((await sh(`setsid sleep ${seconds} & sleep 99`, 1000)).stoppedFor).toBe("time");
    expect((await sh(`setsid sleep ${seconds} & exit 0`)).exitCode).toBe(0);
    expect((await sh("yes")).stoppedFor).toBe("output");
    await expect.poll(() => spawnSync("pgrep", ["-f", `^sleep ${seconds}`]).status).toBe(1);
  });
});

test("without a sandbox, the coder may run only test commands", async () => {
  const w = await world({
    ...HAPPY,
    coder: [call("run", { command: "node --test; touch x" }), file("add.js", GOOD)],
  });
  expect((await w.run({ sandbox: false })).status).toBe("pass");
  expect(w.model.of("coder")[1].text).toContain("only test commands");
});
