import type { Runner } from "../runner.ts";
import { cargo } from "./cargo.ts";
import { go } from "./go.ts";
import { jest, vitest } from "./jest.ts";
import { maven } from "./maven.ts";
import { mocha } from "./mocha.ts";
import { nodeTest } from "./node-test.ts";
import { pytest } from "./pytest.ts";
import { unittest } from "./unittest.ts";

/** Where two runners take the same files, the first that can serve wins. */
export const RUNNERS: Runner[] = [pytest, unittest, vitest, jest, mocha, nodeTest, go, cargo, maven];

export function runnerNamed(name: string): Runner | undefined {
  return RUNNERS.find((runner) => runner.name === name);
}
