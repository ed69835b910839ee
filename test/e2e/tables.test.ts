import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { compareFigures } from "../../nodes/analyze/figures.ts";
import { openDocument, type Sheet, xlsx } from "../support/office.ts";
import { has, ROOT, writeFiles } from "../support/world.ts";

// The reader of `analyze`, on every file at once. A case gives the columns that it must read, or the refusal.

type Case = [name: string, content: string | Buffer, columns: object | RegExp, told?: RegExp];
const book = (rows: Sheet["rows"], merged?: string[]) => xlsx({ Sheet: { rows, merged } });
const column = (...cells: (string | number | Date | null)[]) => [
  ["k", "v"],
  ...cells.map((cell, index) => [`r${index}`, cell]),
];
const csv = (...cells: string[]) =>
  column(...cells)
    .map(([key, cell]) => `${String(key)},"${String(cell)}"\n`)
    .join("");
const month = { rows: column(1, 2) };
const odsRow = (...cells: string[]) => `<table:table-row>${cells.join("")}</table:table-row>`;
const odsCell = (text: string, more = "") =>
  `<table:table-cell office:value-type="string" ${more}><text:p>${text}</text:p></table:table-cell>`;
const MANY = Array.from({ length: 50_000 }, (_, id) => (id === 7 ? null : id));
const IDS = [1, 2, 3, 4].map((last) => `123456789012345678${last}`);

