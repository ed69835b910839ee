import type { InlineTest } from "../../syntax.ts";

const FENCED = /^[ \t]*\/\/([/!]) *(`{3,})(.*)\n(?:[ \t]*\/\/[/!].*\n)*?[ \t]*\/\/[/!] *\2 *\r?\n/gm;
/** What may follow the fence of a block that rustdoc runs. */
const RUNS = /^([\s,]|rust|should_panic|no_run|compile_fail|edition\d+|E\d+)*$/;

/** Where the items begin that have this line's words, as in `pub fn new`. */
function itemsLike(line: string, code: string): number[] {
  const head = /^[\w\s]*\w(\(\w+\)[\w\s]*\w)?/.exec(line)?.[0] ?? line;
  return Array.from(
    code.matchAll(new RegExp(`^[ \\t]*${RegExp.escape(head)}\\b`, "gm")),
    ({ index }) => index,
  );
}

/** Doc tests. In another version of the file, each belongs above the item that it documents. */
export function examples(text: string): InlineTest[] {
  return [...text.matchAll(FENCED)]
    .filter(([, , , info = ""]) => RUNS.test(info))
    .map(({ 0: block, 1: kind, index: from }) => ({
      from,
      to: from + block.length,
      placeIn(code) {
        if (kind === "!") return 0;
        const item = /^[ \t]*(\w.*)/m.exec(text.slice(from));
        if (!item) return undefined;
        return itemsLike(item[1]!, code)[itemsLike(item[1]!, text).indexOf(from + item.index)];
      },
    }));
}
