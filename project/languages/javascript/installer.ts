import { isBuiltin } from "node:module";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { shellWords } from "../../../services/process.ts";
import type { Installer } from "../../installer.ts";
import { foldersWith } from "../../view.ts";
import { dependenciesOf, parseManifest } from "./manifest.ts";

/** Which registry to ask, with no variable to fill in. */
const SAFE_SETTING =
  /^((@[\w.-]+:)?registry|\/\/\S+:_authToken|legacy-peer-deps|save-exact|omit-lockfile-registry-resolved) *=[^$]*$/;

export const installer: Installer = {
  prefix: "npm",
  spec: /^(@[a-z\d][\w.-]*\/)?[a-z\d][\w.-]*(?<!\.tgz)(@[\^~]?\d[\w.-]*)?$/,
  registry: {
    files: () => [process.env.NPM_CONFIG_USERCONFIG ?? join(homedir(), ".npmrc")],
    variables: /^npm_config_(registry|userconfig|cafile|(https_)?proxy|noproxy)$/i,
    env: { npm_config_ignore_scripts: "true", npm_config_audit: "false" },
  },
  confine(job) {
    for (const dir of new Set([".", ...foldersWith(job.project, "package.json")])) {
      const lines = job.usersFile(join(dir, ".npmrc")).split(/\r?\n/);
      job.remove(join(dir, ".npmrc"));
      job.write(join(dir, ".npmrc"), lines.filter((line) => SAFE_SETTING.test(line)).join("\n"));
    }
  },
  async add(job, spec, dir) {
    const [name, path] = [spec.replace(/(?<=.)@.*/, ""), join(dir, "package.json")];
    if (isBuiltin(name) || (name === spec && name in dependenciesOf(parseManifest(job.read(path)))))
      return [];
    if (!job.read(path)) job.write(path, "{}\n");
    await job.fetch(shellWords(["npm", "install", "--package-lock-only", spec]), dir);
    return [path];
  },
  async sync(job) {
    const dirs = [...new Set(job.changed.map((path) => dirname(path)))];
    for (const dir of dirs) await job.fetch("npm install", dir);
    return { folders: dirs.map((dir) => join(dir, "node_modules")) };
  },
  refusal(_, before, after) {
    const old = dependenciesOf(parseManifest(before));
    const odd = Object.entries(dependenciesOf(parseManifest(after))).find(
      ([name, range]) => old[name] !== range && /[:/]/.test(range),
    );
    return odd && `${odd.join("@")} is not a registry package`;
  },
};
