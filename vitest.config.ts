import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** By size, the contract suite would start last and leave the other cores idle. By path, the unit tests do. */
class ByPath extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    return files.toSorted((a, b) => a.moduleId.localeCompare(b.moduleId));
  }
}

export default defineConfig({
  resolve: { alias: { tercet: new URL("./index.ts", import.meta.url).pathname } },
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: process.env.UNIT ? [] : "test/support/build.ts",
    // Loading LangGraph once for each worker, and not for each file, saves a third of the time.
    isolate: false,
    maxWorkers: "100%",
    sequence: { sequencer: ByPath },
    tags: [
      { name: "slow", description: "Load tests, and long jobs on real package managers", timeout: 600_000 },
    ],
    testTimeout: 180_000,
    hookTimeout: 120_000,
  },
});
