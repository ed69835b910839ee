import { defineConfig } from "vitest/config";

export default defineConfig({
  resolve: { alias: { tercet: new URL("./index.ts", import.meta.url).pathname } },
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: process.env.UNIT ? [] : "test/support/build.ts",
    // Loading LangGraph once for each worker, and not for each file, saves a third of the time.
    isolate: false,
    maxWorkers: "100%",
    testTimeout: 180_000,
    hookTimeout: 120_000,
  },
});
