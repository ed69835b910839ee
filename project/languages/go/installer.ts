import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { shellWords } from "../../../services/process.ts";
import type { Installer } from "../../installer.ts";

export const installer: Installer = {
  prefix: "go",
  spec: /^[a-z\d][\w.-]*\.[a-z]+(\/\w[\w.-]*)+(@v[\w.-]+)?$/i,
  registry: {
    files: () => [".config/go/env", ".netrc", ".gitconfig"].map((path) => join(homedir(), path)),
    variables: /^GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|INSECURE|ENV)$/,
  },
  async add(job, spec, dir) {
    if (!job.read(join(dir, "go.mod"))) await job.build("go mod init app", dir);
    await job.fetch(shellWords(["go", "get", spec]), dir);
    return ["go.mod", "go.sum"].map((name) => join(dir, name));
  },
  async sync(job) {
    for (const dir of new Set(job.changed.map((path) => dirname(path))))
      await job.fetch("go mod download", dir);
    return {};
  },
  refusal: () => undefined,
};
