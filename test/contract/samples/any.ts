import type { RunnerSample } from "./sample.ts";

export const runners: Record<string, RunnerSample> = {};
