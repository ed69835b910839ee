import type { Runner } from "../runner.ts";
import { cargo } from "./rust/cargo-test.ts";
import { go } from "./go/go-test.ts";
import { jest, vitest } from "./javascript/jest.ts";
import { maven } from "./java/maven.ts";
import { mocha } from "./javascript/mocha.ts";
import { nodeTest } from "./javascript/node-test.ts";
import { pytest } from "./python/pytest.ts";
import { unittest } from "./python/unittest.ts";

/** Where two runners take the same files, the first that can serve wins. */
export const RUNNERS: Runner[] = [pytest, unittest, vitest, jest, mocha, nodeTest, go, cargo, maven];

export function runnerNamed(name: string): Runner | undefined {
  return RUNNERS.find((runner) => runner.name === name);
}
