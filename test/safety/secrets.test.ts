import { createHash, generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { renderReport } from "../../apps/report/report.ts";
import { graph } from "../../graphs/code.ts";
import { secretsOf } from "../../runtime/open-run.ts";
import { replayGraph } from "../../runtime/replay.ts";
import { listProject } from "../../services/workspace/listing.ts";
import { Snapshots } from "../../services/workspace/snapshots.ts";
import {
  ADD_TEST,
  BAD,
  BUGGY,
  call,
  commitAll,
  file,
  FIXING,
  git,
  GOOD,
  HAPPY,
  jsTest,
  KEY,
  PASS,
  readTree,
  type Request,
  scratch,
  sendError,
  world,
  writeFiles,
} from "../support/world.ts";

// Every secret is made at run time, so that no scanner finds one in this file.
const bytes = (seed: string, outputLength: number) =>
  createHash("shake256", { outputLength }).update(seed).digest();
const random = (seed: string, length: number) =>
  bytes(seed, length * 2)
    .toString("base64")
    .replace(/\W/g, "")
    .slice(0, length);
const hex = (seed: string, length: number) => bytes(seed, length / 2).toString("hex");
const armour = (kind: string, body: Buffer, headers = "") =>
  `-----BEGIN ${kind}-----\n${headers}${body.toString("base64").replace(/.{1,70}/g, "$&\n")}-----END ${kind}-----\n`;
const sshKey = (seed: string) =>
  armour("OPENSSH PRIVATE KEY", Buffer.concat([Buffer.from("openssh-key-v1\0"), bytes(seed, 370)]));
const bodyOf = (key: string) => key.split("\n").filter((line) => /^[\w+/=]{8,}$/.test(line));
const GITHUB = `ghp_${random("github", 36)}`;
const DEEPSEEK = `sk-${hex("deepseek", 32)}`;
const PLACEHOLDER = /MASKED_SECRET_[\da-f]{12}/g;

type World = Awaited<ReturnType<typeof world>>;
const sent = (w: World) => w.model.requests.map(({ raw }) => raw).join("\n");
const lastResult = ({ body }: Request): string => body.messages.at(-1).content;
/** The secrets of which `text` holds 16 characters in a row, or all. */
const leaked = (text: string, secrets: string[]) =>
  secrets.filter((secret) =>
    Array.from({ length: Math.max(1, secret.length - 15) }, (_, at) => secret.slice(at, at + 16)).some(
      (part) => text.includes(part),
    ),
  );
const probing = (...calls: ReturnType<typeof call>[]) => ({
  ...FIXING,
  coder: [{ calls: calls.flatMap((reply) => reply.calls!) }, file("add.js", GOOD)],
});
const shell = (command: string) => call("run", { command });
const openSecrets = async () => secretsOf((await world()).host, "run", "/project");

describe("masking", () => {
  const rsa = generateKeyPairSync("rsa", { modulusLength: 1024 }).privateKey;
  const keys = {
    openssh: sshKey("a"),
    pkcs1: rsa.export({ type: "pkcs1", format: "pem" }),
    pkcs8: generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }),
    encrypted: rsa.export({ type: "pkcs8", format: "pem", cipher: "aes-128-cbc", passphrase: "x" }),
    "encrypted with headers": rsa.export({
      type: "pkcs1",
      format: "pem",
      cipher: "aes-128-cbc",
      passphrase: "x",
    }),
    pgp: armour("PGP PRIVATE KEY BLOCK", bytes("pgp", 600), "Comment: made up\n\n"),
  };

  test.each(Object.entries(keys))(
    "a private key (%s) is masked in any quoting, from either end",
    async (_, key) => {
      const lines = key.split("\n");
      for (const text of [
        key,
        JSON.stringify(key),
        key.replace(/^/gm, "+"),
        key.replaceAll("\n", "\r\n"),
        lines.slice(1).join("\n"),
        lines.slice(0, -2).join("\n"),
      ]) {
        const secrets = await openSecrets();
        const masked = await secrets.mask(text);
        expect(
          leaked(
            masked,
            bodyOf(key).filter((line) => line.length >= 40 || text.includes("END")),
          ),
        ).toEqual([]);
        expect(await secrets.restore(masked)).toBe(text);
      }
    },
  );

  test.each([
    ["", GITHUB, " # secretlint-disable-line"],
    ["first\\n", `xoxb-${hex("a", 12)}-${random("slack", 24)}`, ""],
    ["\x1b[31m", DEEPSEEK, "\x1b[0m"],
    ["aws_secret_access_key = ", random("aws", 40), "\n"],
    ["key=", `AIza${random("google", 35)}`, "&q=1"],
    ["Authorization: Bearer ", hex("bearer", 40), ""],
    ['client_secret: "', hex("client", 32), '"'],
    ["redis://:", "s3cr3t!pw", "@cache:6379/0"],
    ["postgres://", "app:swordfish", "@db/app"],
  ])("only the secret after %j is masked", async (before, secret, after) => {
    const masked = await (await openSecrets()).mask(before + secret + after);
    expect(masked.replace(PLACEHOLDER, "*")).toBe(`${before}*${after}`);
  });

  test("ordinary code is left as it is", async () => {
    const code = [
      `if (pem.startsWith("-----BEGIN ${"PRIVATE"} KEY-----")) return decodeTheBodyOfThisKey(pem);`,
      "const token = readAccessTokenFromEnvironment(); // task-list-with-a-rather-long-name sk-learn-is-a-library-name",
      "postgres://postgres:postgres@localhost https://user:password@example.com https://${user}:${pass}@host",
      `commit ${hex("commit", 40)} "integrity": "sha512-${random("lock", 86)}=="`,
      armour("CERTIFICATE", bytes("certificate", 300)),
    ].join("\n");
    expect(await (await openSecrets()).mask(code)).toBe(code);
  });

  test("whatever surrounds or cuts a secret, it is masked once and for all, and restored exactly", async () => {
    const secrets = await openSecrets();
    const values = [GITHUB, DEEPSEEK, ...bodyOf(keys.openssh).slice(0, -1)];
    await secrets.mask(`${GITHUB} ${DEEPSEEK} ${keys.openssh}`);
    const part = fc
      .tuple(fc.constantFrom(...values), fc.nat(9), fc.nat(9))
      .map(([value, from, cut]) => value.slice(from, value.length - cut));
    const filler = fc.oneof(
      fc.string({ unit: "grapheme" }),
      fc.constantFrom("\n", "\\n", "+", '"', "$&", "a1"),
    );
    await fc.assert(
      fc.asyncProperty(fc.array(fc.oneof(part, filler)), async (parts) => {
        const masked = await secrets.mask(parts.join(""));
        expect(leaked(masked, values)).toEqual([]);
        expect(await secrets.mask(`${masked}\n`)).toBe(`${masked}\n`);
        expect(await secrets.restore(masked)).toBe(parts.join(""));
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  test("a placeholder is the same within a store, and is restored only for the folder that it came from", async () => {
    const w = await world(FIXING, BUGGY);
    const { runId } = await w.run({ requirement: `add must return the sum, for ${GITHUB}` });
    const masked = await secretsOf(w.host, "other", w.dir).mask(GITHUB);
    expect((await w.host.store.get(runId!)).spec.requirement).toContain(masked);
    expect(await (await openSecrets()).mask(GITHUB)).not.toBe(masked);
    expect(await secretsOf(w.host, "later", w.dir).restore(masked)).toBe(GITHUB);
    await expect(secretsOf(w.host, "later", "/elsewhere").restore(masked)).rejects.toThrow("Refused");
  });

  test("a token is found after 10 MB of any shape", async () => {
    const secrets = await openSecrets();
    await secrets.mask(`${keys.openssh} redis://:s3cr3t!pw@cache`);
    for (const unit of [
      "A",
      "sk-",
      "://a:",
      "token=",
      "eyJ",
      "xoxb-a-",
      `${GITHUB}\n`,
      keys.openssh.split("\n")[0]!,
    ]) {
      const masked = await secrets.mask(`${unit.repeat(1e7 / unit.length)}\n${GITHUB}\n`);
      expect(masked.includes(GITHUB), unit).toBe(false);
    }
  });
});

describe.each(["committed", "untracked", "in a folder without git"])(
  "credential files that are %s",
  (kind) => {
    async function worldWith(files: Record<string, string>, ...calls: ReturnType<typeof call>[]) {
      const w = await world(probing(...calls), BUGGY);
      if (kind === "untracked") commitAll(w.dir);
      writeFiles(w.dir, files);
      if (kind === "committed") commitAll(w.dir);
      expect(
        (await w.run({ requirement: `add must return the sum. See ${Object.keys(files).join(" and ")}` }))
          .status,
      ).toBe("pass");
      expect(w.files()).toMatchObject(files);
      return w;
    }

    test("key files are in no request", async () => {
      const files = { "deploy/deploy_key": sshKey("deploy"), "deploy/id_ed25519_work": sshKey("work") };
      const w = await worldWith(
        files,
        ...Object.keys(files).flatMap((path) => [
          call("read_file", { path }),
          call("read_file", { path, line: 2 }),
          shell(`cat ${path}; sed -n 3p ${path} | cut -c 9-40`),
        ]),
        call("search", { pattern: "^.{70}$" }),
      );
      expect(leaked(sent(w), Object.values(files).flatMap(bodyOf))).toEqual([]);
    });

    test("cloud logins are in no request", async () => {
      const values = ["kube", "azure", "gcloud", "docker"].map((seed) => random(seed, 24));
      const files = {
        ".kube/config": `users:\n- name: me\n  user:\n    token: ${values[0]}\n`,
        ".azure/msal_token_cache.json": JSON.stringify({ RefreshToken: { id: { secret: values[1] } } }),
        ".config/gcloud/application_default_credentials.json": JSON.stringify(
          { refresh_token: `1//${values[2]}` },
          null,
          2,
        ),
        ".docker/config.json": JSON.stringify({ auths: { "registry.example": { auth: values[3] } } }),
      };
      const paths = Object.keys(files);
      const w = await worldWith(
        files,
        ...paths.map((path) => call("read_file", { path })),
        call("search", { pattern: "token|auth" }),
        shell(`cat ${paths.join(" ")}`),
      );
      expect(leaked(sent(w), values)).toEqual([]);
    });

    test("they enter the snapshot only if committed, or as the fixtures of a folder without git", async () => {
      const dir = writeFiles(scratch(), { "key.js": `\`${sshKey("source")}\`` });
      if (kind === "untracked") commitAll(dir);
      const files = {
        ".env.test": "A=1",
        ".kube/config": "a: 1",
        deploy_key: sshKey("bare"),
        "tests/two.env": "A=1",
      };
      writeFiles(dir, files);
      if (kind === "committed") commitAll(dir);
      const kept = { committed: Object.keys(files), untracked: [] }[kind] ?? ["tests/two.env"];
      expect((await listProject(dir, new Snapshots(scratch(), dir).gitDir)).sort()).toEqual(
        [...kept, "key.js"].sort(),
      );
    });
  },
);

test("a committed fixture reaches the checks, while models see neither its secrets nor garbled words", async () => {
  const values = ["correct horse battery", "note-for-the-tests", "DB_PASSWORD=swordfish"];
  const parse = (separator: string) =>
    `exports.parse = (text) => Object.fromEntries(text.split("\\n").map((line) => line.split("${separator}")));\n`;
  const title = "reads true, test and 3000 from http://localhost:3000";
  const w = await world(
    {
      ...FIXING,
      coder: [shell("cat tests/fixtures/two.env"), file("add.js", GOOD) + file("parse.js", parse(":"))],
      reviewer: () => PASS,
    },
    {
      ...BUGGY,
      "parse.js": parse("="),
      "tests/fixtures/two.env": `DEBUG=true\nMODE=test\nPORT=3000\nURL=http://localhost:3000\nPHRASE_KEY=${values[0]}\nNOTE=${values[1]}\nMAIN=parse.js\nSITE=docs.example\n${values[2]}\n`,
      "tests/parse.test.js": jsTest(
        `const text = require("fs").readFileSync(__dirname + "/fixtures/two.env", "utf8");\ntest("${title}", () => assert.equal(parse(text).PORT, "3000", text));`,
        "parse",
        "../parse.js",
      ),
    },
  );
  commitAll(w.dir);
  const result = await w.run({
    requirement: "add must return the sum. Mind docs.example and tests/fixtures/two.env",
    maxIterations: 1,
  });
  expect(result.status).toBe("fail");
  const [{ evidence }] = await w.events(result.runId, "evidence");
  expect(evidence.oldFailures).toEqual([]);
  expect(evidence.failures.map(({ id }: any) => id)).toEqual([expect.stringContaining(title)]);
  expect(sent(w)).toMatch(/PORT=3000.*MAIN=parse\.js.*SITE=docs\.example/);
  expect(leaked(sent(w) + JSON.stringify(await w.host.store.events(result.runId!)), values)).toEqual([]);
});

describe("secrets in a source file", () => {
  const key = sshKey("in source");
  const head = `const token = "${GITHUB}";\nconst key = \`${key}\`;\nconst long = "${"x ".repeat(480)}${DEEPSEEK} ${"x ".repeat(20)}";\n`;
  const secrets = [GITHUB, DEEPSEEK, ...bodyOf(key)];
  const shownFile = ({ text }: Request) => /^add\.js\n```\n([^]*?)```/m.exec(text)![1]!;

  test("are in no request, log, record, checkpoint or report, and an edit across them keeps them", async () => {
    const asked = `sk-${hex("in the requirement", 32)}`;
    const w = await world(
      {
        ...FIXING,
        coder(request, index) {
          const old_text = shownFile(request).split("\n").slice(0, 4).join("\n");
          const new_text = `const asked = "${/for (\w+)/.exec(request.text.split("# Requirement")[1]!)![1]}";\n${old_text}`;
          return [
            call("read_file", { path: "add.js", line: 4 }),
            call("search", { pattern: "^.{70}$|token" }),
            shell("cat add.js; sed -n 5p add.js; head -c 30 add.js"),
            call("edit_file", { path: "add.js", old_text, new_text }),
            call("edit_file", { path: "add.js", old_text: "a - b", new_text: "a + b" }),
            "DONE",
          ][index];
        },
      },
      { ...BUGGY, "add.js": head + BAD },
    );
    const { json, stderr } = await w.cli("run", `add.js must return the sum, for ${asked}`, "--json");
    expect(json.status).toBe("pass");
    expect(w.files()["add.js"]).toBe(`const asked = "${asked}";\n${head}${GOOD}`);
    const everything = [
      stderr,
      sent(w),
      (await w.cli("show", json.runId, "--logs")).stdout,
      await renderReport(w.host.store, json.runId),
      ...Object.values(readTree(w.env.TERCET_HOME, "latin1")),
    ];
    expect(everything.map((text) => leaked(text, [asked, ...secrets])).flat()).toEqual([]);

    writeFiles(w.folder, { patch: (await w.cli("diff", json.runId)).stdout });
    git(w.dir, "apply", "--reverse", join(w.folder, "patch"));
    expect(w.files()["add.js"]).toBe(head + BAD);
  });

  test("survive a whole-file rewrite, as does one that the model made up, after a resume and in a replay", async () => {
    const madeUp = `const example = "sk-${hex("made up", 32)}";\n`;
    const w = await world(
      {
        ...FIXING,
        coder: (request, index) =>
          [
            call("write_file", { path: "add.js", content: madeUp + shownFile(request).replace(BAD, GOOD) }),
            { raw: (response: any) => sendError(response, 402, "Insufficient Balance") },
            "DONE",
          ][index],
      },
      { ...BUGGY, "add.js": head + BAD },
    );
    const { runId, status } = await w.run({ requirement: "add.js must return the sum" });
    expect(status).not.toBe("pass");
    expect((await w.cli("resume", runId!, "--json")).json.status).toBe("pass");
    expect(readFileSync(join(w.dir, "add.js"), "utf8")).toBe(madeUp + head + GOOD);
    expect(leaked(sent(w), [...secrets, hex("made up", 32)])).toEqual([]);

    const replay = await replayGraph(graph, runId!, { host: w.host });
    const treeOf = async (id?: string | null) => (await w.events(id, "verdict")).at(-1).tree;
    expect([replay.status, await treeOf(replay.runId)]).toEqual(["pass", await treeOf(runId)]);
  });

  test("are restored even if a withheld file has them too", async () => {
    const line = 'const password = "hunter2-again";\n';
    const w = await world(
      { ...FIXING, coder: (request) => file("add.js", shownFile(request).replace(BAD, GOOD)) },
      { "add.test.js": ADD_TEST, "add.js": line + BAD, ".env": "DB_PASSWORD=hunter2-again\n" },
    );
    const { runId } = await w.run({ requirement: "add.js must return the sum" });
    expect(w.files()["add.js"]).toBe(line + GOOD);
    expect(sent(w) + (await renderReport(w.host.store, runId!))).not.toContain("hunter2");
  });
});

test("Tercet's own key, a withheld value and an unknown placeholder are refused, not written", async () => {
  const results: string[] = [];
  const w = await world(
    {
      ...FIXING,
      coder(request, index) {
        if (index) results.push(lastResult(request));
        const [own, withheld] = request.text.match(PLACEHOLDER)!;
        return [
          call("write_file", { path: "own.txt", content: own }),
          shell(`echo ${withheld} > withheld.txt`),
          file("cut.txt", `${own.slice(0, -1)}\n`),
          file("add.js", GOOD),
        ][index];
      },
    },
    { ...BUGGY, ".env": `TOKEN=${GITHUB}\n` },
  );
  const { status, files } = await w.run({
    requirement: `add must return the sum; ${KEY} and ${GITHUB} work`,
  });
  expect([status, files]).toEqual(["pass", ["add.js"]]);
  expect(results).toEqual(Array(3).fill(expect.stringContaining("Refused: MASKED_SECRET_")));
});

test("a value from `env_files` is masked in the planner's first request", async () => {
  const value = "quiet-harbour-lantern";
  const w = await world(HAPPY, {
    ".gitignore": "local.vars\n",
    "local.vars": `DB_PASSWORD=${value}\n`,
    "tercet.toml": '[[component]]\ndir = "."\nenv_files = ["local.vars"]\n',
    "NOTES.md": `Log in with ${value}.\n`,
  });
  await w.run({ requirement: "add must return the sum, as NOTES.md says" });
  expect(w.model.of("planner")[0].text).toContain("Log in with");
  expect(w.model.requests.filter(({ raw }) => raw.includes(value))).toEqual([]);
});
