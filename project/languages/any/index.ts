import type { Language } from "../../language.ts";
import { exit } from "./exit.ts";
import { makeComponents } from "./make.ts";

/** Commands that belong to no language. */
export const any: Language = {
  name: "any",
  role: () => undefined,
  grammar: () => undefined,
  testSettings: () => undefined,
  components: makeComponents,
  infer: async () => undefined,
  guide: async () => exit.guide,
  runners: [exit],
  toolchain: { identify: "true" },
};
