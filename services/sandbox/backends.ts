import { mkdtempDisposableSync } from "node:fs";
import { join } from "node:path";
import { TercetError } from "../../state/errors.ts";
import { IS_MAC } from "../platform.ts";
import { bubblewrap } from "./bubblewrap.ts";
import { namespaces } from "./namespaces.ts";
import type { Backend } from "./policy.ts";
import { Sandbox } from "./sandbox.ts";
import { seatbelt } from "./seatbelt.ts";
import { selfTest } from "./self-test.ts";

/** In order of preference. Each passes the same contract tests. */
export const BACKENDS: Backend[] = IS_MAC
  ? [seatbelt]
  : [bubblewrap(true), namespaces(true), bubblewrap(false), namespaces(false)];
export const NO_SANDBOX: Backend = { name: "none", canMount: false };
const OR_UNISOLATED = "or pass --no-sandbox to run the checks unisolated.";

/** Why a backend does not work here: it is not installed, the kernel denies it, or it does not confine. */
export async function probeBackend(backend: Backend, folder: string): Promise<string | undefined> {
  const sandbox = new Sandbox(backend, folder);
  // Namespaces exist or fail. A profile's rules may mean less to one release of macOS than to another.
  if (!backend.canMount) return selfTest(sandbox, folder);
  using lower = mkdtempDisposableSync(join(folder, "probe-"));
  const { exitCode, output } = await sandbox.run(
    { line: "true", cwd: "/", env: {}, timeoutMs: 20_000 },
    { mounts: [{ source: lower.path, target: "/probe", access: "overlay" }] },
  );
  return exitCode === 0 ? undefined : output.trim().split("\n")[0] || `exit ${exitCode}`;
}

async function firstWorkingBackend(folder: string): Promise<Backend> {
  if (process.platform !== "linux" && !IS_MAC) {
    const remedy = `Run Tercet in a Linux VM or WSL 2, ${OR_UNISOLATED}`;
    throw new TercetError("sandbox", `There is no sandbox for ${process.platform}`, remedy);
  }
  let problem: string | undefined;
  for (const backend of BACKENDS) {
    if (!(problem = await probeBackend(backend, folder))) return backend;
  }
  const remedy = IS_MAC
    ? "macOS allows no sandbox inside another, such as a coding agent's. Start Tercet outside it, use a Linux VM"
    : "Allow user namespaces (on Ubuntu 24.04: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0), install bubblewrap";
  throw new TercetError(
    "sandbox",
    `No sandbox works on this machine (${problem})`,
    `${remedy}, ${OR_UNISOLATED}`,
  );
}

let chosen: Backend | undefined;

/** A fact about the machine, so it is found once for all runs of a process. */
export async function chooseBackend(folder: string): Promise<Backend> {
  return (chosen ??= await firstWorkingBackend(folder));
}
