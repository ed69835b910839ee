import { execSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import { createServer as createTlsServer } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { loadEnvironment } from "../../services/environment.ts";
import { readModelSettings } from "../../services/model/settings.ts";
import { call, has, KEY, scratch, world, writeFiles } from "../support/world.ts";
import { service, settingsOf } from "./service.ts";

/** No resolver knows this name, and only the proxies below are asked for it. */
const HOST = "model.invalid";
const LOGIN = `Basic ${btoa("me:p@ss")}`;

async function portOf(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

/** It asks for a login, and leads every request and tunnel to one loopback port. */
async function startProxy(target: () => number) {
  const seen: string[] = [];
  const proxy = createServer((incoming, response) => {
    const { url, method, headers } = incoming;
    seen.push(url!);
    if (headers["proxy-authorization"] !== LOGIN) return void response.writeHead(407).end();
    const options = { host: "127.0.0.1", port: target(), path: new URL(url!).pathname, method, headers };
    incoming.pipe(
      request(options, (answer) => answer.pipe(response.writeHead(answer.statusCode!, answer.headers))),
    );
  }).on("connect", ({ url, headers }, socket) => {
    seen.push(`${url} ${headers.authorization}`);
    if (headers["proxy-authorization"] !== LOGIN) return void socket.end("HTTP/1.1 407 Login\r\n\r\n");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket
      .on("error", () => {})
      .pipe(connect(target(), "127.0.0.1"))
      .on("error", () => {})
      .pipe(socket);
  });
  return { seen, address: `127.0.0.1:${await portOf(proxy)}` };
}

test("a call goes through HTTP_PROXY, and one to loopback does not", async () => {
  const proxy = await startProxy(() => Number(new URL(far.url).port));
  const env = { HTTP_PROXY: `http://me:p%40ss@${proxy.address}` };
  const far = await service(() => "far", { ...env, OPENAI_BASE_URL: `http://${HOST}/v1` });
  const near = await service(() => "near", env);
  expect([(await far.ask()).reply.text, (await near.ask()).reply.text]).toEqual(["far", "near"]);
  expect(proxy.seen).toEqual([`http://${HOST}/v1/chat/completions`]);
});

test.each(["http", "https"])("a proxy that wants a login for %s is named at once", async (scheme) => {
  const proxy = await startProxy(() => 0);
  const s = await service(() => "ok", {
    [`${scheme}_proxy`]: proxy.address,
    OPENAI_BASE_URL: `${scheme}://${HOST}`,
  });
  await expect(s.ask()).rejects.toThrow(/The proxy refused.*user:password/);
  expect(proxy.seen).toHaveLength(1);
});

test.skipIf(!has("openssl version"))(
  "doctor makes its tool loop through a tunnel, which hides the key",
  async () => {
    const folder = scratch();
    execSync(
      `openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=${HOST} -addext subjectAltName=DNS:${HOST}`,
      { cwd: folder, stdio: "pipe" },
    );
    const [key, cert] = ["key", "cert"].map((name) => readFileSync(join(folder, name)));
    const port = await portOf(
      createTlsServer({ key, cert }, (socket) =>
        socket
          .on("error", () => {})
          .pipe(connect(Number(new URL(w.model.url).port), "127.0.0.1"))
          .on("error", () => {})
          .pipe(socket),
      ),
    );
    const proxy = await startProxy(() => port);
    const env = {
      DEEPSEEK_BASE_URL: `https://${HOST}`,
      https_proxy: `http://me:p%40ss@${proxy.address}`,
      no_proxy: "none.invalid",
    };
    const w = await world(
      ({ body }, index) => (index ? body.messages.at(-1).content : call("read_file", { path: "word.txt" })),
      {},
      { ...env, NODE_EXTRA_CA_CERTS: join(folder, "cert") },
    );
    const { stdout } = await w.cli("doctor");
    expect(stdout).toMatch(
      /through the proxy 127[^]*✓ +model +deepseek-flash replies, calls a tool and reads its result/,
    );
    expect(stdout).not.toContain("p%40ss");
    expect(new Set(proxy.seen)).toEqual(new Set([`${HOST}:443 undefined`]));
    // This process does not trust the certificate.
    await expect((await service(() => "ok", env)).ask()).rejects.toThrow("NODE_EXTRA_CA_CERTS");
  },
);

test("Ctrl-C does not wait for a proxy that never opens its tunnel", async () => {
  const silent = createServer();
  const w = await world(
    {},
    {},
    {
      DEEPSEEK_BASE_URL: `https://${HOST}`,
      https_proxy: `127.0.0.1:${await portOf(silent)}`,
      no_proxy: "none.invalid",
    },
  );
  const running = w.start("run", "add");
  await once(silent, "connect");
  running.child.kill("SIGINT");
  await expect.poll(() => running.child.exitCode, { timeout: 12_000 }).toBe(130);
});

// No request is made here.
test.each([
  ["https://a.corp.invalid", {}, true],
  ["https://a.corp.invalid", { NO_PROXY: "x.invalid, CORP.invalid" }, false],
  ["https://a.corp.invalid", { no_proxy: "*.corp.invalid" }, false],
  ["https://corp.invalid", { no_proxy: ".corp.invalid:443" }, false],
  ["https://corp.invalid:8443", { no_proxy: "corp.invalid:443" }, true],
  ["https://notcorp.invalid", { NO_PROXY: "corp.invalid" }, true],
  ["https://corp.invalid", { NO_PROXY: "*" }, false],
  ["https://192.0.2.7", {}, true],
  ["https://192.0.2.7", { NO_PROXY: "::1,192.0.2.0/24" }, false],
  ["https://localhost.corp.invalid", {}, true],
  ["http://corp.invalid", {}, false],
  ["https://localhost:1", {}, false],
  ["https://127.0.0.1:1", {}, false],
  ["https://[::1]:1", {}, false],
])("%s with %j goes through HTTPS_PROXY: %s", (OPENAI_BASE_URL, env, isProxied) => {
  const { proxy } = settingsOf({ OPENAI_BASE_URL, OPENAI_MODEL: "m", HTTPS_PROXY: "127.0.0.1:1", ...env });
  expect(proxy).toBe(isProxied ? "http://127.0.0.1:1/" : undefined);
});

test("a project's .env can neither set a proxy nor go round the user's", async () => {
  const dir = writeFiles(scratch(), {
    ".env": "HTTP_PROXY=http://127.0.0.1:2\nhttp_proxy=http://127.0.0.1:2\nNO_PROXY=*",
  });
  const mine = { TERCET_HOME: scratch(), DEEPSEEK_BASE_URL: `http://${HOST}`, DEEPSEEK_API_KEY: KEY };
  const proxyWith = async (env) =>
    readModelSettings((await loadEnvironment({ ...mine, ...env }, dir)).layers).proxy;
  expect([await proxyWith({}), await proxyWith({ HTTP_PROXY: "127.0.0.1:1" })]).toEqual([
    undefined,
    "http://127.0.0.1:1/",
  ]);
  await expect(proxyWith({ HTTP_PROXY: "socks5://127.0.0.1:1" })).rejects.toThrow(
    "not the address of an HTTP proxy",
  );
});