// prettier-ignore
const CASES: Case[] = [
  ["a total, then a note.csv", `k,v\n${"a,10\n".repeat(6)}Total,60\nSource: the tills\n`, { v: Array(6).fill(10) }, /totals\): row 8/],
  ["subtotals.csv", "k,v\na,25\nb,35\nNorth total,60\nc,20\nSouth total,20\nGrand total,80\n", { v: [25, 35, 20] }],
  ["subtotals in Chinese.csv", "区,店,额\n北,甲,1\n北,乙,2\n北,小计,3\n南,丙,5\n南,小计,5\n合 计,,8\n制表人：王,,审核：李\n", { 额: [1, 2, 5] }],
  ["a total on top, and a mean.csv", "k,v\nTotal,9\na,4\nb,5\nAverage,4.5\n", { v: [4, 5] }],
  ["a total with no name.csv", "k,v\na,4\nb,5\n,9\n", { v: [4, 5] }],
  ["a total under another name.csv", "k,v,w\na,40,1\nb,50,2\nc,70,2\nd,10,4\nAll shops,170,9\n", { v: [40, 50, 70, 10] }],
  ["a sum by chance.csv", "k,v\na,10\nb,20\nc,30\nd,60\n", { v: [10, 20, 30, 60] }, /row 5 .* may be a total/],
  ["a total among years.csv", "year,v\n2024,4\n2025,5\nTotal,9\n", { year: [2024, 2025], v: [4, 5] }],
  ["a stale total.csv", "k,v\na,40\nb,50\nTotal,95\n", { v: [40, 50] }, /row 4 is not the sum/],
  ["firms named Total.csv", "k,v\nBP,40\nTotal,30\nShell,50\nTotal Wine,7\n", { v: [40, 30, 50, 7] }],
  ["a last row that may be either.csv", "k,v\nBP,40\nShell,50\nTotal,30\n", /row 4 is named "Total"/],
  ["a last row with a gap.csv", "k,v\na,1\nb,2\nc,\n", { k: ["a", "b", "c"], v: [1, 2, null] }],
  ["the header again.csv", "k,v\na,1\nk,v\nb,2\n", { v: [1, 2] }],
  ["tables with titles.csv", "Kilos\nk,v\na,1\nb,2\n\nEuros\nk,v\na,7\n", { section: ["Kilos", "Kilos", "Euros"], v: [1, 2, 7] }],
  ["sections.csv", "k,v,w\nNorth,,\na,1,2\nb,2,2\nSouth,,\nc,7,1\n", { section: ["North", "North", "South"], v: [1, 2, 7] }],
  ["groups named once.csv", "g,k,v\nNorth,a,40\n,b,50\n,c,60\nSouth,d,5\n", { g: ["North", "North", "North", "South"] }],
  ["pairs above the table.csv", "Report:,Sales\nDate:,2026-01-01\n\nk,v\na,1\nb,2\n", { v: [1, 2] }],
  ["remarks strewn around.csv", "Draft,by,,Ada\nk,j,v,w\na,x,1,2\nb,x,2,2\nc,y,4,1\nd,y,9,1\ne,y,3,1\nf,y,3,1\nAsk,,,\n,Bo first,,\n,,,please\n", { k: ["a", "b", "c", "d", "e", "f"], v: [1, 2, 4, 9, 3, 3] }],
  ["a first row of words.csv", ",v,w\nz,n/a,n/a\na,1,2\nb,2,2\n", { v: [null, 1, 2] }],
  ["two tables.csv", "k,v\na,1\nb,2\n\nj,w\nx,5\ny,6\n", /another table from row 5/],
  ["the whole country.csv", "地区,额\n全国,35\n华北,10\n华东,25\n", { 额: [10, 25] }],
  ["a total among ids.csv", "id,v\n1,10\n2,20\n3,5\n,35\n", { v: [10, 20, 5] }],
  ["a film named Total.csv", "k,v\nAlien,10\nTotal Recall,10\nUp,5\n", { v: [10, 10, 5] }],
  ["addresses.csv", csv("192.168.100.200", "172.168.100.201"), { v: ["192.168.100.200", "172.168.100.201"] }],
  ["many ids.csv", `k,v\n${MANY.map((id) => `a,${id ?? ""}\n`).join("")}`, { v: MANY }],
  ["no header.csv", "a,10\nb,20\nc,5\n", { "column 2": [10, 20, 5] }],
  ["years as a header.csv", "k,2024,2025\na,1,2\nb,3,4\n", { 2024: [1, 3] }],
  ["a title and decimal commas.csv", "\uFEFFSales 2026;\r\n\r\nk;v\r\na;1,5\r\nb;6\r\nTotal;7,5\r\n", { v: [1.5, 6] }],
  ["an unquoted separator.csv", "k,v\na,1\nb,2\nc, d,3\ne,4\n", /more cells in row 4/],
  ["two header rows.csv", ",Budget,,Actual,\nShop,Jan,Feb,Jan,Feb\na,1,2,3,4\nb,5,6,7,9\n", { Shop: ["a", "b"], "Actual Feb": [4, 9] }],
  ["two header rows.xlsx", book([["Plan"], ["Shop", "Budget", null, null, "Actual"], [null, "Jan", "Feb", "Mar", "Jan", "Feb", "Mar"], ["a", 1, 2, 3, 4, 5, 9]], ["A1:G1", "A2:A3", "B2:D2", "E2:G2"]), { Shop: ["a"], "Budget Jan": [1], "Actual Mar": [9] }],
  ["years under names.xlsx", book([["Shop", "Budget", null, "Actual"], [null, 2024, 2025, 2024, 2025], ["a", 1, 2, 3, 7]], ["B1:C1", "D1:E1"]), { "Actual 2025": [7] }],
  ["merged cells.xlsx", book([["area", "shop", "v", "rent"], ["North", "a", 40, 7], [null, "b", 50], [null, "c", 60], ["South", "d", 5, 2]], ["A2:A4", "D2:D4"]), { area: ["North", "North", "North", "South"], rent: [7, null, null, 2] }],
  ["merged cells.ods", openDocument(`<office:spreadsheet><table:table table:name="S">${odsRow(odsCell("k"), odsCell("v"))}${odsRow(odsCell("North", 'table:number-rows-spanned="2"'), odsCell("4"))}${odsRow("<table:covered-table-cell/>", odsCell("5"))}</table:table></office:spreadsheet>`), { k: ["North", "North"], v: [4, 5] }],
  ["a hidden sheet.xlsx", xlsx({ Jan: month, Feb: month, Old: { ...month, hidden: true } }), { v: [1, 2, 1, 2] }, /hidden sheet Old/],
  ["a cover sheet.xlsx", xlsx({ Cover: { rows: [["Sales"]] }, About: { rows: [["From the tills"], ["By Ada"]] }, Jan: month, Feb: month }), { v: [1, 2, 1, 2] }, /sheet Cover/],
  ["thousands.csv", "Filiale;Menge\na;950\nb;1.200\nc;12.500\n", { Menge: [950, 1200, 12500] }, /1\.200 → 1200/],
  ["thousands as text.xlsx", book(column("950", "1.200", "12.500")), /"1.200" in column v/],
  ["thousands that another column proves.csv", "p;v\n1,5;1.251\n2,5;7\n", { v: [1251, 7] }],
  ["thousands or decimals.csv", csv("1,234", "5"), /"1,234" in column v/],
  ["three decimals.csv", csv("1.234", "5.678"), { v: [1.234, 5.678] }],
  ["grouped, bracketed and wide.csv", csv("1,001.5", "(1000)", "６", "7-", "1.5万", "1e-05"), { v: [1001.5, -1000, 6, -7, 15000, 0.00001] }],
  ["money.csv", csv("$10.50", "$60.50", "($100.00)", "-$1,200"), { v: [10.5, 60.5, -100, -1200] }],
  ["two currencies.csv", csv("$10.50", "€3.20"), /column v mixes \$ and €/],
  ["percent.xlsx", book(column(0.11, 0.45, "20%")), { v: [0.11, 0.45, 0.2] }],
  ["percent or not.csv", csv("11", "45", "20%"), /column v mixes % and plain/],
  ["an error cell.xlsx", book(column(1, "#REF!", 3)), { v: [1, null, 3] }, /#REF! in row 3/],
  ["gaps among numbers.csv", csv("1.5", "NA", "-", "2"), { v: [1.5, null, null, 2] }],
  ["a word among numbers.csv", csv("1.5", "2", "3", "about 4"), /column v holds numbers, and also "about 4"/],
  ["a power among numbers.csv", csv("1.5", "2", "3", "10²"), /also "10²"/],
  ["words.csv", csv("NA", "null", "None", "5 m²", "甲，乙"), { v: ["NA", "null", "None", "5 m²", "甲，乙"] }],
  ["codes.csv", csv("00123", "10115"), { v: ["00123", "10115"] }],
  ["codes.xlsx", book(column("00123", 10115)), { v: ["00123", "10115"] }],
  ["long ids.csv", csv(...IDS, ""), { v: [...IDS, null] }],
  ["long ids.json", `[${[...IDS, null].map((id) => `{"k":"a","v":${id}}`).join()}]`, { v: [...IDS, null] }],
  ["day first.csv", csv(...Array(5).fill("02/03/2026"), "25/03/2026"), { v: [...Array(5).fill("2026-03-02"), "2026-03-25"] }],
  ["month first.csv", csv("02/03/26 1:05 PM", "03/25/26"), { v: ["2026-02-03 13:05:00", "2026-03-25"] }],
  ["either first.csv", csv("02/03/2026", "04/05/2026"), { v: ["02/03/2026", "04/05/2026"] }, /can be read two ways/],
  ["both first.csv", csv("25/03/2026", "03/25/2026"), /column v has both/],
  ["dates of all kinds.xlsx", book(column(new Date("2026-03-02"), "2026年3月4日", "5 Mar 2026", "06.03.2026")), { v: [2, 4, 5, 6].map((day) => `2026-03-0${day}`) }],
  ["an envelope.json", '{"status":"ok","data":{"page":1,"orders":[{"v":1},{"v":2}]}}', { v: [1, 2] }, /left out: status, data\/page/],
  ["by key.json", '{"order1":{"v":1},"order2":{"v":2}}', { key: ["order1", "order2"], v: [1, 2] }],
  ["lines.json", '{"v":1,"a":{"b":"x"}}\n{"v":2}\n', { v: [1, 2], "a.b": ["x", null] }],
  ["columns.json", '{"k":["a","b"],"v":[1,2]}', { v: [1, 2] }],
  ["rows.json", '[["k","v"],["a",1],["b",2]]', { v: [1, 2] }],
  ["from pandas.json", '{"k":{"0":"a","1":"b"},"v":{"0":1,"1":2}}', { v: [1, 2] }],
  ["GBK.csv", Buffer.from("6b2c760ab1b1bea92c370a", "hex"), /not UTF-8.*--encoding gbk/],
  ["only a header.csv", "k,v\n", /holds no rows/],
  ...Array.from(fc.sample(fc.tuple(fc.constantFrom("en-US", "de-DE", "fr-FR", "de-CH", "en-IN"), fc.array(fc.integer(), { minLength: 2 })), { seed: 1, numRuns: 15 }))
    .map(([locale, cents], index): Case => {
      const format = new Intl.NumberFormat(locale, { style: "currency", currency: "EUR", currencySign: "accounting" });
      const v = cents.map((amount) => amount / 100);
      return [`money ${index} in ${locale}.csv`, csv(...v.map((amount) => format.format(amount))), { v }];
    }),
];

