import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { readFile } from "../../agent/tools/read-file.ts";
import { type Environment, loadEnvironment } from "../../services/environment.ts";
import { complete } from "../../services/model/client.ts";
import { Dialect } from "../../services/model/dialect.ts";
import { roleOf } from "../../services/model/model.ts";
import { describeService, modelsOf, readModelSettings } from "../../services/model/settings.ts";
import { runProcess } from "../../services/process.ts";
import { chooseBackend, NO_SANDBOX } from "../../services/sandbox/backends.ts";
import { Toolchains } from "../../project/toolchains.ts";
import { Sandbox } from "../../services/sandbox/sandbox.ts";
import { Store } from "../../services/store/store.ts";
import type { Message, Reply } from "../../state/chat.ts";
import { messageOf, TercetError } from "../../state/errors.ts";
import { EXIT_CODES } from "../../state/result.ts";
import type { ModelSettings } from "../../state/settings.ts";
import { print, printJson, table } from "./output.ts";
import type { Invocation } from "./program.ts";

interface Finding {
  name: string;
  ok: boolean;
  /** False for what only some work needs, such as a toolchain. */
  required: boolean;
  detail: string;
}

const WORD = "marigold";
const TOOLCHAINS = {
  python: ["python3 --version", "Install Python 3"],
  pytest: ["python3 -m pytest --version", "Run `pip install pytest`; until then unittest is used"],
  javascript: ["node --version", "Put node on the PATH"],
  go: ["go version", "Install Go"],
  rust: ["cargo --version", "Install Rust with rustup"],
  java: ["mvn --version 2>/dev/null", "Install a JDK and Maven"],
} as const;

async function examine(
  name: string,
  look: () => Promise<string> | string,
  required: boolean = true,
): Promise<Finding> {
  try {
    return { name, ok: true, required, detail: (await look()).trim().split("\n")[0] ?? "" };
  } catch (error) {
    return { name, ok: false, required, detail: messageOf(error) };
  }
}

function nodeVersion(): string {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  if (major < 26 || (major === 26 && minor < 11))
    throw new Error(`${process.version} is too old. Install Node 26.11 or later.`);
  return process.version;
}

async function gitVersion(): Promise<string> {
  const { exitCode, stdout } = await runProcess("git", ["--version"]);
  if (exitCode !== 0) throw new Error("git is not installed. Install it with your package manager.");
  return stdout.toString();
}

/** A tool loop of two steps, as the coder would make it. Many services fail only at the second. */
async function tryToolLoop(settings: ModelSettings, model: string): Promise<Finding> {
  const roles = ["coder", ...Object.keys(settings.roles)].map((name) => roleOf(settings, [name]));
  const role = roles.find((each) => each.model === model) ?? settings.defaults;
  const messages: Message[] = [
    { role: "system", text: "You are being checked. Be brief." },
    { role: "user", text: "Call read_file on word.txt, then reply with the word in that file." },
  ];
  const { name, description, parameters } = readFile;
  const request = {
    role,
    messages,
    tools: [{ name, description, parameters }],
    withoutTools: "Reply with OK.",
  };
  const quick = { ...settings, retries: 0, deadline: Math.min(settings.deadline, 120) };
  const ask = async (): Promise<Reply> => (await complete(quick, request, { silenceSeconds: 60 })).reply;
  const finding = (ok: boolean, outcome: string): Finding => {
    const lessons = [...new Dialect(settings, model).known.lessons].map((lesson) => `; it ${lesson}`);
    return { name: "model", ok, required: ok, detail: `${model} ${outcome}${lessons.join("")}` };
  };

  const first = await ask();
  if (first.isBare) return finding(true, "replies, and will send whole files");
  if (!first.toolCalls.length)
    return finding(false, "replies, but did not call the tool that it was asked to");
  messages.push(
    { role: "assistant", ...first },
    ...first.toolCalls.map(({ id }): Message => ({ role: "tool", callId: id, text: WORD })),
  );
  const isRead = (await ask()).text.toLowerCase().includes(WORD);
  return finding(
    isRead,
    isRead
      ? "replies, calls a tool and reads its result"
      : "replies and calls a tool, but did not use its result",
  );
}

/** Tells apart an endpoint that is down, a bad key and a model that will not work. */
async function examineService(environment: Environment): Promise<Finding[]> {
  let settings: ModelSettings | undefined;
  const key = await examine("key", () => describeService((settings = readModelSettings(environment.layers))));
  if (!settings) return [key];
  const findings = [
    key,
    { name: "endpoint", ok: true, required: true, detail: `${settings.baseUrl} answers` },
  ];
  for (const model of modelsOf(settings)) {
    try {
      findings.push(await tryToolLoop(settings, model));
    } catch (error) {
      const code = error instanceof TercetError ? error.code : "unavailable";
      const name =
        code === "auth" || code === "balance"
          ? "key"
          : code === "unavailable" || code === "timeout"
            ? "endpoint"
            : "model";
      const slow = `${model} is slow to reply. Try again, and give a run a high --timeout.`;
      const failed = {
        name,
        ok: false,
        required: true,
        detail: code === "timeout" ? slow : messageOf(error),
      };
      if (name !== "model") return findings.map((finding) => (finding.name === name ? failed : finding));
      findings.push(failed);
    }
  }
  return findings;
}

/** Toolchains are tried inside the sandbox, since that is where they must work. */
async function examineSandbox(): Promise<Finding[]> {
  using folder = mkdtempDisposableSync(join(tmpdir(), "tercet-doctor-"));
  let backend = NO_SANDBOX;
  const findings = [await examine("sandbox", async () => (backend = await chooseBackend(folder.path)).name)];
  const sandbox = new Sandbox(backend, folder.path);
  for (const [name, [line, fix]] of Object.entries(TOOLCHAINS)) {
    const look = async (): Promise<string> => {
      const { exitCode, output } = await Toolchains.around(folder.path).ask(sandbox, line);
      if (exitCode !== 0) throw new Error(`not found. ${fix}.`);
      return output;
    };
    findings.push(await examine(name, look, false));
  }
  return findings;
}

export async function doctor({ flags }: Invocation): Promise<void> {
  let environment: Environment | undefined;
  const store = await examine("store", async () => {
    environment = await loadEnvironment();
    await (await Store.open(environment)).db.close();
    return environment.databaseUrl ? "PostgreSQL" : environment.home;
  });
  const [service, sandbox] = await Promise.all([
    environment ? examineService(environment) : [],
    examineSandbox(),
  ]);
  const checks = [
    await examine("node", nodeVersion),
    await examine("git", gitVersion),
    store,
    ...service,
    ...sandbox,
  ];
  const ok = checks.every((check) => check.ok || !check.required);
  process.exitCode = ok ? 0 : EXIT_CODES.error;
  if (flags.json) printJson({ ok, checks });
  else
    print(
      table(checks.map((check) => [check.ok ? "✓" : check.required ? "✗" : "-", check.name, check.detail])),
    );
}
