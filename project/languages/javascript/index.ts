import { homedir } from "node:os";
import { basename, join } from "node:path";
import type { Language } from "../../language.ts";
import { checkIn } from "../../steps.ts";
import { JS_TEST } from "./command.ts";
import { components, RUNNERS } from "./components.ts";
import { CODE, grammar, resolve } from "./grammar.ts";
import { installer } from "./installer.ts";
import { parseManifest } from "./manifest.ts";
import { nodeTest } from "./node-test.ts";

const TEST_NAME = /^(tests?|[^/]*[._-](test|spec)|test-[^/]*)\.[cm]?[jt]sx?$/;
const HOOKS =
  /(^|\/)(\.mocharc[^/]*|(jest|vitest)\.(config|setup|workspace)[^/]*|setupTests\.[^/]+)$|(^|\/)node_modules\//;
const LINT_SETTINGS =
  /^(\.eslint[^/]*|eslint\.config\.\w+|\.oxlintrc\.json|biome\.jsonc?|tsconfig[^/]*\.json)$/;

export const javascript: Language = {
  name: "javascript",
  role(path) {
    const name = basename(path);
    if (CODE.test(name)) return TEST_NAME.test(name) ? "test" : "source";
    if (name === "package.json") return "manifest";
    return ["package-lock.json", "pnpm-lock.yaml", "yarn.lock"].includes(name) ? "lock" : undefined;
  },
  grammar,
  resolve,
  testSettings(path, text, { hooks }) {
    const name = basename(path);
    if (HOOKS.test(path)) return { fixed: { "how tests are run": text } };
    if (LINT_SETTINGS.test(name)) return { kept: { "the linter's settings": text } };
    if (name.startsWith("vite.config.")) return { fixed: { "the test settings": hooks.join("\n") } };
    if (name !== "package.json") return undefined;
    const { scripts, jest, mocha } = parseManifest(text);
    const checking = Object.entries(scripts).filter(
      ([key, line]) => /^(pre|post)?(test|lint|typecheck)/.test(key) && !line.includes("no test specified"),
    );
    return {
      fixed: { "Jest's settings": jest, "Mocha's settings": mocha },
      kept: Object.fromEntries(checking.map(([key, line]) => [`the ${key} script`, line])),
    };
  },
  components,
  infer: async (path) => (JS_TEST.test(path) ? checkIn(".", nodeTest.name, "node --test") : undefined),
  guide: async () => nodeTest.guide,
  runners: RUNNERS,
  toolchain: {
    identify: "node -p process.execPath",
    variables: /^COREPACK_HOME$/,
    folders: () => [process.env.COREPACK_HOME ?? join(homedir(), ".cache/node/corepack")],
    caches: () => [join(homedir(), ".npm/_cacache")],
    env: ({ isOffline }) => ({ npm_config_offline: String(isOffline) }),
    inside: (folder) => (basename(folder) === "node_modules" ? { bin: ".bin" } : undefined),
  },
  installer,
};
