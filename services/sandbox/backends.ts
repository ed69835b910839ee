import { mkdtempDisposableSync } from "node:fs";
import { join } from "node:path";
import { TercetError } from "../../state/errors.ts";
import { bubblewrap } from "./bubblewrap.ts";
import { namespaces } from "./namespaces.ts";
import type { Backend } from "./policy.ts";
import { Sandbox } from "./sandbox.ts";

/** In order of preference. Each passes the same contract tests. */
export const BACKENDS: Backend[] = [bubblewrap(true), namespaces(true), bubblewrap(false), namespaces(false)];
export const NO_SANDBOX: Backend = { name: "none" };

/** Why a backend does not work here: it is not installed, or the kernel denies namespaces or overlays. */
export async function probeBackend(backend: Backend, folder: string): Promise<string | undefined> {
  using lower = mkdtempDisposableSync(join(folder, "probe-"));
  const { exitCode, output } = await new Sandbox(backend, folder).run(
    { line: "true", cwd: "/", env: {}, timeoutMs: 20_000 },
    { mounts: [{ source: lower.path, target: "/probe", access: "overlay" }] },
  );
  return exitCode === 0 ? undefined : output.trim().split("\n")[0] || `exit ${exitCode}`;
}

async function firstWorkingBackend(folder: string): Promise<Backend> {
  if (process.platform !== "linux") {
    const remedy = "Run Tercet in a Linux VM or WSL 2, or pass --no-sandbox to run the checks unisolated.";
    throw new TercetError("sandbox", `There is no sandbox for ${process.platform}`, remedy);
  }
  let problem: string | undefined;
  for (const backend of BACKENDS) {
    if (!(problem = await probeBackend(backend, folder))) return backend;
  }
  const remedy =
    "Allow user namespaces (on Ubuntu 24.04: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0), " +
    "install bubblewrap, or pass --no-sandbox to run the checks unisolated.";
  throw new TercetError("sandbox", `No sandbox works on this machine (${problem})`, remedy);
}

let chosen: Backend | undefined;

/** A fact about the machine, so it is found once for all runs of a process. */
export async function chooseBackend(folder: string): Promise<Backend> {
  return (chosen ??= await firstWorkingBackend(folder));
}
