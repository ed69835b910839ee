// What `tercet` starts. It loads the bundled command, and keeps the code that V8 compiles for the next start.
import type * as Hook from "../hook/hook.ts";
import type * as Judge from "../hook/judge.ts";
import { tuneForRuns } from "./engine.ts";
import type * as Program from "./program.ts";

/** A hash of the bundle. V8 itself would take the cache of any source of the same length. */
declare const BUILD: string;

// An `import` of one of Node's own modules would load every lazy part of it.
const fs = process.getBuiltinModule("node:fs");
const { createRequire, enableCompileCache } = process.getBuiltinModule("node:module");
const { Script } = process.getBuiltinModule("node:vm");

const [command = "", subcommand, ...flags] = process.argv.slice(2);
const requireOutside = createRequire(import.meta.url);
// An agent's sandbox may write to the temporary folder, and its hook runs outside that sandbox.
const { directory } = enableCompileCache(
  command === "hook" ? `${process.getBuiltinModule("node:os").homedir()}/.cache/tercet/code` : undefined,
);
const cachePrefix = `${import.meta.dirname}-${command}`.replace(/\W/g, "-").slice(-150);
const chunks = new Map<string, { exports: unknown }>();
const uncached = new Map<string, InstanceType<typeof Script>>();

/** The folder is in a place that other users can write to. */
function readCache(file: string): Buffer | undefined {
  try {
    const opened = fs.openSync(file, fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK);
    const data = fs.fstatSync(opened).uid === process.getuid?.() ? fs.readFileSync(opened) : undefined;
    fs.closeSync(opened);
    return data?.toString("latin1", 0, BUILD.length) === BUILD ? data.subarray(BUILD.length) : undefined;
  } catch {
    return undefined;
  }
}

function saveCaches(): void {
  for (const [file, script] of uncached) {
    try {
      using folder = fs.mkdtempDisposableSync(`${file}-`);
      const draft = `${folder.path}/draft`;
      // V8 does not notice a damaged cache, so not even a power cut may leave half of one.
      const data = Buffer.concat([Buffer.from(BUILD), script.createCachedData()]);
      fs.writeFileSync(draft, data, { flag: "wx", mode: 0o600, flush: true });
      fs.renameSync(draft, file);
    } catch {
      // The next start is only slower.
    }
  }
  uncached.clear();
}

/** As `require`. Node's own cache is taken before a file runs, and so holds hardly any of its functions. */
function load<Exports>(name: string): Exports {
  // Files name these at their top, though a quick command never calls them.
  if (/^node:(child_process|crypto|zlib)$/.test(name))
    return Object.create(
      new Proxy({}, { get: (_, key) => Reflect.get(process.getBuiltinModule(name)!, key) }),
    );
  if (!name.startsWith("./")) return requireOutside(name);
  if (!chunks.has(name)) {
    const filename = import.meta.dirname + name.slice(1);
    const cache = directory && `${directory}/${cachePrefix}-${name.slice(2)}`;
    const source = `(function (module, exports, require, __filename) {${fs.readFileSync(filename, "utf8")}\n})`;
    const script = new Script(source, { filename, cachedData: cache ? readCache(cache) : undefined });
    if (cache && script.cachedDataRejected !== false) uncached.set(cache, script);
    const chunk = { exports: {} };
    chunks.set(name, chunk);
    script.runInThisContext()(chunk, chunk.exports, load, filename);
  }
  return chunks.get(name)!.exports as Exports;
}

// A command that ends in an error has compiled too little.
process.on("exit", (code) => [0, 1, 3].includes(code) && saveCaches());

if (command === "hook" && subcommand === "run" && !flags.includes("-h") && !flags.includes("--help")) {
  await load<typeof Hook>("./hook.cjs").runHook(async () => {
    // A cache holds only for the flags under which it is saved.
    saveCaches();
    tuneForRuns();
    return load<typeof Judge>("./judge.cjs");
  });
} else {
  if (/^(run|check|resume|replay|write|analyze|verify|init|batch)$/.test(command)) tuneForRuns();
  await load<typeof Program>("./program.cjs").main();
}
