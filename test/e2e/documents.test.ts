import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, symlinkSync, truncateSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { graph as write } from "../../graphs/write.ts";
import { docx, pdf } from "../support/office.ts";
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

  test("works from the files that the brief names, and from no others", async () => {
    const confirming = (quote) => JSON.stringify({ verdict: "PASS", confirmed: [{ name: "D1", quote }] });
    const w = await world(
      {
        planner: [plan()],
        writer: ["120 came, 37% more.", "120 came, 38% more.", "120 came to 北京, for 14 days."],
        reviewer: [PASS, confirming("up by 38%"), confirming("a fortnight")],
      },
      {
        "minutes.docx": docx("120 came for a fortnight."),
        "place.txt": Buffer.from("b1b1bea9", "hex"),
        "other.txt": "private",
        ".env.local": "WORD=private",
      },
    );
    symlinkSync(".env.local", join(w.dir, "link.txt"));
    const brief = "Summarise minutes.docx, place.txt, link.txt, .env.local and gone.pdf";
    const { json } = await w.cli("write", brief, "--encoding", "gbk", "--out", "out/a.md", "--json");
    expect(json).toMatchObject({ status: "pass", iterations: 3 });
    expect(json.message).toMatch(
      /link.txt was not read.*env.local was not read.*gone.pdf was not read.*figure 14/,
    );
    for (const { text } of w.model.requests) expect(text).toMatch(/for a fortnight[^]*北京/);
    expect(w.model.of("writer")[1].text).toContain("The figure 37% is in no source");
    expect(w.model.requests.map(({ raw }) => raw).join()).not.toContain("private");
  });

  test("sends back an edit that drops a passage or leaves a blank, and keeps line ends", async () => {
    const writer = [
      "The cat sat.",
      "The cat sat.\n\nDogs bark at [Your Name].",
      "The cat sat.\n\nDogs bark.",
    ];
    const w = await world(
      { planner: [plan()], writer, reviewer: () => PASS },
      { "a.md": "Teh cat sat.\r\n\r\nDogs bark.\r\n" },
    );
    const result = await w.run({ requirement: "Correct the spelling in a.md", out: "a.md" }, write);
    expect([result.iterations, w.read("a.md")]).toEqual([3, "The cat sat.\r\n\r\nDogs bark.\r\n"]);
  });

  test("refuses, by its name, a source that it cannot read whole", async () => {
    const files = {
      "gbk.txt": Buffer.from("b1b1bea9", "hex"),
      "scan.pdf": pdf(""),
      "long.txt": "word ".repeat(9000),
    };
    const w = await world({}, files, { TERCET_CONTEXT_TOKENS: "8000" });
    for (const [name, cause] of Object.entries({
      "gbk.txt": /gbk.txt was not read.*--encoding gbk/,
      "scan.pdf": /scan.pdf was not read.*no text/,
      "long.txt": /too long.*long.txt/,
      "gone.txt": /gone.txt was not read/,
    }))
      expect((await w.run({ requirement: `Summarise ${name}`, out: "a.md" }, write)).message).toMatch(cause);
    expect(w.model.requests).toEqual([]);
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
    expect(w.files()["report.md"]).toContain("Total: 7.5\n\n![Sales](report_files/c.png)\n");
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

  test("checks the reading from the file's own cells, and draws Chinese or says that it cannot", async () => {
    const gbk = Buffer.concat([
      Buffer.from("city,sales\n"),
      Buffer.from("b1b1bea9", "hex"),
      Buffer.from(",1.5\nb,6\nTotal,7.5\n"),
    ]);
    const { w, result } = await analyze(
      {
        analyst: () =>
          script(
            `(sales.plot.bar(x="city", title="\u{10FFFD}").figure.savefig("c.png"), ${SUM})[1]`,
            "{total} ![](c.png)",
          ),
        tester: () =>
          '```python\nfrom data import cells, publish\npublish({"total": cells("sales").loc[2:3, 1].astype(float).sum()})\n```',
      },
      "sales.csv",
      gbk,
      "--encoding",
      "gbk",
    );
    const lacking = has("fc-list :lang=zh | grep -q .") ? "" : "京北";
    expect(result).toMatchObject({
      status: "pass",
      message: expect.stringContaining(`font has ${lacking}\u{10FFFD},`),
    });
    expect(w.read("report.md")).toMatch(/^7.5 [^]*2 rows read[^]*totals\): row 4[^]*\| sales \| number \|/);
    expect(w.model.of("reviewer")[0].text).toContain("totals): row 4");
  });

  test("names the cause before any model call when it cannot be sure", async () => {
    expect((await analyze({}, "sales.csv", 'city,sales\na,"1,234"\nb,5\n')).result).toMatchObject({
      status: "error",
      message: expect.stringMatching(/"1,234" in column sales/),
      usage: { calls: 0 },
    });
  });
});

test("a data file past the limit is refused at once", async () => {
  const w = await world({}, { "big.csv": "k,v\n" });
  truncateSync(join(w.dir, "big.csv"), 751e6);
  expect((await w.cli("analyze", "sum", "--data", "big.csv", "--out", "r.md", "--json")).json).toMatchObject({
    status: "error",
    message: expect.stringContaining("over the limit of 750 MB"),
  });
});
