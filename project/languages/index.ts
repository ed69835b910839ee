import type { Meter } from "../coverage.ts";
import type { Language } from "../language.ts";
import type { Runner } from "../runner.ts";
import { exit } from "./any/exit.ts";
import { any } from "./any/index.ts";
import { c } from "./c/index.ts";
import { cMeter } from "./c/meter.ts";
import { go } from "./go/index.ts";
import { goMeter } from "./go/meter.ts";
import { java } from "./java/index.ts";
import { javascript } from "./javascript/index.ts";
import { javascriptMeter } from "./javascript/meter.ts";
import { python } from "./python/index.ts";
import { pythonMeter } from "./python/meter.ts";
import { rust } from "./rust/index.ts";

/** The first is the one that a plan uses when nothing names a language. */
export const LANGUAGES: Language[] = [python, javascript, go, rust, java, c, any];

export const RUNNERS: Runner[] = LANGUAGES.flatMap((language) => language.runners);

/** The files of a language that has none here are not measured. */
export const METERS: Meter[] = [pythonMeter, javascriptMeter, goMeter, cMeter];

export function runnerNamed(name: string): Runner {
  return RUNNERS.find((runner) => runner.name === name) ?? exit;
}
