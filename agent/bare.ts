import type { ToolCall } from "../state/chat.ts";
import type { Tool } from "./tools/tool.ts";

// How a role works when its model has no tool calling.

const READ = /^[\s>*`-]*READ:? +`?([^`]+?)`?(?: +line=(\d+))?[\s*`]*$/;

const canRead = (tools: Tool[]): boolean => tools.some(({ name }) => name === "read_file");

export function bareInstructions(tools: Tool[]): string {
  return [
    "You have no tools here, whatever else you are told, and cannot run or edit anything. Answer in your reply, and send each new or changed file whole.",
    ...(canRead(tools) ? ['To see files first, reply with only a line "READ path" for each.'] : []),
  ].join(" ");
}

/** The files that a reply asks to see, as tool calls. A reply that also holds an answer asks for none. */
export function readsIn(text: string, tools: Tool[]): ToolCall[] {
  const lines = text.split("\n").filter((line) => !/^\s*((```+|~~~+)\w*)?\s*$/.test(line));
  const reads = lines.flatMap((line) => (READ.test(line) ? [READ.exec(line) ?? []] : []));
  const isAsking =
    reads.length === lines.length || (READ.test(lines.at(-1) ?? "") && !/```|~~~|\{\s*"/.test(text));
  if (!isAsking || !canRead(tools)) return [];
  return reads.map(([, path = "", line = 1]) => ({
    id: path,
    name: "read_file",
    arguments: JSON.stringify({ path, line: Number(line) }),
  }));
}
