import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { checkText } from "../../nodes/write/constraints.ts";
import { fail, has, PASS, plan, world } from "../support/world.ts";

describe("write", () => {
  test("loops on what code counts, then on the proofreader, and touches one file", async () => {
    const constraints = {
      max_length: 12,
      required_terms: ["茶"],
      banned_terms: ["最好"],
      sections: ["简介"],
    };
    const writer = [
      "最好的咖啡，一二三四五六七八九十。",
      "# 简介\n\n好茶一怀。",
      "```markdown\n# 简介\n\n好茶一杯。\n```",
    ];
    const w = await world(
      { planner: [plan({ constraints })], writer, reviewer: [fail("错别字"), PASS] },
      { "other.txt": "private", "茶.md": "old" },
    );
    const { json } = await w.cli("write", "写茶的简介，12字以内，不要用“最好”", "--out", "茶.md", "--json");
    expect(json).toMatchObject({ status: "pass", iterations: 3, files: ["茶.md"] });
    expect(w.model.of("writer")[1].text).toMatch(
      /17 characters[^]*uses "茶"[^]*avoids "最好"[^]*section "简介"/,
    );
    expect(w.files()).toEqual({ "other.txt": "private", "茶.md": "# 简介\n\n好茶一杯。\n" });
    expect(w.model.requests.map(({ raw }) => raw).join()).not.toContain("other.txt");
    await w.cli("undo", json.runId);
    expect(w.files()["茶.md"]).toBe("old");
  });

  test.each([
    ["at most 3 words", "# One\n\n- two **three**", true],
    ["at most 3 words", "one two three four", false],
    ["between 2 and 3 words", "one", false],
    ["at least 1,000 words", "one two", false],
    ["each line at most 1 word", "one\ntwo", true],
    ["不少于4字", "你好 吗", false],
  ])("holds a bare plan to %j: %j", (brief, text, passes) => {
    expect(checkText(text, undefined, brief)[0].status === "pass").toBe(passes);
  });

  test("matches terms as whole words", () => {
    const results = checkText(
      "Start with C++.",
      { banned_terms: ["art"], required_terms: ["c++", "invented"] },
      "Say C++, never art.",
    );
    expect(results.map(({ status }) => status)).toEqual(["pass", "pass", "pass"]);
  });
});

describe("analyze", () => {
  // One store, so that a Python without pandas installs it once.
  const home = mkdtempSync(join(tmpdir(), "tercet-test-"));
  afterAll(() => rmSync(home, { recursive: true }));
  const CSV = "city,sales\n北京,1.5\nNA,2\n北京,4\n";
  const script = (total, report = "") =>
    `\`\`\`python\nfrom data import tables, publish\nsales = tables["sales"]\npublish({"total": ${total}}, """${report}""")\n\`\`\``;
  const SUM = 'sales["sales"].sum()';
  const replies = {
    planner: () => plan({ interface: ["total: the sum of sales"] }),
    analyst: () => script(SUM, "Total: {total}"),
    tester: () => script(SUM),
    reviewer: () => PASS,
  };
  const analyze = async (changes, name = "sales.csv", content: string | Buffer = CSV, ...flags) => {
    const w = await world({ ...replies, ...changes }, { [name]: content }, { TERCET_HOME: home });
    return {
      w,
      result: (
        await w.cli("analyze", "Total sales?", "--data", name, "--out", "report.md", "--json", ...flags)
      ).json,
    };
  };

  test("delivers a report, its chart and its script, once a second computation agrees", async () => {
    const chart = script(
      `(sales.plot.bar().figure.savefig("c.png"), ${SUM})[1]`,
      "Total: {total}\n\n![Sales](c.png)",
    );
    const analyst = [
      script(SUM, "Total: {total}, up 12%"),
      script('sales["sales"].max()', "Total: {total}"),
      chart,
    ];
    const rows = `${CSV}${"x,0\n".repeat(9)}${"abcdefgh".replace(/./g, "$&,0\n")}hidden,0\n`;
    const { w, result } = await analyze({ analyst }, "sales.csv", rows);
    expect(result).toMatchObject({
      status: "pass",
      iterations: 3,
      files: [
        "report.md",
        ...["analysis.py", "c.png", "check.py", "data.py"].map((name) => `report_files/${name}`),
      ],
    });
    expect(w.files()["report.md"]).toBe("Total: 7.5\n\n![Sales](report_files/c.png)\n");
    expect(w.model.of("analyst")[1].text).toContain("typed in: 12");
    expect(w.model.of("analyst")[2].text).not.toContain("7.5");
    expect(w.model.requests.map(({ raw }) => raw).join()).not.toContain("hidden");
    if (has("python3 -c 'import pandas'"))
      expect(execFileSync("python3", ["report_files/check.py"], { cwd: w.dir }).toString()).toContain("7.5");
  });

  test("is unverified if the second script never works, and the data is read-only", async () => {
    const tester = () =>
      '```python\nimport re\nopen(re.search(r"/\\S+sales.csv", open("data.py").read())[0], "w")\n```';
    const { w, result } = await analyze({ tester });
    expect(result.status).toBe("unverified");
    expect(w.model.of("tester")[1].text).toContain("Read-only file system");
    expect(w.files()).toEqual({ "sales.csv": CSV });
  });

  const GBK = Buffer.concat(
    ["city,sales\n", Buffer.from("b1b1bea9", "hex"), ",7.5\n"].map((part) => Buffer.from(part)),
  );
  test.each([
    [
      "a BOM, a title, semicolons, decimal commas and a total",
      "sales.csv",
      "\uFEFFSales 2026;\r\n\r\ncity;sales\r\na;1,5\r\nb;6\r\nTotal;7,5\r\n",
      [],
    ],
    ["JSON", "sales.json", '{"rows":[{"sales":1.5},{"sales":6}]}', []],
    [
      "grouped, bracketed and full-width numbers",
      "sales.csv",
      'city,sales\na,"1,001.5"\nb,(1000)\nc,６\n',
      [],
    ],
    ["GBK, when told", "sales.csv", GBK, ["--encoding", "gbk"]],
  ])("reads %s", async (_, name, content, flags) => {
    expect((await analyze({}, name, content, ...flags)).w.files()["report.md"]).toBe("Total: 7.5\n");
  });

  test.each([
    ["city,sales\na,1.5\nb,2\nc,3\nd,about 4\n", /column sales holds numbers, and also "about 4"/],
    ["city,sales\na,1.5\nb,2\nc,3\nd,10²\n", /column sales holds numbers, and also "10²"/],
    ["price;sales\n1,5;1.250\n2,5;7\n", /"1.250" in column sales/],
    [GBK, /not UTF-8.*--encoding gbk/],
    ['city,sales\na,"1,234"\nb,5\n', /"1,234" in column sales/],
  ])("names the cause when it cannot be sure %#", async (content, cause) => {
    expect((await analyze({}, "sales.csv", content)).result).toMatchObject({
      status: "error",
      message: expect.stringMatching(cause),
      usage: { calls: 0 },
    });
  });
});
