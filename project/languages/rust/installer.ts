import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { shellWords } from "../../../services/process.ts";
import type { Installer } from "../../installer.ts";

const SETTINGS = /(^|\/)(\.cargo\/config|rust-toolchain)(\.toml)?$/;

export function cargoHome(name: string): string {
  return join(process.env.CARGO_HOME ?? join(homedir(), ".cargo"), name);
}

export const installer: Installer = {
  prefix: "cargo",
  spec: /^[a-z][\w-]*(@\d[\w.]*)?$/i,
  registry: {
    files: () => ["config.toml", "config", "credentials.toml"].map(cargoHome),
    variables: /^CARGO_(REGISTR|HTTP_|NET_)/,
  },
  settings: SETTINGS,
  confine(job) {
    for (const path of job.project.files) if (SETTINGS.test(path)) job.remove(path);
  },
  async add(job, spec, dir) {
    if (!job.read(join(dir, "Cargo.toml"))) await job.build("cargo init --vcs=none --name=app", dir);
    await job.fetch(shellWords(["cargo", "add", spec]), dir);
    return [join(dir, "Cargo.toml")];
  },
  async sync(job) {
    for (const dir of new Set(job.changed.map((path) => dirname(path)))) await job.fetch("cargo fetch", dir);
    return {};
  },
  refusal: () => undefined,
};
