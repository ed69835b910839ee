import type { Node } from "../runtime/define-node.ts";

/** The last node, whose message then also holds what the user must know about the document. */
export function withNotices<Name extends string>([name, action, options]: Node<Name>): Node<Name> {
  const tell: Node<Name>[1] = (state, config) => {
    const { outcome, notices = [] } = state;
    const message = [outcome?.message, ...notices.map((notice) => `${notice}.`)].join(" ");
    return action({ ...state, outcome: outcome && { ...outcome, message } }, config);
  };
  return [name, tell, options];
}
