// Bundles the command, which starts several times faster that way, and the library.
import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { chmodSync, copyFileSync, globSync, readFileSync, rmSync } from "node:fs";
import { basename } from "node:path";
import { build } from "rolldown";
import { splice } from "./project/syntax.ts";

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const common = {
  platform: "node",
  // The checkpoint saver imports this driver, but is handed a node:sqlite database and never calls it.
  resolve: { alias: { "better-sqlite3": "node:sqlite" } },
  checks: { emptyImportMeta: false, pluginTimings: false },
};

/** LangGraph imports these at its start, yet few runs use them. Each stand-in loads the real module on first use. */
const STAND_INS = [
  {
    module: /\/@langchain\/core\/dist\/load\/index\.js$/,
    code: (real) => `export const load = async (...given) => (await import(${real})).load(...given);`,
  },
  {
    module: /\/langsmith\/lib\/client\.mjs$/,
    code: () => `export function Client(...given) {
      let client;
      return new Proxy({}, { get(_, name) {
        const member = (client ??= new (require("./tracing.cjs").Client)(...given))[name];
        return typeof member === "function" ? member.bind(client) : member;
      } });
    }`,
  },
];
const loadLate = {
  name: "load-late",
  resolveId: {
    filter: { id: /\/(load|client\.mjs)$/ },
    async handler(source, importer) {
      const { id } = (await this.resolve(source, importer)) ?? {};
      return importer?.startsWith("/") && STAND_INS.some(({ module }) => module.test(id)) ? `\0${id}` : null;
    },
  },
  load: {
    filter: { id: /^\0\// },
    handler: (id) => STAND_INS.find(({ module }) => module.test(id)).code(JSON.stringify(id.slice(1))),
  },
};

/** The price list builds thousands of models as it loads. With a getter for each provider's, only the wanted ones are. */
const listLate = {
  name: "list-late",
  transform: {
    filter: { id: /\/genai-prices\/dist\/index\.js$/ },
    handler(code) {
      const providers = this.parse(code).body[0].declarations[0].init.elements;
      const edits = providers.map(({ properties }) => {
        const { start, end, value } = properties.find(({ key }) => key.name === "models");
        const list = code.slice(value.start, value.end);
        const text = `get models() { return Object.defineProperty(this, "models", { value: ${list} }).models }`;
        return { from: start, to: end, text };
      });
      return splice(code, edits);
    },
  },
};

async function buildCommand() {
  const { output } = await build({
    ...common,
    input: {
      program: "apps/cli/program.ts",
      hook: "apps/hook/hook.ts",
      judge: "apps/hook/judge.ts",
      tracing: "node_modules/langsmith/lib/client.mjs",
    },
    // The packages find native code or SQL files beside their own source.
    external: ["@vscode/ripgrep", "@vscode/tree-sitter-wasm", "bullmq", "pg", "./tracing.cjs"],
    makeAbsoluteExternalsRelative: false,
    plugins: [loadLate, listLate],
    treeshake: {
      moduleSideEffects: [{ test: /\/node_modules\/langsmith\/|\/state\/options\.ts$/, sideEffects: false }],
    },
    optimization: { inlineConst: { mode: "all" } },
    // Only a script, unlike a module, can give up its compiled code after it has run.
    output: {
      format: "cjs",
      dynamicImportInCjs: false,
      entryFileNames: "[name].cjs",
      chunkFileNames: "[name]-[hash].cjs",
      charset: "ascii",
      // Names stay, for TERCET_DEBUG's stack traces.
      minify: { mangle: { keepNames: true } },
    },
  });
  const id = hash("sha256", output.map(({ code }) => code).join());
  await build({
    ...common,
    input: "apps/cli/launcher.ts",
    transform: { define: { BUILD: JSON.stringify(id) } },
    output: { file: "dist/tercet.js", postBanner: "#!/usr/bin/env node" },
  });
  chmodSync("dist/tercet.js", 0o755);
}

rmSync("dist", { recursive: true, force: true });
await Promise.all([
  buildCommand(),
  // Users' nodes must share LangGraph and zod with the library, so it leaves its dependencies outside.
  build({
    ...common,
    input: "index.ts",
    external: (id) => Object.keys(dependencies).some((name) => `${id}/`.startsWith(`${name}/`)),
    output: { chunkFileNames: "lib-[name]-[hash].js" },
  }),
]);

// Helper programs are found beside the module that names them.
for (const path of globSync("{services,project,nodes}/**/*.{cjs,mjs,py}"))
  copyFileSync(path, `dist/${basename(path)}`);
if (!process.argv.includes("--no-types"))
  execFileSync("npx", ["tsc", "--project", "tsconfig.types.json"], { stdio: "inherit" });
