import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { checkPlaceholders, checkText } from "../../nodes/write/constraints.ts";
import { doubtsAbout } from "../../nodes/write/doubts.ts";
import { wordsOf } from "../../nodes/write/formats.ts";
import { unsourcedFigures } from "../../nodes/write/grounding.ts";
import { filesNamed } from "../../nodes/write/named-files.ts";
import { unwrapped } from "../../nodes/write/writer.ts";
import { docx, openDocument, pdf, xlsx, zipped } from "../support/office.ts";
import { scratch, writeFiles } from "../support/world.ts";

const words = (count: number) => "word ".repeat(count);

test.each([
  ["at most 3 words", {}, "# One\n\n- two **three**", true],
  ["at most 3 words", {}, words(4), false],
  ["between 2 and 3 words", {}, words(1), false],
  ["at least 1,000 words", {}, words(2), false],
  ["no fewer than twenty words", {}, words(21), true],
  ["ten words or fewer", {}, words(11), false],
  ["each line at most 1 word", {}, "one\ntwo", true],
  ["500 words, with an opening under 50 words", { max_length: 550 }, words(500), true],
  ["An email of max. 3 words with a subject line", {}, words(4), false],
  ["不少于4字", {}, "你好 吗", false],
  ["不得超过五十字", {}, "字".repeat(120), false],
  ["不得超过五十字", {}, "字".repeat(50), true],
  ["一百二十字以内", {}, "字".repeat(121), false],
  ["不超过50字", { min_length: 200, max_length: 300 }, "字".repeat(120), false],
  ["不超过50字", { min_length: 200, max_length: 300 }, "字".repeat(40), true],
  ["用英文写一封信，不少于60个单词", { min_length: 60 }, words(18), false],
  ["用英文写一封信，60个单词左右", { min_length: 54, max_length: 66 }, words(60), true],
])("holds to %j, with the plan %j", (brief, planned, text, passes) => {
  expect(checkText(text, planned, brief)[0].status === "pass").toBe(passes);
});

test("matches terms as whole words", () => {
  const planned = { banned_terms: ["art"], required_terms: ["c++", "invented"] };
  const results = checkText("Start with C++.", planned, "Say C++, never art.");
  expect(results.map(({ status }) => status)).toEqual(["pass", "pass", "pass"]);
});

test.each([
  ["From Ben to Ada, ready to send", "Dear [Recipient Name], from [Your Name]", 1],
  ["A note with no placeholders", "On {{date}}", 1],
  ["写一份通知", "联系人：【姓名】", 1],
  ["写一份通知", "XX公司", 1],
  ["写一份通知", "【时间】周五下午", 0],
  ["A template for a note", "Dear [Recipient Name]", 0],
  ["A note", "See [your account](a.md) [1], `<name>`, <a@email.org> [Applause] 【通知】", 0],
])("placeholders for %j in %j: %i", (brief, text, count) => {
  expect(checkPlaceholders(text, brief, "")).toHaveLength(count);
});

test.each([
  ["```markdown\n# A\n```", "# A\n"],
  ["a.md\n```\n# A\n```sh\nls\n```\n```", "# A\n```sh\nls\n```\n"],
  ["```\nls\n```\nThen:\n```\npwd\n```"],
  ["```sh\nls\n```"],
  ["Save this as\na.md\n```\nx\n```\nand go on."],
])("takes %j as the text", (reply, text = `${reply}\n`) => {
  expect(unwrapped(reply, "a.md")).toBe(text);
});

const FAIR = "From these facts only: 120 people came, 14 stalls opened";
const MINUTES =
  'On 2 March 2026 at 14:30 we spent €1.234.567,50, up 4.26%. Ada said "we will open the new hall in May".';
const doubts = (brief: string, after: string, more = {}) =>
  doubtsAbout({ brief, out: "a.md", before: "", after, sources: [], ...more }).doubts.map(({ what }) => what);
const sourced = { sources: [{ name: "m.txt", text: MINUTES }] };

test.each([
  [FAIR, "120 came, 37% more than last year.", {}, ["37%"]],
  [FAIR, "14% came, and forty-two stayed.", {}, ["14%", "forty-two"]],
  [
    "仅根据以下事实：120人，14个摊位",
    "一百二十人到场，增长百分之三十七，收入5万元。",
    {},
    ["百分之三十七", "5万"],
  ],
  [FAIR, "1. One hundred and twenty came.\n2. Fourteen stalls: 134 in all, about 8.6 for each.", {}, []],
  ["Use these facts: on 5 May at 9, shops sold 10, 20 and 30", "They sold 60, and 45 came.", {}, ["45"]],
  ["Write a story", 'In 1887, 300 ships sailed. "We shall not be back," she said.', {}, []],
  ["A newsletter: 120 came", "That is 37% more.", { constraints: { facts_only: true } }, ["37%"]],
  [
    "Summarise m.txt",
    "2026-03-02, 2:30 pm: €1,234,567.50, or 1.2 million, 约123万, up 4.3 percent.",
    sourced,
    [],
  ],
  ["Summarise m.txt", "We spent €1,243,567.50, up 5%.", sourced, ["1,243,567.50", "5%"]],
  ["Summarise m.txt", "Ada: “We will open … in May.” It is “new”.", sourced, []],
  ["Summarise m.txt", "Ada: “We are proud of the hall.”", sourced, ["We are proud"]],
])("for %j, finds in %j no source for", (brief, after, more, expected) => {
  expect(doubts(brief, after, more)).toEqual(expected.map((part) => expect.stringContaining(part)));
});

