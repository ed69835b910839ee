import * as fc from "fast-check";
import { parsers } from "prettier/plugins/markdown";
import { expect, test } from "vitest";
import { asMarkdown } from "../../apps/report/markdown.ts";

const PIECES = [
  ..."\\`*_[]()<>&|~$#!-+=. \t\n\r:a1".split(""),
  ...["```", "\n\n", "    ", "---", "1. ", "<img src=x>", "</details>", "![a](http://a.test/b)", "&amp;"],
  ...["@octocat", "www.a.test", "a@b.test", "#12", ":tada:", "[^1]", "[ ] "],
];
const nodesOf = (node: any): any[] => [node, ...(node.children ?? []).flatMap(nodesOf)];
const squeezed = (text: string) => text.replace(/\s/g, "");

test("any text stays text in Markdown, in every kind of block", async () => {
  const texts = fc.array(fc.constantFrom(...PIECES), { maxLength: 8 }).map((pieces) => `${pieces.join("")}z`);
  await fc.assert(
    fc.asyncProperty(texts, async (text) => {
      const both = [text, { text, isCode: true }, text];
      const markdown = asMarkdown([
        { is: "heading", level: 2, text },
        { is: "paragraph", text: both },
        { is: "list", items: [text] },
        { is: "table", head: ["", ""], rows: [[both, text]] },
        { is: "verbatim", text },
      ]);
      const root: any = await parsers.markdown.parse(markdown, {} as any);
      expect(root.children.map(({ type }) => type)).toEqual([
        "heading",
        "paragraph",
        "list",
        "table",
        "code",
      ]);
      const nodes = nodesOf(root).filter(({ type, value }) => type !== "html" || value !== "<br>");
      expect(nodes.filter(({ type }) => type === "listItem")).toHaveLength(1);
      const leaves = nodes.filter(({ children }) => !children);
      for (const { type } of nodes)
        expect(type).toMatch(/^(root|heading|paragraph|list(Item)?|table(Row|Cell)?|text|code|inlineCode)$/);
      for (const { type, value } of leaves) if (type === "text") expect(value).not.toMatch(/@|www\.|#\d/);
      expect(squeezed(leaves.map(({ value }) => value).join(""))).toBe(squeezed(text.repeat(10)));
    }),
    { seed: 20270106, numRuns: Number(process.env.RUNS ?? 200) },
  );
});

test("a part too long for a job summary is left out, and the rest is kept", () => {
  const parts = ["x".repeat(2 ** 20), "short"].map((text) => ({ is: "verbatim" as const, text }));
  expect(asMarkdown(parts)).toBe("This part is too long; the HTML report has it.\n\n```text\nshort\n```\n");
});
