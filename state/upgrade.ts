import { UNCHANGED_BEHAVIOUR, type Waiver } from "./evidence.ts";
import type { State } from "./graph-state.ts";
import { testsNamed } from "./tests.ts";

function withKind(waiver: Waiver): Waiver {
  return waiver.kind
    ? waiver
    : { ...waiver, kind: waiver.name === UNCHANGED_BEHAVIOUR ? "no-difference" : "changed-tests" };
}

/** Gives a checkpoint that an earlier release stored the fields that it lacks. */
export function upgrade(state: State): State {
  const { evidence, suite, next, feedback } = state;
  const failing = evidence?.failures.map(({ id }) => id) ?? [];
  const ruled = (): string[] =>
    [...feedback.matchAll(/^(.+) is ruled wrong by "/gm)].flatMap(([, name = ""]) =>
      testsNamed(name, failing),
    );
  return {
    ...state,
    ...(evidence && { evidence: { ...evidence, waivers: evidence.waivers.map(withKind) } }),
    ...(next === "mend" && !suite.ruled && { suite: { ...suite, ruled: ruled() } }),
  };
}
