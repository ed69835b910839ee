import type { Plan } from "./plan.ts";

export interface Kind {
  /** Whether the tester writes acceptance tests. */
  hasTester: boolean;
  /** Whether the old tests, holding, may stand in for a witness. The reviewer must then confirm it. */
  keepsBehaviour: boolean;
}

/** All that depends on the kind of a task. Nothing else branches on one. */
export const KINDS: Record<Plan["kind"], Kind> = {
  behaviour: { hasTester: true, keepsBehaviour: false },
  refactor: { hasTester: true, keepsBehaviour: true },
  static: { hasTester: false, keepsBehaviour: true },
};
