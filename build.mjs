// Bundles the command, which starts about three times faster that way, and the library.
import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, globSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const common = {
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node26",
  outdir: "dist",
  // The checkpoint saver imports this driver, but is handed a node:sqlite database and never calls it.
  alias: { "better-sqlite3": "node:sqlite" },
  banner: {
    js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);',
  },
};

rmSync("dist", { recursive: true, force: true });
await Promise.all([
  build({
    ...common,
    entryPoints: { main: "apps/cli/main.ts", "hook-judge": "apps/hook/judge.ts" },
    minify: true,
    keepNames: true,
    // These find native code or SQL files beside their own source.
    external: ["@vscode/ripgrep", "@vscode/tree-sitter-wasm", "bullmq", "pg"],
  }),
  // An agent waits for the hook twice in every turn, and one CommonJS file starts fastest.
  build({
    entryPoints: ["apps/hook/hook.ts"],
    outfile: "dist/hook.cjs",
    bundle: true,
    platform: "node",
    target: common.target,
    minify: true,
  }),
  // Users' nodes must share LangGraph and zod with the library, so it leaves its dependencies outside.
  // The OpenAI client is not among them: bundled, it is a fraction of its installed size.
  build({
    ...common,
    entryPoints: ["index.ts"],
    chunkNames: "lib-[name]-[hash]",
    external: Object.keys(dependencies),
  }),
]);

// Helper programs are found beside the module that names them.
for (const path of globSync("{services,project,nodes}/**/*.{cjs,mjs,py}"))
  copyFileSync(path, `dist/${basename(path)}`);
writeFileSync(
  "dist/tercet.js",
  `#!/usr/bin/env node
import module from "node:module";
module.enableCompileCache();
const [first, second, ...rest] = process.argv.slice(2);
if (first === "hook" && second === "run" && !rest.some((flag) => flag === "-h" || flag === "--help"))
  await module.createRequire(import.meta.url)("./hook.cjs").runHook(() => import("./hook-judge.js"));
else await import("./main.js");
`,
);
chmodSync("dist/tercet.js", 0o755);
if (!process.argv.includes("--no-types"))
  execFileSync("npx", ["tsc", "--project", "tsconfig.types.json"], { stdio: "inherit" });
