/**
 * A run is mostly waiting, so V8 optimises only what stays hot for long, and keeps its young generation small.
 * It keeps all bytecode, for the launcher to save.
 */
const FLAGS = `--wasm-tiering-budget=300000000 --semi-space-growth-factor=1 --no-flush-bytecode
  --no-regexp-tier-up --no-parallel-scavenge --no-incremental-marking --invocation-count-for-feedback-allocation=100
  --invocation-count-for-maglev=20000 --invocation-count-for-maglev-osr=2000
  --invocation-count-for-turbofan=60000 --invocation-count-for-osr=10000`;

/** Node ships these compiled, but only for the usual flags. */
const NEEDED = ["child_process", "crypto", "dns", "fs/promises", "http", "stream/consumers", "zlib"];

export function tuneForRuns(): void {
  for (const name of NEEDED) process.getBuiltinModule(name);
  process.getBuiltinModule("node:v8").setFlagsFromString(FLAGS);
}
