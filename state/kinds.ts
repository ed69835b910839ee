import type { Plan } from "./plan.ts";

export interface Kind {
  /** Whether the tester writes acceptance tests beside the coder. */
  hasTester: boolean;
  /** Whether the old tests, holding, may stand in for a witness. The reviewer must then confirm it. */
  keepsBehaviour: boolean;
}

/** What the planner's word for a task changes. Which evidence it needs is for the diff to say, in verify/kind.ts. */
export const KINDS: Record<Plan["kind"], Kind> = {
  behaviour: { hasTester: true, keepsBehaviour: false },
  refactor: { hasTester: true, keepsBehaviour: true },
  static: { hasTester: false, keepsBehaviour: true },
  docs: { hasTester: false, keepsBehaviour: true },
  tests: { hasTester: false, keepsBehaviour: true },
  upgrade: { hasTester: false, keepsBehaviour: true },
};