const READ_ALL = `import json, sys, pandas as pd
from read_profile import profile, read_tables
def read(path):
    found = profile("utf-8-sig", [path])
    if "problem" in found:
        return {"said": f"{found['problem']}. {found['remedy']}"}
    table = pd.concat(read_tables([path], "utf-8-sig")[0].values()).astype(object)
    return {"said": found["profile"], "columns": table.where(table.notna(), None).to_dict("list")}
print(json.dumps({path: read(path) for path in sys.argv[1:]}, default=lambda date: str(date).removesuffix(" 00:00:00")))`;

describe.runIf(has("python3 -c 'import clevercsv, python_calamine'"))("analyze reads", () => {
  let read;
  beforeAll(() => {
    const cwd = writeFiles(mkdtempSync(join(tmpdir(), "tercet-test-")), Object.fromEntries(CASES));
    const env = { ...process.env, PYTHONPATH: join(ROOT, "nodes/analyze") };
    read = JSON.parse(
      execFileSync("python3", ["-Bc", READ_ALL, ...CASES.map(([name]) => name)], {
        cwd,
        env,
        maxBuffer: 2 ** 24,
      }).toString(),
    );
    rmSync(cwd, { recursive: true });
  }, 120_000);

  test.each(CASES)("%s", (name, _, expected, told = /./) => {
    const { said, columns } = read[name];
    if (expected instanceof RegExp)
      expect([said, columns]).toEqual([expect.stringMatching(expected), undefined]);
    else expect(columns, said).toMatchObject(expected);
    expect(said).toMatch(told);
  });
});

test.each([
  [202603020001, 202603020002, "fail"],
  [IDS[0], IDS[1], "fail"],
  [5e9 + 0.25, 5e9 + 0.75, "fail"],
  [{ a: 1 }, { a: 1, b: 2 }, "fail"],
  [0.1 + 0.2, 0.3, "pass"],
  [202603020001, "202603020001", "pass"],
])("two computations that give %j and %j: %s", (first, second, status) => {
  expect(compareFigures(["x"], { x: first }, { x: second })[0].status).toBe(status);
});
