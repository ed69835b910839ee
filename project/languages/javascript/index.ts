import { basename } from "node:path";
import type { Language } from "../../language.ts";
import { checkIn } from "../../steps.ts";
import { CODE, isTestFile, TEST_NAME } from "./command.ts";
import { components } from "./components.ts";
import { grammar } from "./grammar.ts";
import { installer } from "./installer.ts";
import { corepackHome, isUnderPlugNPlay, usersCaches } from "./managers.ts";
import { LOCKS } from "./manifest.ts";
import { resolve } from "./resolve.ts";
import { nodeTest, RUNNERS } from "./runners.ts";
import { expand } from "./scripts.ts";
import { testSettings } from "./settings.ts";
import { PNPM_WORKSPACE } from "./workspace.ts";

export const javascript: Language = {
  name: "javascript",
  role(path) {
    const name = basename(path);
    if (CODE.test(name)) return TEST_NAME.test(name) ? "test" : "source";
    if (name === "package.json" || name === PNPM_WORKSPACE) return "manifest";
    return LOCKS.includes(name) ? "lock" : undefined;
  },
  grammar,
  resolve,
  testSettings,
  components,
  // Under Plug'n'Play a script finds its programs only if Yarn starts it.
  expand: (words, dir, project) => (isUnderPlugNPlay(project, dir) ? undefined : expand(words, dir, project)),
  infer: async (path) => (isTestFile(path) ? checkIn(".", nodeTest.name, "node --test") : undefined),
  guide: async () => nodeTest.guide,
  runners: RUNNERS,
  toolchain: {
    identify: "node -p process.execPath",
    folders: () => [corepackHome() ?? []].flat(),
    caches: usersCaches,
    keeps: { cache: ["jest"] },
    env({ isOffline }) {
      const home = corepackHome();
      return { npm_config_offline: String(isOffline), ...(home && { COREPACK_HOME: home }) };
    },
    inside: (folder) => (basename(folder) === "node_modules" ? { bin: ".bin" } : undefined),
  },
  installer,
};