test("a figure has its source in any format", async () => {
  const locale = fc.constantFrom("en-US", "de-DE", "fr-FR", "de-CH");
  const check = (cents: number, from: string, to: string) => {
    const said = (amount: number, place: string) => `It cost ${(amount / 100).toLocaleString(place)}.`;
    expect(unsourcedFigures(said(cents, to), said(cents, from))).toEqual([]);
    expect(unsourcedFigures(said(cents + 700, to), said(cents, from))).toHaveLength(1);
  };
  await fc.assert(fc.property(fc.integer({ min: 1e5 }), locale, locale, check), { seed: 1 });
});

const GUIDE =
  "# Guide\n\n## Travel\n\nTeh bus leaves at 9 and costs 4 euros. Bring a coat.\n\n## Parking\n\nCars stay outside the gate.\n";
const NO_PARKING = GUIDE.split("## Parking")[0];

test.each([
  ["Correct the spelling", GUIDE.replace("Teh", "The"), []],
  ["Correct the spelling", GUIDE.replace(" Bring a coat.", ""), ["Bring a coat"]],
  ["Correct the spelling", GUIDE.replace("9 and costs 4 euros", "9 and costs euros"), ["4 euros"]],
  ["Correct the spelling, and do not remove the parking section", NO_PARKING, ["Cars stay"]],
  ["Write a closing line", "Goodbye.", ["Guide"]],
  ["Remove the section on parking", NO_PARKING, []],
  ["Remove the sentence about the coat", NO_PARKING.replace(" Bring a coat.", ""), ["Cars stay"]],
  ["Shorten the travel section", NO_PARKING, ["Cars stay"]],
  ["Translate it into Chinese", "# 指南\n\n## 交通\n\n巴士9点出发，4欧元。\n\n## 停车\n\n车停门外。", []],
  ["Translate it into Chinese", "# 指南\n\n## 交通\n\n巴士9点出发，4欧元。", ["Cars stay"]],
  ["Write a poem on tea", "Steam rises.", []],
])("for %j, an edit to %j drops", (brief, after, expected) => {
  expect(doubts(brief, after, { before: GUIDE })).toEqual(
    expected.map((part) => expect.stringContaining(part)),
  );
});

test("a section that is removed does not take the text's links with it", () => {
  const before = `${GUIDE}\n[bus]: https://example.org\n`;
  expect(doubts("Remove the parking section", NO_PARKING, { before })).toEqual([
    expect.stringContaining("[bus]"),
  ]);
});

test.each([
  ["Summarise a.txt.", ["a.txt"]],
  ["Use **a.txt** and my notes.md, and data.txt", ["a.txt", "my notes.md", "?data.txt"]],
  ["From *.md except notes.md. Do not read a.txt", ["my notes.md"]],
  ["根据会议纪要.docx写摘要", ["会议纪要.docx"]],
  ["From talks/ and README", ["talks/b.md", "README"]],
  ["From ~/talks/ and ~/talks/*.py", ["~/talks/b.md", "~/talks/c.py"]],
  ["From talks/*.py", ["talks/c.py"]],
  ["On Node.js and/or notes, as at https://example.org/a.txt", []],
])("%j names the files", (brief, names) => {
  const paths = [
    "a.txt",
    "notes.md",
    "my notes.md",
    "会议纪要.docx",
    "talks/b.md",
    "talks/c.py",
    "README",
    "notes",
  ];
  const folder = writeFiles(scratch(), Object.fromEntries(paths.map((path) => [path, "x"])));
  vi.stubEnv("HOME", folder);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(filesNamed(brief, [folder]).map(({ name, path }) => (path ? name : `?${name}`))).toEqual(names);
});

test.each([
  ["a.txt", Buffer.from("b1b1bea9", "hex"), "北京"],
  ["a.txt", Buffer.from("北京\r\n"), "北京\n"],
  ["a.txt", Buffer.from("\uFEFF北京", "utf16le"), "北京"],
  ["a.html", Buffer.from("<style>p{}</style><h1>5 m&sup2;</h1>"), "5 m²"],
  ["a.docx", docx("北京 &amp; co"), "北京 & co"],
  ["a.pdf", pdf("Hello", "there"), "Hello\n\nthere"],
  ["a.xlsx", xlsx({ Jan: { rows: [["a", 1.5, new Date("2026-03-02")]] } }), "# Jan\na | 1.5 | 2026-03-02"],
  ["a.odt", openDocument("<text:p>a<text:s/>b</text:p><text:p>c</text:p>"), "a b\nc\n"],
  [
    "a.pptx",
    zipped({ "ppt/slides/slide10.xml": "<a:p>b</a:p>", "ppt/slides/slide2.xml": "<a:p>a</a:p>" }),
    "a\nb\n",
  ],
])("reads %s %#", async (name, bytes, text) => {
  expect(await wordsOf(name, bytes, "gbk")).toEqual({ text });
});

test("names the pages of a PDF that have no text", async () => {
  expect((await wordsOf("a.pdf", pdf("Hello", ""))).gap).toContain("page 2");
});
