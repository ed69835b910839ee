import { basename } from "node:path";
import stripJsonComments from "strip-json-comments";
import type { TestSettings } from "../../language.ts";
import type { Syntax } from "../../syntax.ts";
import { parseManifest } from "./manifest.ts";
import { LINT_SCRIPTS, testScriptOf } from "./scripts.ts";
import { parseYaml } from "./workspace.ts";

const HOOKS =
  /(^|\/)(\.(mocha|c8|nyc)rc[^/]*|(jest|vitest|ava)\.(config|setup|workspace)[^/]*|setupTests\.[^/]+)$|(^|\/)node_modules\//;
const LINT_SETTINGS = /^(\.eslint[^/]*|eslint\.config\.\w+|\.oxlintrc\.json|biome\.jsonc?)$/;
const STRICTNESS = /^(strict\w*|no(?!Emit)\w+|check\w+|skip\w+|allowUn\w+|exactOptional\w+|exclude|extends)$/;

/** A data file's values, so that its layout and comments do not count. Code stays as it is. */
function valuesOf(name: string, text: string): unknown {
  if (!text || !/\.(jsonc?|ya?ml)$/.test(name)) return text;
  if (!name.includes(".json")) return parseYaml(text);
  return JSON.parse(stripJsonComments(text, { trailingCommas: true }));
}

function ofManifest(text: string): TestSettings {
  const manifest = parseManifest(text);
  const { scripts } = manifest;
  const isChecking = (name: string): boolean =>
    name === "test"
      ? Boolean(testScriptOf(manifest))
      : LINT_SCRIPTS.includes(name) || /^(test|lint):(?!watch|fix)/.test(name);
  const names = new Set(Object.keys(scripts).filter(isChecking));
  const linesOf = (name: string): (string | undefined)[] =>
    ["pre", "", "post"].map((when) => scripts[when + name]);
  // The scripts that these call count too, but a build is part of the product.
  for (const name of names)
    for (const word of linesOf(name).join(" ").split(/\s+/))
      if (Object.hasOwn(scripts, word) && !word.startsWith("build")) names.add(word);
  return {
    fixed: Object.fromEntries(
      ["jest", "mocha", "ava", "c8", "nyc", "tap"].map((tool) => [`the settings of ${tool}`, manifest[tool]]),
    ),
    kept: {
      ...Object.fromEntries([...names].map((name) => [`the ${name} script`, linesOf(name)])),
      "the linter's settings": manifest.eslintConfig ?? manifest.xo,
    },
  };
}

export function testSettings(path: string, text: string, { hooks }: Syntax): TestSettings | undefined {
  const name = basename(path);
  if (HOOKS.test(path)) return { fixed: { "how tests are run": valuesOf(name, text) } };
  if (LINT_SETTINGS.test(name)) return { kept: { "the linter's settings": valuesOf(name, text) } };
  if (name.startsWith("vite.config.")) return { fixed: { "the test settings": hooks.join("\n") } };
  if (name === "package.json") return ofManifest(text);
  if (!/^tsconfig.*\.json$/.test(name) || !text) return undefined;
  const { compilerOptions, include = [], files = [], ...rest } = Object(valuesOf(name, text));
  const strictness = Object.entries({ ...rest, ...compilerOptions }).filter(([key]) => STRICTNESS.test(key));
  return {
    kept: {
      "how strictly types are checked": Object.fromEntries(strictness),
      ...Object.fromEntries([include, files].flat().map((pattern) => [`the type check of ${pattern}`, true])),
    },
  };
}
